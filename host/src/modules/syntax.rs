//! One configuration file, in HCL or JSON, as the few blocks that bear on module calls.

use std::collections::HashMap;

use hcl_edit::Span;
use hcl_edit::structure::Body;

use super::expr::Expr;
use crate::error::{Error, ErrorKind, Result};

pub(super) type Arguments = HashMap<String, Expr>;

#[derive(Default)]
pub(super) struct File {
    /// Its `module` blocks.
    pub(super) calls: Vec<Call>,
    /// The `module` block of each of its test runs, by the run's name.
    pub(super) runs: Vec<Call>,
    pub(super) locals: Arguments,
    /// Of its variables.
    pub(super) defaults: Arguments,
    /// Those outside any block, of which a `.tfvars` file is made.
    pub(super) values: Arguments,
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) name: String,
    /// The file's name, and in HCL the line.
    pub(super) at: String,
    pub(super) arguments: Arguments,
}

impl File {
    /// An error starts with `name` and the line, and quotes nothing, since any line may hold a secret.
    pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        // The tools take any bytes in a comment.
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let text = text.trim_start_matches('\u{feff}');
        let parsed = if name.ends_with(".json") { of_json(name, text) } else { of_hcl(name, text) };
        parsed.map_err(|error| match str::from_utf8(bytes) {
            Ok(_) => error,
            Err(_) => error.with_help("save it as UTF-8"),
        })
    }
}

fn of_hcl(name: &str, text: &str) -> Result<File> {
    let text = &*super::heredoc::defuse(text);
    let body = hcl_edit::parser::parse_body(text)
        .map_err(|error| invalid(name, error.location().line(), error.message()))?;
    let mut file = File { values: arguments(&body), ..File::default() };
    let (mut line, mut counted) = (1, 0);
    for block in body.blocks() {
        let start = block.span().map_or(counted, |span| span.start);
        line += text[counted..start].matches('\n').count();
        counted = start;
        let call = |label: &str, body| Call {
            name: label.into(),
            at: format!("{name}:{line}"),
            arguments: arguments(body),
        };
        match (block.ident.as_str(), &block.labels[..]) {
            ("module", [label]) => file.calls.push(call(label.as_str(), &block.body)),
            ("module", _) => return Err(invalid(name, line, "a module block takes one name")),
            ("run", [label]) => {
                let modules = block.body.get_blocks("module");
                file.runs.extend(modules.map(|module| call(label.as_str(), &module.body)));
            }
            ("locals", []) => file.locals.extend(arguments(&block.body)),
            ("variable", [label]) => {
                let default = block.body.get_attribute("default");
                file.defaults.extend(default.map(|it| (label.as_str().into(), (&it.value).into())));
            }
            _ => {}
        }
    }
    Ok(file)
}

fn arguments(body: &Body) -> Arguments {
    body.attributes().map(|it| (it.key.as_str().into(), (&it.value).into())).collect()
}

fn of_json(name: &str, text: &str) -> Result<File> {
    let whole: Expr = serde_json::from_str(text)
        .map_err(|error| invalid(name, error.line(), "it is not valid JSON"))?;
    let arguments = |body| {
        members(body).into_iter().map(|(key, value)| (key.into(), value.clone().with_templates()))
    };
    let call = |label: &str, body| Call {
        name: label.into(),
        at: name.into(),
        arguments: arguments(body).collect(),
    };
    let named = |body, wanted| members(body).into_iter().filter(move |(key, _)| *key == wanted);
    let labelled = |kind| named(&whole, kind).flat_map(|(_, blocks)| members(blocks));
    let in_each = |kind, inner| {
        labelled(kind)
            .flat_map(move |(label, body)| named(body, inner).map(move |it| (label, it.1)))
    };
    let owned = |(key, value): (&str, &Expr)| (key.to_owned(), value.clone());
    Ok(File {
        calls: labelled("module").map(|(label, body)| call(label, body)).collect(),
        runs: in_each("run", "module").map(|(label, body)| call(label, body)).collect(),
        locals: named(&whole, "locals").flat_map(|(_, body)| arguments(body)).collect(),
        defaults: in_each("variable", "default").map(owned).collect(),
        values: match name.ends_with(".tfvars.json") {
            true => members(&whole).into_iter().map(owned).collect(),
            false => Arguments::new(),
        },
    })
}

/// Wherever JSON has blocks or labels, a list of objects stands for one. `//` is a comment.
fn members(value: &Expr) -> Vec<(&str, &Expr)> {
    match value {
        Expr::Object(pairs) => {
            pairs.iter().filter(|(key, _)| key != "//").map(|(key, it)| (&**key, it)).collect()
        }
        Expr::List(items) => items.iter().flat_map(members).collect(),
        _ => Vec::new(),
    }
}

fn invalid(name: &str, line: usize, why: &str) -> Error {
    ErrorKind::Invalid.error(format!("{name}:{line}: {why}"))
}
