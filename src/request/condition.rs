//! One condition on rows, whichever way a server spells it.

use std::fmt;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Param, Role};
use crate::base::Scalar;
use crate::base::json::{canonical, plain_value};
use crate::base::words::{Spellings, among, squash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Eq,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
    In,
    Blank,
    NotBlank,
    /// Narrows in a way that is shown but not understood.
    Other,
}

/// The first spelling of each is how it is shown and typed.
const SYMBOLS: [(Op, &str); 9] = [
    (Op::Ne, "!="),
    (Op::Ge, ">="),
    (Op::Le, "<="),
    (Op::Eq, "="),
    (Op::Gt, ">"),
    (Op::Lt, "<"),
    (Op::In, "in"),
    (Op::NotBlank, "is not blank"),
    (Op::Blank, "is blank"),
];

static OPERATORS: LazyLock<Spellings<Op>> = LazyLock::new(|| {
    Spellings::new(&[
        (Op::Eq, "eq equal equals equalto is isequal isequalto exact"),
        (Op::Ne, "ne neq notequal notequals notequalto isnot noteq doesnotequal isnotequal isnotequalto"),
        (Op::Gt, "gt greater greaterthan morethan above over after isafter isgreater isgreaterthan"),
        (
            Op::Ge,
            "ge gte geq gteq atleast onorafter isonorafter *greaterthanorequal greater*equal greater*equals \
             greater*equalto",
        ),
        (Op::Lt, "lt less lessthan below under before isbefore isless islessthan"),
        (Op::Le, "le lte leq lteq atmost onorbefore isonorbefore *lessthanorequal less*equal less*equals less*equalto"),
        (Op::In, "in oneof isoneof anyof isanyof"),
        (Op::Blank, "blank isblank null isnull empty isempty missing ismissing notexists isnotset notset unset"),
        (
            Op::NotBlank,
            "notblank isnotblank notnull isnotnull notempty isnotempty nonempty present ispresent exists isset hasvalue",
        ),
    ])
});

pub const COLUMN_KEYS: &str =
    "column columnname columntitle col field fieldname property propertyname attribute attr key name";
pub const OPERATOR_KEYS: &str = "operator op comparison comparator cmp condition operation relation test";
pub const VALUE_KEYS: &str = "value columnvalue fieldvalue val values operand";

impl Op {
    pub fn parse(name: &str) -> Option<Op> {
        let symbol = match name {
            "==" => "=",
            "<>" => "!=",
            other => other,
        };
        SYMBOLS.iter().find(|(_, shown)| *shown == symbol).map(|(op, _)| *op).or_else(|| OPERATORS.get(name))
    }

    /// Whether `cell` passes. A blank passes nothing but [`Op::Blank`].
    pub fn holds(self, cell: &Scalar, value: &Scalar) -> bool {
        match self {
            Op::Blank => *cell == Scalar::Blank,
            _ if *cell == Scalar::Blank => false,
            Op::Eq => cell == value,
            Op::Ne => cell != value,
            Op::Gt => cell > value,
            Op::Ge => cell >= value,
            Op::Lt => cell < value,
            Op::Le => cell <= value,
            Op::NotBlank | Op::In | Op::Other => true,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub column: String,
    pub op: Op,
    pub value: Value,
}

impl Condition {
    pub fn new(column: &str, op: Op, value: Value) -> Condition {
        Condition { column: column.to_owned(), op, value }
    }

    pub fn other(text: String) -> Condition {
        Condition::new("", Op::Other, text.into())
    }

    /// Reads what [`fmt::Display`] writes, such as `Status = Overdue` or `Due is blank`.
    pub fn parse(text: &str) -> Option<Condition> {
        let padded = |symbol: &str| if symbol.starts_with('i') { format!(" {symbol}") } else { symbol.to_owned() };
        let usable = SYMBOLS.iter().filter(|(op, _)| *op != Op::In);
        let (at, op, symbol) =
            usable.filter_map(|(op, s)| Some((text.find(&padded(s))?, *op, padded(s)))).min_by_key(|f| f.0)?;
        let (column, value) = (text[..at].trim(), text[at + symbol.len()..].trim());
        let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        (!column.is_empty()).then(|| Condition::new(column, op, value))
    }

    pub fn of_argument(param: &Param, value: &Value) -> Vec<Condition> {
        let bound = |op| vec![Condition::new(&param.bounded(), op, value.clone())];
        match param.role {
            Role::Lower(open) => bound(if open { Op::Gt } else { Op::Ge }),
            Role::Upper(open) => bound(if open { Op::Lt } else { Op::Le }),
            _ => Condition::of_json(&param.name, value),
        }
    }

    /// The conditions, all of which hold, in the value of an argument or of a result's echo.
    pub fn of_json(name: &str, value: &Value) -> Vec<Condition> {
        let opaque = || vec![Condition::other(format!("{name} {}", canonical(value)))];
        match value {
            Value::Array(items) if items.iter().all(Value::is_object) => {
                items.iter().flat_map(|item| Condition::of_json(name, item)).collect()
            }
            Value::Array(_) => vec![Condition::new(name, Op::In, value.clone())],
            Value::Object(members) => {
                if let Some(condition) = Condition::of_triple(members) {
                    return vec![condition];
                }
                let each = members.iter().map(|(column, test)| Condition::of_member(column, test));
                each.collect::<Option<Vec<_>>>().map_or_else(opaque, |conditions| conditions.concat())
            }
            _ => vec![Condition::new(name, Op::Eq, value.clone())],
        }
    }

    /// `{"column": …, "operator": …, "value": …}`, known by its keys or, failing that, by their order.
    fn of_triple(members: &serde_json::Map<String, Value>) -> Option<Condition> {
        let named = |list| members.iter().find(|(key, _)| among(&squash(key), list));
        let spelt = || members.iter().skip(1).find(|(_, value)| value.as_str().and_then(Op::parse).is_some());
        let (operator_key, operator) = named(OPERATOR_KEYS).or_else(spelt)?;
        let (column_key, column) =
            named(COLUMN_KEYS).or_else(|| members.iter().find(|(key, _)| *key != operator_key))?;
        let mut rest = members.iter().filter(|(key, _)| *key != operator_key && *key != column_key);
        let value = rest.next().map_or(Value::Null, |(_, value)| value.clone());
        let (column, operator) = (column.as_str()?, operator.as_str()?);
        match (Op::parse(operator), rest.next()) {
            (_, Some(_)) => None,
            (Some(op), _) => Some(Condition::new(column, op, value)),
            (None, _) => Some(Condition::new(column, Op::Other, format!("{operator} {}", plain_value(&value)).into())),
        }
    }

    /// `"status": "open"` and `"amount": {"$gt": 5}`.
    fn of_member(column: &str, test: &Value) -> Option<Vec<Condition>> {
        match test {
            Value::Array(_) if column == "$and" => Some(Condition::of_json(column, test)),
            _ if column.starts_with('$') => None,
            Value::Null => Some(vec![Condition::new(column, Op::Blank, Value::Null)]),
            Value::Array(_) => None,
            Value::Object(tests) => tests
                .iter()
                .map(|(op, value)| match (Op::parse(op)?, value) {
                    (Op::Blank | Op::NotBlank, _) | (_, Value::Object(_)) => None,
                    (Op::Eq, Value::Null) => Some(Condition::new(column, Op::Blank, Value::Null)),
                    (Op::Ne, Value::Null) => Some(Condition::new(column, Op::NotBlank, Value::Null)),
                    (op, _) => Some(Condition::new(column, op, value.clone())),
                })
                .collect(),
            _ => Some(vec![Condition::new(column, Op::Eq, test.clone())]),
        }
    }

    /// Whether every row that passes this also passes `other`.
    pub fn implies(&self, other: &Condition) -> bool {
        let tighter = || {
            let (ours, theirs) = (Scalar::of_value(&self.value), Scalar::of_value(&other.value));
            let same_way =
                matches!((self.op, other.op), (Op::Gt | Op::Ge, Op::Gt | Op::Ge) | (Op::Lt | Op::Le, Op::Lt | Op::Le));
            same_way && ours.is_ordered() && theirs.is_ordered() && other.op.holds(&ours, &theirs)
        };
        self == other || (self.op != Op::Eq && self.column == other.column && tighter())
    }

    pub fn holds(&self, cell: &Scalar) -> bool {
        match (self.op, &self.value) {
            (Op::In, Value::Array(values)) => values.iter().any(|value| Scalar::of_value(value) == *cell),
            (op, value) => op.holds(cell, &Scalar::of_value(value)),
        }
    }
}

/// Conditions are the same when they read the same, so `7` and `"7"` are one value.
impl PartialEq for Condition {
    fn eq(&self, other: &Condition) -> bool {
        let same_value = || self.value == other.value || plain_value(&self.value) == plain_value(&other.value);
        self.op == other.op
            && self.column.eq_ignore_ascii_case(&other.column)
            && (matches!(self.op, Op::Blank | Op::NotBlank) || same_value())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (column, value) = (&self.column, plain_value(&self.value));
        match SYMBOLS.iter().find(|(op, _)| *op == self.op) {
            Some((Op::Blank | Op::NotBlank, symbol)) => write!(f, "{column} {symbol}"),
            Some((_, symbol)) => write!(f, "{column} {symbol} {value}"),
            None => f.write_str(format!("{column} {value}").trim()),
        }
    }
}

/// `a and b`, for a sentence.
pub fn joined(conditions: &[Condition]) -> String {
    conditions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
