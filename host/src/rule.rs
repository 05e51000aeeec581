//! One line of a policy, as refusals and reports name it.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::text;

/// A key of a policy with its value. It prints as a line of a policy file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// The table and the key, as in `sources.allow`.
    pub key: String,
    value: Value,
    /// The file that has it; `None` for a default.
    pub file: Option<String>,
}

impl Rule {
    pub(crate) fn new(key: impl Into<String>, value: impl Serialize, file: Option<&str>) -> Self {
        let value = serde_json::to_value(value).expect("a policy has no map with other keys");
        Self { key: key.into(), value: cleaned(value), file: file.map(text::printable) }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                write!(f, "{} = [{}]", self.key, items.join(", "))
            }
            value => write!(f, "{} = {value}", self.key),
        }
    }
}

/// A pattern may have been pasted with its login.
fn cleaned(value: Value) -> Value {
    match value {
        Value::String(text) => text::clean(&text).into(),
        Value::Array(items) => items.into_iter().map(cleaned).collect(),
        other => other,
    }
}
