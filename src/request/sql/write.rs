//! What SQL statements would change.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, FromTable, Statement, TableWithJoins, visit_relations, visit_statements};

use super::{conditions, literal, parse, table_name};
use crate::base::json::plain_value;
use crate::request::Condition;

#[derive(Debug, Default)]
pub struct Modification {
    pub tables: Vec<String>,
    /// Only adds rows or objects.
    pub creates: bool,
    pub deletes: bool,
    /// The conditions on the rows changed: empty for all rows, `None` when it cannot be told.
    pub predicate: Option<Vec<Condition>>,
    pub assignments: Vec<(String, String)>,
    /// A query for the rows that it would reach.
    pub preview: Option<String>,
}

/// One entry for each statement that is no query, including those inside a WITH.
pub fn modifications(text: &str) -> Vec<Modification> {
    let mut found = Vec::new();
    let _ = visit_statements(&parse(text).unwrap_or_default(), |statement| {
        found.extend(modification(statement));
        ControlFlow::<()>::Continue(())
    });
    found
}

fn modification(statement: &Statement) -> Option<Modification> {
    let mut change = Modification::default();
    let _ = visit_relations(statement, |name| {
        change.tables.push(table_name(name));
        ControlFlow::<()>::Continue(())
    });
    match statement {
        Statement::Query(_) | Statement::Explain { .. } => return None,
        Statement::StartTransaction { .. } | Statement::Commit { .. } => return None,
        Statement::Insert(insert) => {
            change.creates = insert.on.is_none() && insert.or.is_none() && !insert.overwrite && !insert.replace_into;
        }
        Statement::CreateTable(_) | Statement::CreateIndex(_) | Statement::CreateView(_) => {
            change.creates = !statement.to_string().starts_with("CREATE OR");
        }
        Statement::Update(update) => {
            change.reach(Some(&update.table).filter(|_| update.from.is_none()), update.selection.as_ref());
            let shown = |value: &Expr| literal(value).map_or_else(|| value.to_string(), |value| plain_value(&value));
            change.assignments =
                update.assignments.iter().map(|set| (set.target.to_string(), shown(&set.value))).collect();
        }
        Statement::Delete(delete) => {
            let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
            change.reach(
                tables.first().filter(|_| tables.len() == 1 && delete.using.is_none()),
                delete.selection.as_ref(),
            );
            change.deletes = true;
        }
        Statement::Truncate(_) => (change.deletes, change.predicate) = (true, Some(Vec::new())),
        Statement::Drop { names, .. } => {
            change.tables.extend(names.iter().map(table_name));
            (change.deletes, change.predicate) = (true, Some(Vec::new()));
        }
        _ => {}
    }
    Some(change)
}

impl Modification {
    fn reach(&mut self, table: Option<&TableWithJoins>, predicate: Option<&Expr>) {
        let Some(table) = table.filter(|table| table.joins.is_empty()) else { return };
        self.predicate = Some(predicate.map(conditions).unwrap_or_default());
        let clause = predicate.map(|predicate| format!(" WHERE {predicate}")).unwrap_or_default();
        self.preview = Some(format!("SELECT * FROM {table}{clause}"));
    }
}
