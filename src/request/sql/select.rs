//! A query's scope and position, and the queries that page or count it.

use std::ops::ControlFlow;

use serde_json::Value;
use sqlparser::ast::{
    self, Expr, LimitClause, ObjectName, Query, SelectItem, SetExpr, SetOperator, Statement, TableFactor, Visit,
};
use sqlparser::keywords::ALL_KEYWORDS;

use super::{column, conditions, literal, parse, table_name};
use crate::base::scalar;
use crate::request::Condition;

/// The alias under which a query is wrapped, so that the wrapper reads as the same source.
const WRAPPED: &str = "sightline_rows";

#[derive(Clone, Debug, Default)]
pub struct Select {
    /// The same for queries that differ only in their filters, columns, order and position.
    pub source: String,
    pub tables: Vec<String>,
    pub filters: Vec<Condition>,
    pub columns: Vec<String>,
    pub order: String,
    pub limit: Option<u64>,
    pub offset: u64,
    pub samples: Vec<String>,
    /// Asks only how many rows its source and filters have.
    pub counts: bool,
    /// One of several statements, which cannot be paged as one.
    pub in_batch: bool,
    /// The query without its order and position.
    bare: String,
    /// For a plain query on one table: its select list, table and predicate.
    parts: Option<(String, String, Option<String>)>,
    /// Written with TOP or FETCH, so its server may not know LIMIT.
    fetches: bool,
}

impl Select {
    pub fn parse(text: &str) -> Option<Select> {
        let statements = parse(text).ok()?;
        let mut selects = statements.iter().filter_map(|statement| match statement {
            Statement::Query(query) => Some(Select::of_query(query)),
            _ => None,
        });
        let mut all = selects.next()?;
        for other in selects {
            all.tables.extend(other.tables);
            all.filters.extend(other.filters);
            all.samples.extend(other.samples);
            all.offset = all.offset.max(other.offset);
            if other.limit.is_some() {
                all.samples.push("one of the statements has a LIMIT".into());
            }
        }
        if statements.len() > 1 {
            (all.in_batch, all.counts, all.source) = (true, false, text.to_owned());
        }
        Some(all)
    }

    fn of_query(query: &Query) -> Select {
        let mut query = query.clone();
        let order = query.order_by.take().map(|order| order.to_string()).unwrap_or_default();
        let position = take_position(&mut query);
        let mut select = Select::of_bare(&query);
        (select.order, select.fetches) = (order, position.fetches);
        (select.limit, select.offset) = (position.limit, position.offset);
        select.samples.extend(position.samples);
        select
    }

    fn of_bare(query: &Query) -> Select {
        let bare = query.to_string();
        let mut select = Select { source: bare.clone(), ..Select::default() };
        let _ = query.visit(&mut select);
        select.bare = bare;
        let SetExpr::Select(body) = &*query.body else { return select };
        let [ast::TableWithJoins { relation, joins }] = body.from.as_slice() else { return select };
        let list = body.projection.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let predicate = body.selection.as_ref().map(ToString::to_string);
        let rebuilt = statement(&list, &relation.to_string(), predicate.as_deref());
        let names: Option<Vec<Option<&str>>> = body.projection.iter().map(plain_column).collect();
        let counts = body.projection.len() == 1
            && ["COUNT(*)", "COUNT(1)"].iter().any(|call| {
                list.to_uppercase().strip_prefix(call).is_some_and(|rest| rest.is_empty() || rest.starts_with(" AS "))
            });
        // Any clause beyond these three makes the rebuilt text differ.
        if rebuilt != select.bare || !joins.is_empty() || (names.is_none() && !counts) {
            return select;
        }
        select.source = match relation {
            TableFactor::Table { name, .. } => name.to_string().to_lowercase(),
            TableFactor::Derived { subquery, alias: Some(alias), .. } if alias.name.value == WRAPPED => {
                subquery.to_string()
            }
            _ => return select,
        };
        select.counts = counts;
        select.columns =
            names.and_then(|names| names.into_iter().map(|n| n.map(str::to_owned)).collect()).unwrap_or_default();
        select.parts = Some((list, relation.to_string(), predicate));
        select
    }

    fn with(&self, list: Option<&str>, extra: Option<String>) -> String {
        let wrapped = ("*".to_owned(), format!("({}) {WRAPPED}", self.bare), None);
        let (own_list, table, own) = self.parts.as_ref().unwrap_or(&wrapped);
        let predicate = match (own, extra) {
            (Some(own), Some(extra)) => Some(format!("({own}) AND {extra}")),
            (own, extra) => extra.or(own.clone()),
        };
        statement(list.unwrap_or(own_list), table, predicate.as_deref())
    }

    /// Whether it returns a table's own rows: no join, grouping, computed column or count.
    pub fn is_plain(&self) -> bool {
        self.parts.is_some() && !self.counts && !self.in_batch && !self.source.contains(' ')
    }

    pub fn counting(&self) -> String {
        self.with(Some("COUNT(*) AS n"), None)
    }

    /// The rows whose `column` equals `value`, if the value can be written as data.
    pub fn only(&self, column: &str, value: &Value) -> Option<String> {
        Some(self.with(None, Some(format!("{} = {}", self.identifier(column), quoted(value)?))))
    }

    pub fn only_columns(&self, columns: &[String]) -> String {
        self.with(Some(&columns.iter().map(|name| self.identifier(name)).collect::<Vec<_>>().join(", ")), None)
    }

    /// The rows in order of `key`, from just past `after`.
    pub fn by_key(&self, key: &str, after: Option<&Value>, most: u64) -> Option<String> {
        let key = self.identifier(key);
        let past = match after {
            Some(value) => Some(format!("{key} > {}", quoted(value)?)),
            None => None,
        };
        let limit = if self.limit.is_some() { self.position(0, most) } else { String::new() };
        Some(format!("{} ORDER BY {key}{limit}", self.with(None, past)))
    }

    /// A page in order of every column, which is a total order up to identical rows.
    pub fn by_offset(&self, width: usize, offset: u64, most: u64) -> String {
        let order = (1..=width).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
        format!("{} ORDER BY {order}{}", self.with(None, None), self.position(offset, most))
    }

    /// The page after this one, in the query's own order.
    pub fn next_page(&self, returned: u64) -> String {
        let order = Some(format!(" {}", self.order)).filter(|_| !self.order.is_empty()).unwrap_or_default();
        format!("{}{order}{}", self.bare, self.position(self.offset + returned, returned.max(1)))
    }

    fn position(&self, offset: u64, most: u64) -> String {
        match (self.fetches, offset) {
            (true, _) => format!(" OFFSET {offset} ROWS FETCH NEXT {most} ROWS ONLY"),
            (false, 0) => format!(" LIMIT {most}"),
            (false, _) => format!(" LIMIT {most} OFFSET {offset}"),
        }
    }

    fn identifier(&self, name: &str) -> String {
        let simple = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        let reserved = ALL_KEYWORDS.contains(&name.to_uppercase().as_str())
            && !crate::base::words::among(&name.to_lowercase(), "id name status type");
        let written_bare = self.bare.split([' ', ',', '(', ')', '.']).any(|word| word == name);
        if simple && (written_bare || (!reserved && name == name.to_lowercase())) {
            return name.to_owned();
        }
        let quote = if self.bare.contains('`') { '`' } else { '"' };
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }
}

/// A value as a literal. A backslash has no spelling that every dialect reads alike.
fn quoted(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if !text.contains(['\\', '\0']) => Some(format!("'{}'", text.replace('\'', "''"))),
        _ => None,
    }
}

fn statement(list: &str, table: &str, predicate: Option<&str>) -> String {
    format!("SELECT {list} FROM {table}{}", predicate.map(|text| format!(" WHERE {text}")).unwrap_or_default())
}

/// `Some(None)` for `*`, `Some(name)` for a column, `None` for anything computed.
fn plain_column(item: &SelectItem) -> Option<Option<&str>> {
    match item {
        SelectItem::UnnamedExpr(expr) => column(expr).map(Some),
        _ => item.to_string().ends_with('*').then_some(None),
    }
}

/// Takes the query's own LIMIT, OFFSET, FETCH and TOP out of it.
fn take_position(query: &mut Query) -> Select {
    let mut position = Select::default();
    let mut number = |expr: Option<Expr>, exact: bool| {
        let number = literal(expr.as_ref()?).as_ref().and_then(scalar::position).filter(|_| exact);
        if number.is_none() {
            position.samples.push(super::UNSTATED_CUT.into());
        }
        number
    };
    let (mut limit, offset) = match query.limit_clause.take() {
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            (number(limit, limit_by.is_empty()), number(offset.map(|offset| offset.value), true))
        }
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => {
            (number(Some(limit), true), number(Some(offset), true))
        }
        None => (None, None),
    };
    let top = if let SetExpr::Select(body) = &mut *query.body { body.top.take() } else { None };
    let fetches = top.is_some() || query.fetch.is_some();
    if let Some(fetch) = query.fetch.take() {
        limit = if fetch.quantity.is_none() { Some(1) } else { number(fetch.quantity, !fetch.percent) };
    }
    if let Some(top) = top {
        let quantity = top.quantity.map(|quantity| match quantity {
            ast::TopQuantity::Expr(expr) => expr,
            ast::TopQuantity::Constant(most) => Expr::value(ast::Value::Number(most.to_string(), false)),
        });
        limit = number(quantity, !top.percent);
    }
    Select { limit, offset: offset.unwrap_or(0), fetches, ..position }
}

/// Gathers the tables, filters and cuts of a query and of every query inside it.
impl ast::Visitor for Select {
    type Break = ();

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.tables.push(table_name(name));
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if query.limit_clause.is_some() || query.fetch.is_some() || !query.pipe_operators.is_empty() {
            self.samples.push("an inner query has a LIMIT".into());
        }
        let mut bodies = vec![&*query.body];
        while let Some(body) = bodies.pop() {
            if let SetExpr::SetOperation { op, left, right, .. } = body {
                self.filters.extend((*op != SetOperator::Union).then(|| Condition::other(format!("{op} {right}"))));
                bodies.extend([&**left, &**right]);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        if select.top.is_some() {
            self.samples.push("an inner query has a TOP".into());
        }
        let predicates = [&select.prewhere, &select.selection, &select.having, &select.qualify];
        self.filters.extend(predicates.into_iter().flatten().flat_map(conditions));
        let picks = select.distinct.iter().filter(|distinct| matches!(distinct, ast::Distinct::On(_)));
        self.filters.extend(picks.map(|distinct| Condition::other(distinct.to_string())));
        let joins = select.from.iter().flat_map(|table| &table.joins);
        self.filters.extend(joins.map(|join| Condition::other(join.to_string().trim().to_owned())));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } = table {
            self.samples.push("the query has a TABLESAMPLE".into());
        }
        ControlFlow::Continue(())
    }
}
