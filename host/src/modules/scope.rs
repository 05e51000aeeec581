//! Working out a call's `source` and `version` from locals and variables.

use std::path::Path;
use std::sync::OnceLock;

use super::config::{self, Module};
use super::expr::Expr;
use super::syntax::Arguments;

/// How many expressions one value may take. It ends locals that refer to each other, too.
const MOST_STEPS: u32 = 400;

/// What the names in one module's expressions stand for.
pub(super) struct Scope<'a> {
    pub(super) module: &'a Module,
    pub(super) inputs: Inputs<'a>,
}

/// Where a module's variables get their values.
pub(super) enum Inputs<'a> {
    /// They are read when first needed.
    Root(&'a Path, OnceLock<Option<Arguments>>),
    Call(&'a Scope<'a>, &'a Arguments),
}

/// The tool may know the value, and `cas` does not.
pub(super) struct Unknown;

enum Value<'a> {
    Null,
    Text(String),
    /// A list, an object or a name, whose members are worked out only when they are asked for.
    Holder(&'a Scope<'a>, &'a Expr),
}

impl Scope<'_> {
    /// `None` for an argument that is null or left out.
    pub(super) fn text(&self, argument: Option<&Expr>) -> Result<Option<String>, Unknown> {
        match Steps(MOST_STEPS).value(self, argument.unwrap_or(&Expr::Null)) {
            Some(Value::Null) => Ok(None),
            Some(Value::Text(text)) => Ok(Some(text)),
            Some(Value::Holder(..)) | None => Err(Unknown),
        }
    }

    /// The expression for a variable, and the scope that it was written in.
    fn variable(&self, name: &str) -> Option<(&Scope<'_>, &Expr)> {
        let (scope, given) = match &self.inputs {
            Inputs::Root(root, values) => {
                (self as &Scope<'_>, values.get_or_init(|| config::root_values(root)).as_ref()?)
            }
            Inputs::Call(caller, arguments) => (*caller, *arguments),
        };
        let default = || Some((self as &Scope<'_>, self.module.defaults.get(name)?));
        given.get(name).map(|value| (scope, value)).or_else(default)
    }
}

/// How many are left.
struct Steps(u32);

impl Steps {
    fn value<'a>(&mut self, scope: &'a Scope<'a>, expr: &'a Expr) -> Option<Value<'a>> {
        self.0 = self.0.checked_sub(1)?;
        match expr {
            Expr::Null => Some(Value::Null),
            Expr::Text(text) => Some(Value::Text(text.clone())),
            Expr::Template(parts) if parts.len() == 1 => self.value(scope, &parts[0]),
            Expr::Template(parts) => {
                parts.iter().map(|it| self.text(scope, it)).collect::<Option<_>>().map(Value::Text)
            }
            Expr::List(_) | Expr::Object(_) | Expr::Name(_) => Some(Value::Holder(scope, expr)),
            Expr::Index { of, key } => {
                let Value::Holder(owner, holder) = self.value(scope, of)? else { return None };
                let (owner, member) = member(owner, holder, &self.text(scope, key)?)?;
                self.value(owner, member)
            }
            Expr::Equal(sides) => {
                let [left, right] = &**sides;
                let is_equal = self.text(scope, left)? == self.text(scope, right)?;
                Some(Value::Text(is_equal.to_string()))
            }
            Expr::Choice(parts) => {
                let [condition, yes, no] = &**parts;
                let chosen = if self.text(scope, condition)?.parse().ok()? { yes } else { no };
                self.value(scope, chosen)
            }
            Expr::Other => None,
        }
    }

    fn text<'a>(&mut self, scope: &'a Scope<'a>, expr: &'a Expr) -> Option<String> {
        match self.value(scope, expr)? {
            Value::Text(text) => Some(text),
            Value::Null | Value::Holder(..) => None,
        }
    }
}

fn member<'a>(
    scope: &'a Scope<'a>,
    holder: &'a Expr,
    key: &str,
) -> Option<(&'a Scope<'a>, &'a Expr)> {
    let member = match holder {
        Expr::Name(name) if name == "var" => return scope.variable(key),
        Expr::Name(name) if name == "local" => scope.module.locals.get(key),
        Expr::Object(pairs) => pairs.iter().rfind(|(name, _)| name == key).map(|pair| &pair.1),
        Expr::List(items) => items.get(key.parse::<usize>().ok()?),
        _ => None,
    };
    Some((scope, member?))
}
