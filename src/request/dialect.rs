//! How a tool takes conditions, learnt from its schema. Values always go in as JSON values, never as syntax.

use serde_json::{Value, json};

use crate::base::json::plain_value;
use crate::base::scalar::shifted;
use crate::base::words::{among, squash};
use crate::request::condition::{COLUMN_KEYS, VALUE_KEYS};
use crate::request::{Call, Condition, Op, Param, Role, Tool, schema};

#[derive(Clone, Debug)]
pub enum Dialect {
    /// A list of `{column, operator, value}`, all of which must hold.
    List(Box<List>),
    /// A MongoDB filter document.
    Document(Param),
    /// Arguments such as `min_amount` and `created_before`.
    Bounds(Vec<Param>),
}

#[derive(Clone, Debug)]
pub struct List {
    pub param: Param,
    column_key: String,
    /// The columns that the schema lists, if it does.
    columns: Vec<String>,
    operator_key: String,
    operators: Vec<(Op, Value)>,
    value_key: String,
    values_are_text: bool,
    value_is_required: bool,
}

impl List {
    pub fn of(param: &Param, root: &Value) -> Option<List> {
        let item = schema::resolve(&param.schema["items"], root);
        let members = schema::properties(&item, root);
        let operators = |schema: &Value| -> Vec<(Op, Value)> {
            schema::choices(schema).into_iter().filter_map(|name| Some((Op::parse(name.as_str()?)?, name))).collect()
        };
        let operator = members
            .iter()
            .max_by_key(|(_, schema, _)| operators(schema).len())
            .filter(|m| operators(&m.1).len() > 1)?;
        let others = || members.iter().filter(|member| member.0 != operator.0);
        let column = others().find(|member| among(&squash(member.0), COLUMN_KEYS)).or_else(|| others().next())?;
        let rest = || others().filter(|member| member.0 != column.0);
        let value = rest().find(|member| among(&squash(member.0), VALUE_KEYS)).or_else(|| rest().next())?;
        Some(List {
            param: param.clone(),
            column_key: column.0.clone(),
            columns: schema::choices(&column.1).iter().map(plain_value).collect(),
            operator_key: operator.0.clone(),
            operators: operators(&operator.1),
            value_key: value.0.clone(),
            values_are_text: schema::kinds(&value.1) == ["string"],
            value_is_required: value.2,
        })
    }

    pub fn item(&self, condition: &Condition) -> Option<Value> {
        let (_, operator) = self.operators.iter().find(|(op, _)| *op == condition.op)?;
        let mut item = json!({ &self.column_key: condition.column, &self.operator_key: operator });
        if !matches!(condition.op, Op::Blank | Op::NotBlank) || self.value_is_required {
            let as_text = self.values_are_text || condition.value.is_null();
            item[&self.value_key] =
                if as_text { plain_value(&condition.value).into() } else { condition.value.clone() };
        }
        Some(item)
    }
}

impl Dialect {
    pub fn of(tool: &Tool) -> Option<Dialect> {
        let filters = || tool.params().iter().filter(|param| param.role == Role::Filter);
        let list = filters().find_map(|param| List::of(param, tool.schema())).map(|list| Dialect::List(Box::new(list)));
        let is_document = |param: &&Param| {
            let about = format!("{} {}", tool.description(), param.description()).to_lowercase();
            param.kind_of_value() == "object" && among(&param.name, "filter query where") && about.contains("mongo")
        };
        let bounds: Vec<Param> =
            tool.params().iter().filter(|p| matches!(p.role, Role::Lower(_) | Role::Upper(_))).cloned().collect();
        list.or_else(|| filters().find(is_document).cloned().map(Dialect::Document))
            .or_else(|| (!bounds.is_empty()).then_some(Dialect::Bounds(bounds)))
    }

    /// The tool's nearest way to say `wanted`: the same, or a bound that lets the boundary value in too.
    pub fn express(&self, wanted: &Condition) -> Option<Condition> {
        let with = |op, value| Some(Condition::new(&wanted.column, op, value)).filter(|other| self.takes(other));
        with(wanted.op, wanted.value.clone()).or_else(|| match wanted.op {
            Op::Gt => with(Op::Ge, wanted.value.clone()),
            Op::Le => with(Op::Lt, shifted(&wanted.value, 1)?),
            Op::Lt => with(Op::Le, shifted(&wanted.value, -1)?),
            _ => None,
        })
    }

    fn takes(&self, condition: &Condition) -> bool {
        match self {
            Dialect::List(list) => {
                (list.columns.is_empty() || list.columns.contains(&condition.column)) && list.item(condition).is_some()
            }
            Dialect::Document(_) => condition.op != Op::Other && !condition.column.starts_with('$'),
            Dialect::Bounds(params) => bound(params, condition).is_some(),
        }
    }

    /// `call` with `conditions` added to its own.
    pub fn apply(&self, call: &Call, conditions: &[Condition]) -> Option<Call> {
        conditions.iter().try_fold(call.clone(), |call, condition| {
            let own = |param: &Param| call.arguments.pointer(&param.pointer).cloned().unwrap_or_default();
            match self {
                Dialect::List(list) => {
                    let mut items = own(&list.param).as_array().cloned().unwrap_or_default();
                    items.push(list.item(condition)?);
                    Some(call.with(&list.param, items.into()))
                }
                Dialect::Document(param) => {
                    let (operator, value) = match condition.op {
                        Op::Blank => ("$eq".to_owned(), Value::Null),
                        Op::NotBlank => ("$ne".to_owned(), Value::Null),
                        Op::Other => return None,
                        op => (
                            format!("${op:?}").to_lowercase().replace("ge", "gte").replace("le", "lte"),
                            condition.value.clone(),
                        ),
                    };
                    let mut filter = own(param);
                    let mut clauses = filter["$and"].as_array().cloned().unwrap_or_default();
                    clauses.push(json!({ &condition.column: { operator: value } }));
                    *crate::request::place(&mut filter, "/$and") = clauses.into();
                    Some(call.with(param, filter))
                }
                Dialect::Bounds(params) => {
                    let param = bound(params, condition)?;
                    let as_text = param.kind_of_value() == "string";
                    let value = if as_text { plain_value(&condition.value).into() } else { condition.value.clone() };
                    // The user's own bound stays where it is the tighter one.
                    let theirs = Condition::new(&condition.column, condition.op, own(param));
                    Some(if theirs.implies(condition) { call } else { call.with(param, value) })
                }
            }
        })
    }
}

/// The argument that bounds a column as `condition` asks: `created_after` for `created_at`, `since` for any date.
fn bound<'a>(params: &'a [Param], condition: &Condition) -> Option<&'a Param> {
    let role = match condition.op {
        Op::Gt | Op::Ge => Role::Lower(condition.op == Op::Gt),
        Op::Lt | Op::Le => Role::Upper(condition.op == Op::Lt),
        _ => return None,
    };
    let is_date = condition.value.as_str().is_some_and(crate::base::scalar::is_date);
    let names = |param: &&Param| {
        let (about, column) = (squash(&param.bounded()), squash(&condition.column));
        column.starts_with(&about)
            || about.starts_with(&column)
            || (is_date && among(&about, "date time timestamp day"))
    };
    params.iter().filter(|param| param.role == role).find(names)
}
