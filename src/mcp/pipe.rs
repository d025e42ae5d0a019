//! A transport made of two channels, and the pumps that join it to a stream of lines.

use std::convert::Infallible;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, mpsc};

use super::wire::{self, Wire};
use super::{MOST_MESSAGE_BYTES, frame};

/// A message as text, with its id if it is a request.
pub(super) type Outgoing = (Option<i64>, String);
pub(super) type Inbox = mpsc::UnboundedSender<ServerJsonRpcMessage>;

/// Clones share the channels, so a second handshake can use the same server.
#[derive(Clone)]
pub(super) struct Pipe {
    wire: Arc<Wire>,
    outbox: mpsc::UnboundedSender<Outgoing>,
    inbox: Arc<Mutex<mpsc::UnboundedReceiver<ServerJsonRpcMessage>>>,
}

impl Pipe {
    pub fn new(wire: &Arc<Wire>) -> (Pipe, mpsc::UnboundedReceiver<Outgoing>, Inbox) {
        let ((outbox, to_send), (received, inbox)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        (Pipe { wire: Arc::clone(wire), outbox, inbox: Arc::new(Mutex::new(inbox)) }, to_send, received)
    }
}

impl Transport<RoleClient> for Pipe {
    type Error = Infallible;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let _ = self.outbox.send((wire::describe(&message).0, self.wire.outgoing(&message)));
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.inbox.lock().await.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

pub(super) fn deliver(inbox: &Inbox, messages: impl IntoIterator<Item = ServerJsonRpcMessage>) {
    messages.into_iter().for_each(|message| drop(inbox.send(message)));
}

pub(super) async fn write_lines(mut to_send: mpsc::UnboundedReceiver<Outgoing>, mut writer: impl AsyncWrite + Unpin) {
    while let Some((_, mut line)) = to_send.recv().await {
        line.push('\n');
        if writer.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

/// Reads until the stream ends. A message over the limit ends it too, and is the error returned.
pub(super) async fn read_lines(wire: &Wire, reader: impl AsyncRead + Unpin, inbox: &Inbox) -> Result<(), String> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    while let Ok(Some(line)) = frame::read_line(&mut reader, MOST_MESSAGE_BYTES).await {
        if line.too_long {
            return Err(too_large());
        } else if !line.bytes.trim_ascii().is_empty() {
            deliver(inbox, wire.incoming(line.bytes));
        }
    }
    Ok(())
}

pub(super) fn too_large() -> String {
    format!("the server's response is too large: a message may be at most {} MiB", MOST_MESSAGE_BYTES >> 20)
}
