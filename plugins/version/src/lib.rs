//! Versions and constraints as OpenTofu reads them for modules. `semver::VersionReq` would not do:
//! it lacks `~>` and `!=`, and takes a bare version for a range.

use std::fmt;
use std::str::FromStr;

use cas_getter::{Error, ErrorKind, Result};
use semver::Version;

/// How many versions an error offers.
const SUGGESTIONS: usize = 5;

/// Reads a semantic version that may start with `v` and may leave out trailing zeros.
pub fn parse(text: &str) -> Option<Version> {
    parse_with_precision(text).map(|(version, _)| version)
}

/// As [`parse`], but one number is not enough: a tag `v1` moves, and `20240101` is a date.
pub fn parse_tag(text: &str) -> Option<Version> {
    parse_with_precision(text).filter(|&(_, precision)| precision > 1).map(|(version, _)| version)
}

/// Advice for someone whose constraint allows none of `versions`.
pub fn offer(versions: impl IntoIterator<Item = Version>) -> String {
    let mut versions = Vec::from_iter(versions);
    versions.sort_unstable_by(|a, b| b.cmp(a));
    versions.dedup();
    versions.truncate(SUGGESTIONS);
    let newest: Vec<String> = versions.iter().map(Version::to_string).collect();
    let mut help = format!("the newest versions are {}", newest.join(", "));
    if versions.iter().any(|version| !version.pre.is_empty()) {
        help += "; a pre-release must be asked for exactly";
    }
    help
}

/// Also tells how many of the three numbers were written.
fn parse_with_precision(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers: Vec<u64> =
        numbers.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    let precision = numbers.len();
    numbers.resize(precision.max(3), 0);
    let [major, minor, patch] = numbers[..] else { return None };
    Some((format!("{major}.{minor}.{patch}{suffix}").parse().ok()?, precision))
}

/// Conditions that a version must all meet. With none, any release will do.
#[derive(Debug, Default)]
pub struct Constraint(Vec<Condition>);

#[derive(Debug)]
struct Condition {
    operator: Operator,
    version: Version,
    precision: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// Only the last number that was written may rise.
    Pessimistic,
}

impl Constraint {
    /// Whether a new release cannot change the choice.
    pub fn is_exact(&self) -> bool {
        self.0.iter().any(|condition| condition.operator == Operator::Equal)
    }

    /// Whether `version` meets every condition.
    pub fn allows(&self, version: &Version) -> bool {
        (version.pre.is_empty() || self.is_exact())
            && self.0.iter().all(|condition| condition.allows(version))
    }
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        // A form encoder writes a space as `+`, which no version starts or ends with.
        let is_space = |c: char| c.is_whitespace() || c == '+';
        let text = text.trim_matches(is_space);
        let (operator, rest) = Operator::ALL
            .into_iter()
            .find_map(|operator| Some((operator, text.strip_prefix(operator.symbol())?)))
            .unwrap_or((Operator::Equal, text));
        let (version, precision) = parse_with_precision(rest.trim_matches(is_space))?;
        Some(Self { operator, version, precision })
    }

    fn allows(&self, version: &Version) -> bool {
        let bound = &self.version;
        let order = version.cmp_precedence(bound);
        match self.operator {
            Operator::Equal => {
                order.is_eq() && (bound.build.is_empty() || bound.build == version.build)
            }
            Operator::NotEqual => order.is_ne(),
            Operator::Less => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Pessimistic => {
                let fixed = ..self.precision - 1;
                order.is_ge()
                    && bound.pre.is_empty() == version.pre.is_empty()
                    && numbers(version)[fixed] == numbers(bound)[fixed]
            }
        }
    }
}

impl Operator {
    /// Each comes before any whose symbol starts its own.
    const ALL: [Self; 7] = [
        Self::Equal,
        Self::NotEqual,
        Self::AtMost,
        Self::Less,
        Self::AtLeast,
        Self::Greater,
        Self::Pessimistic,
    ];

    fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::Pessimistic => "~>",
        }
    }
}

fn numbers(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

impl FromStr for Constraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let conditions: Option<_> = text.split(',').map(Condition::parse).collect();
        conditions.map(Self).ok_or_else(|| {
            ErrorKind::InvalidSource
                .error(format!("`version={text}` is not a version constraint"))
                .with_help("write one such as `5.1.0`, `~> 5.0` or `>= 1, < 2`")
        })
    }
}

/// One spelling, whatever the spacing and prefixes were, so that equal requests share a record.
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions: Vec<String> = self.0.iter().map(Condition::to_string).collect();
        f.write_str(
            if conditions.is_empty() { ">= 0".into() } else { conditions.join(", ") }.as_str(),
        )
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = numbers(&self.version).map(|number| number.to_string());
        write!(f, "{} {}", self.operator.symbol(), written[..self.precision].join("."))?;
        for (mark, suffix) in [('-', &*self.version.pre), ('+', &*self.version.build)] {
            if !suffix.is_empty() {
                write!(f, "{mark}{suffix}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Constraint, parse};

    #[test]
    fn each_operator_has_its_edges() {
        for (text, allowed, refused) in [
            ("1.2", "1.2.0 v1.2.0 1.2.0+b", "1.2.1 1.2.0-rc"),
            ("= 1.2.0+a", "1.2.0+a", "1.2.0+b 1.2.0"),
            ("1.2.0-rc.1", "1.2.0-rc.1", "1.2.0 1.2.0-rc.2"),
            ("!= 1.2", "1.2.1 1.1.9", "1.2.0 1.3.0-rc"),
            ("> 1, <= 2", "1.0.1 2.0.0", "1.0.0 2.0.1 2.0.0-rc"),
            (">=1,<2", "1.0.0 1.10.0", "0.9.9 2.0.0"),
            (">= 2.0.0-rc.1", "2.0.0", "2.0.0-rc.2"),
            ("~> 1", "1.0.0 9.0.0", "0.9.0"),
            ("~> 1.2", "1.2.0 1.10.0", "1.1.9 2.0.0"),
            ("~> 1.2.3", "1.2.3 1.2.10", "1.2.2 1.3.0"),
            ("~> 1.2.3-rc", "", "1.2.3 1.2.3-rc"),
        ] {
            let constraint: Constraint = text.parse().unwrap();
            for (versions, expected) in [(allowed, true), (refused, false)] {
                for version in versions.split_whitespace() {
                    let found = constraint.allows(&parse(version).unwrap());
                    assert_eq!(found, expected, "{version} against {text}");
                }
            }
        }
    }

    #[test]
    fn a_constraint_has_one_spelling() {
        for text in ["~>v1.2,1.2.3-a+b", " ~> 1.2 , = 1.2.3-a+b ", "~>+1.2,+1.2.3-a+b"] {
            assert_eq!(text.parse::<Constraint>().unwrap().to_string(), "~> 1.2, = 1.2.3-a+b");
        }
    }

    #[test]
    fn other_text_is_no_constraint() {
        for text in ["", "1,", "latest", "^1", "1.x", "1.2.3.4", "=> 1", "1-", "1-a/b", "1 2"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
