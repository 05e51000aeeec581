//! The expressions that can decide a module's source.

use hcl_edit::expr::{BinaryOperator, Expression, ObjectKey, TraversalOperator};
use hcl_edit::template::{Element, Strip};
use serde::de::{MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

#[derive(Clone, Debug)]
pub(super) enum Expr {
    Null,
    /// A string, or a number or a truth value as a template would print it.
    Text(String),
    Template(Vec<Expr>),
    List(Vec<Expr>),
    /// In JSON, a key may come more than once.
    Object(Vec<(String, Expr)>),
    /// Such as `var` or `local`.
    Name(String),
    Index {
        of: Box<Expr>,
        key: Box<Expr>,
    },
    Equal(Box<[Expr; 2]>),
    /// A condition, and the values for true and for false.
    Choice(Box<[Expr; 3]>),
    /// One that is left to the tool, such as a function call.
    Other,
}

impl Expr {
    fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    fn of_template<'a>(elements: impl IntoIterator<Item = &'a Element>) -> Self {
        let parts = elements.into_iter().map(|element| match element {
            Element::Literal(text) => Self::text(text.value()),
            Element::Interpolation(it) if it.strip == Strip::None => Self::from(&it.expr),
            _ => Self::Other,
        });
        Self::Template(parts.collect())
    }

    /// Reads the strings of a JSON value as the templates that they are in most places.
    pub(super) fn with_templates(self) -> Self {
        match self {
            Self::Text(text) if text.contains('{') => hcl_edit::parser::parse_template(&text)
                .map_or(Self::Other, |template| Self::of_template(&template)),
            Self::List(items) => Self::List(items.into_iter().map(Self::with_templates).collect()),
            Self::Object(pairs) => Self::Object(
                pairs.into_iter().map(|(key, it)| (key, it.with_templates())).collect(),
            ),
            other => other,
        }
    }
}

impl From<&Expression> for Expr {
    fn from(expression: &Expression) -> Self {
        match expression {
            Expression::Null(_) => Self::Null,
            Expression::Bool(value) => Self::text(value.value()),
            Expression::Number(value) => Self::text(value.value()),
            Expression::String(value) => Self::text(value.value()),
            Expression::StringTemplate(template) => Self::of_template(template),
            Expression::Parenthesis(it) => it.inner().into(),
            Expression::Variable(name) => Self::Name(name.as_str().into()),
            Expression::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Expression::Object(items) => {
                let pairs = items.iter().map(|(key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str(),
                        ObjectKey::Expression(text) => text.as_str()?,
                    };
                    Some((key.to_owned(), value.expr().into()))
                });
                pairs.collect::<Option<_>>().map_or(Self::Other, Self::Object)
            }
            // A longer one would be as deep here, and overflow the stack when it is dropped.
            Expression::Traversal(it) if it.operators.len() <= 16 => {
                it.operators.iter().fold((&it.expr).into(), |of, operator| {
                    let key = match operator.value() {
                        TraversalOperator::GetAttr(name) => Self::text(name.as_str()),
                        TraversalOperator::Index(key) => key.into(),
                        _ => Self::Other,
                    };
                    Self::Index { of: of.into(), key: key.into() }
                })
            }
            Expression::Conditional(it) => {
                Self::Choice([&it.cond_expr, &it.true_expr, &it.false_expr].map(Self::from).into())
            }
            Expression::BinaryOp(it) => {
                let equal = Self::Equal([&it.lhs_expr, &it.rhs_expr].map(Self::from).into());
                match it.operator.value() {
                    BinaryOperator::Eq => equal,
                    BinaryOperator::NotEq => {
                        Self::Choice([equal, Self::text(false), Self::text(true)].into())
                    }
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        }
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .unit(|| Ok(Self::Null))
            .bool(|value| Ok(Self::text(value)))
            .i64(|value| Ok(Self::text(value)))
            .u64(|value| Ok(Self::text(value)))
            .f64(|value| Ok(Self::text(value)))
            .string(|value| Ok(Self::text(value)))
            .seq(|mut items| {
                let items = std::iter::from_fn(|| items.next_element().transpose());
                items.collect::<Result<_, _>>().map(Self::List)
            })
            .map(|mut pairs| {
                let pairs = std::iter::from_fn(|| pairs.next_entry().transpose());
                pairs.collect::<Result<_, _>>().map(Self::Object)
            })
            .deserialize(deserializer)
    }
}
