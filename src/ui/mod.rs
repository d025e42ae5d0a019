pub enum Start {
    Picker,
    Server(crate::config::Server),
    Review,
    Story(crate::scenario::Scenario, Option<crate::config::Server>),
    Approval(std::sync::Arc<crate::session::Session>, i64, tokio::sync::mpsc::UnboundedReceiver<crate::mcp::Event>),
}
pub fn has_terminal() -> bool {
    false
}
pub async fn run(_: std::sync::Arc<crate::config::Settings>, _: Start) -> anyhow::Result<()> {
    Ok(())
}
