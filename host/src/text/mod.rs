//! Making text safe to show or store: no secrets, and nothing that steers a terminal.

mod declared;

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

pub(crate) use self::declared::{Declaration, Selector};

/// What stands in for a secret.
pub(crate) const HIDDEN: &str = "***";

/// The query parameters that are known to be no secret. Any other may be a signature.
const PUBLIC_PARAMETERS: &[&str] = &[
    "archive",
    "checksum",
    "depth",
    "digest",
    "filename",
    "lfs",
    "ref",
    "service",
    "submodules",
    "tag",
    "tag-prefix",
    "terraform-get",
    "version",
];

static USERINFO: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Za-z]+)://([^/?\s]*)@"));
/// A password with `/` in it, as in `https://me:12/rest@host`, leaves a bare word as the host.
static CUT_USERINFO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://([\w%-]+):\d*/\S*[^/\s]@([A-Za-z\[]|\d+(?:\.\d+){3})"));
static QUERY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(://[^\s?]*)?\?([^\s`"]*[^\s`"'),.:;])"#));

static WEB_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(https?://[^\s/?]*)(/[^\s?`"]*[^\s?`"'),.:;])"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Hides the login and the possibly secret parameters of every URL in `text`.
pub(crate) fn redact(text: &str) -> String {
    let text = CUT_USERINFO.replace_all(text, |found: &Captures| match &found[1] {
        "localhost" => found[0].to_owned(),
        _ => format!("://{HIDDEN}@{}", &found[2]),
    });
    let text = USERINFO.replace_all(&text, |found: &Captures| match (&found[1], &found[2]) {
        ("ssh", user) if !user.contains(':') => found[0].to_owned(),
        (scheme, _) => format!("{scheme}://{HIDDEN}@"),
    });
    // Outside a URL, a `?` with no parameter after it is prose or part of a file's name.
    let hide = |found: &Captures| match found.get(1).map_or("", |url| url.as_str()) {
        "" if !found[2].contains('=') => found[0].to_owned(),
        url => {
            let before = found.get(1).map(|url| &text[..url.start()]);
            format!("{url}?{}", redact_query(&found[2], before.map(Selector::at_end_of)))
        }
    };
    let text = QUERY.replace_all(&text, hide);
    let hide = |found: &Captures| format!("{}{}", &found[1], redact_path(&found[2]));
    WEB_PATH.replace_all(&text, hide).into_owned()
}

/// [`redact`] for text that is one URL, so that no character in its query can end that early. Some
/// servers also take parameters after `;`.
pub(crate) fn redact_url(url: &str) -> String {
    let hide = |part: &str| match part.split_once(';').filter(|(_, rest)| rest.contains('=')) {
        Some((start, _)) => format!("{start};{HIDDEN}"),
        None => part.to_owned(),
    };
    let Some((location, query)) = url.split_once('?') else { return hide(&redact(url)) };
    let pairs = Vec::from_iter(redact_query(query, None).split('&').map(hide));
    format!("{}?{}", hide(&redact(location)), pairs.join("&"))
}

/// Hides the names in a URL's path that look like a signature.
pub(crate) fn redact_path(path: &str) -> String {
    let names = path.split('/').map(|name| if is_token(name) { HIDDEN } else { name });
    names.collect::<Vec<_>>().join("/")
}

/// Whether `name` has a longer run of letters and digits than people write. A commit id and a digest
/// that names its algorithm are known to be no secret.
fn is_token(name: &str) -> bool {
    let is_commit = |run: &str| run.len() == 40 && run.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Base64 has `-` and `_` here and there, which break its runs.
    let is_base64 = |run: &str| {
        let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
        name.len() >= 40 && run.len() >= 16 && kinds.iter().all(|is| run.as_bytes().iter().any(is))
    };
    let mut runs = name.split(|c: char| !c.is_ascii_alphanumeric());
    !["sha256:", "sha512:"].iter().any(|algorithm| name.starts_with(algorithm))
        && runs.any(|run| run.len() >= 32 && !is_commit(run) || is_base64(run))
}

/// Hides the possibly secret values in a query. With a `selector`, its getter has a say.
pub(crate) fn redact_query(query: &str, selector: Option<Selector>) -> String {
    let is_public =
        |key| PUBLIC_PARAMETERS.contains(&key) || selector.is_some_and(|it| it.shows(key));
    // `checksum=file:URL` can carry a login or a signature of its own, while `ref=pkg@1` is a tag.
    let holds_url_secret = |value: &str| {
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        value.contains('?') || value.contains('@') && value.contains("://")
    };
    let pairs = query.split('&').map(|pair| match pair.split_once('=') {
        Some((key, value)) if is_public(key) && !holds_url_secret(value) => pair.to_owned(),
        Some((key, _)) => format!("{key}={HIDDEN}"),
        None if pair.is_empty() => String::new(),
        None => HIDDEN.to_owned(),
    });
    pairs.collect::<Vec<_>>().join("&")
}

/// Writes control characters, and those that reorder text, as escapes.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// One redacted, printable line.
pub(crate) fn clean(text: &str) -> String {
    printable(&redact(text))
}

/// [`clean`] for the host's own text, which may have several lines. All but the first are indented,
/// so that a quoted name with a line break in it cannot pass for a message of its own.
pub(crate) fn clean_lines(text: &str) -> String {
    let lines = text.lines().map(clean).enumerate().map(|(index, line)| match index {
        1.. if !line.starts_with(' ') => format!("  {line}"),
        _ => line,
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// An indented list for the end of a message.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    shortened(items).iter().map(|item| format!("\n  {item}")).collect()
}

/// A list for a warning, which has only one line.
pub(crate) fn list_in_line(items: impl IntoIterator<Item = impl ToString>) -> String {
    shortened(items).join(", ")
}

/// Cuts a list off where it would stop being read.
fn shortened(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    if let more @ 1.. = items.count() {
        shown.push(format!("and {more} more"));
    }
    shown
}

/// JSON cannot hold a path that is not UTF-8, and a result must be printed all the same.
pub(crate) fn serialize_path<S: serde::Serializer>(
    path: &std::path::Path,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::clean;

    #[test]
    fn secrets_and_controls_are_removed() {
        for (text, expected) in [
            ("at https://me:p@ss@h/x, or", "at https://***@h/x, or"),
            ("https://token@h/@scope/x", "https://***@h/@scope/x"),
            ("from https://me:12/p/w@h/x: no", "from https://***@h/x: no"),
            ("http://npm:4873/@scope/x@1.0.0", "http://npm:4873/@scope/x@1.0.0"),
            ("ssh://git@h/x ssh://git:pw@h/x", "ssh://git@h/x ssh://***@h/x"),
            (
                "(from https://h/x?ref=v1&sig=a%2Fb&bare): no",
                "(from https://h/x?ref=v1&sig=***&***): no",
            ),
            ("https://h/x?checksum=file:https://h/s?sig=1", "https://h/x?checksum=***"),
            ("GET /x?sig=1 https://h/x?token", "GET /x?sig=*** https://h/x?***"),
            ("at https://h/o/0123456789abcdef0123456789abcdef: no", "at https://h/o/***: no"),
            ("https://h/dmF1bHQ6djE6b2Jq-ZWN0L3NpZ25lZA_Zm9yIHlvdQ/m.zip", "https://h/***/m.zip"),
            (
                "https://h/17ec70a438e2d093888c9a48cd54ead4d1b1d116/Tool-1.2.3-x86_64-unknown-linux-gnu.tgz",
                "https://h/17ec70a438e2d093888c9a48cd54ead4d1b1d116/Tool-1.2.3-x86_64-unknown-linux-gnu.tgz",
            ),
            ("did you mean `main`?", "did you mean `main`?"),
            ("dir/what?.txt and `/?#@`", "dir/what?.txt and `/?#@`"),
            ("a\x1b[2J\r\n\u{9b}\u{202e}é", r"a\u{1b}[2J\r\n\u{9b}\u{202e}é"),
        ] {
            assert_eq!(clean(text), expected);
            assert_eq!(clean(expected), expected);
        }
    }
}
