//! SQL, parsed: what a query selects, whether it only reads, and what a write would change.

mod purity;
mod select;
mod write;

pub use purity::impurity;
pub use select::Select;
pub use write::{Modification, modifications};

use serde_json::Value;
use sqlparser::ast::{self, BinaryOperator, Expr, ObjectName, Statement, UnaryOperator};
use sqlparser::dialect::{self, Dialect};
use sqlparser::parser::Parser;

use super::{Condition, Op};
use crate::base::words::among;

/// Longer text is not parsed, and so is held. It bounds the depth of a chain of operators too.
const MOST_BYTES: usize = 256 << 10;

pub const UNSTATED_CUT: &str = "the query is cut at a number of rows that it does not state";

/// The server's dialect is unknown, so each is tried.
const DIALECTS: [&dyn Dialect; 7] = [
    &dialect::GenericDialect {},
    &dialect::PostgreSqlDialect {},
    &dialect::MySqlDialect {},
    &dialect::SQLiteDialect {},
    &dialect::MsSqlDialect {},
    &dialect::BigQueryDialect {},
    &dialect::SnowflakeDialect {},
];

fn parse(text: &str) -> Result<Vec<Statement>, String> {
    if text.len() > MOST_BYTES {
        return Err(format!("it is over {} KiB", MOST_BYTES >> 10));
    }
    let first = Parser::parse_sql(DIALECTS[0], text);
    let other = |error| DIALECTS[1..].iter().find_map(|dialect| Parser::parse_sql(*dialect, text).ok()).ok_or(error);
    first.or_else(other).map_err(|error| error.to_string().replace("sql parser error: ", ""))
}

/// Whether text in an argument of no known role is SQL and not, say, a search for "delete account".
pub fn looks_like_sql(text: &str) -> bool {
    let mut bare = text.trim_start();
    while let Some((_, rest)) =
        [("/*", "*/"), ("--", "\n")].iter().find_map(|(open, end)| bare.strip_prefix(open)?.split_once(end))
    {
        bare = rest.trim_start();
    }
    let words: Vec<String> = bare.split_whitespace().take(400).map(str::to_lowercase).collect();
    let opens = "select with insert update delete drop alter create truncate merge replace grant";
    let goes_on = |word: &String| among(word, "from into set table view index database schema on");
    words.first().is_some_and(|first| among(first, opens)) && words.iter().any(goes_on) && parse(text).is_ok()
}

/// A table's own name, without its schema or quotes.
fn table_name(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map_or_else(|| name.to_string(), |ident| ident.value.to_lowercase())
}

/// The conditions that a predicate joins with AND.
fn conditions(predicate: &Expr) -> Vec<Condition> {
    let (mut found, mut rest) = (Vec::new(), vec![predicate]);
    while let Some(expr) = rest.pop() {
        match expr {
            Expr::Nested(inner) => rest.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => rest.extend([&**right, &**left]),
            _ => found.extend(comparison(expr).unwrap_or_else(|| vec![Condition::other(expr.to_string())])),
        }
    }
    found
}

fn comparison(expr: &Expr) -> Option<Vec<Condition>> {
    let one = |of: &Expr, op: Op, value: Value| Some(Condition::new(column(of)?, op, value));
    Some(match expr {
        Expr::IsNull(of) => vec![one(of, Op::Blank, Value::Null)?],
        Expr::IsNotNull(of) => vec![one(of, Op::NotBlank, Value::Null)?],
        Expr::In { expr, target: ast::InTarget::List(list), negated: false, .. } => {
            vec![one(expr, Op::In, list.iter().map(literal).collect::<Option<Value>>()?)?]
        }
        Expr::Between { expr, negated: false, low, high } => {
            vec![one(expr, Op::Ge, literal(low)?)?, one(expr, Op::Le, literal(high)?)?]
        }
        Expr::BinaryOp { left, op, right } => vec![one(left, Op::parse(&op.to_string())?, literal(right)?)?],
        _ => return None,
    })
}

fn column(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) => Some(&name.value),
        Expr::CompoundIdentifier(names) => names.last().map(|name| name.value.as_str()),
        _ => None,
    }
}

fn literal(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => serde_json::from_str(&format!("-{}", literal(expr)?)).ok(),
        Expr::Value(value) => match &value.value {
            ast::Value::Number(digits, _) => serde_json::from_str(digits).ok(),
            ast::Value::SingleQuotedString(text) => Some(text.as_str().into()),
            ast::Value::Boolean(flag) => Some((*flag).into()),
            _ => None,
        },
        _ => None,
    }
}
