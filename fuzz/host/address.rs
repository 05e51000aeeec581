//! Addresses: no secret and no control character is printed, and a well-formed one reads back from
//! its printed form, which a lock file keeps.

use cas::Source;
use cas_fuzz::Target;

pub const TARGET: Target = Target { name: "address", seeds, check };

const SECRET: &str = "hunter2secret";

fn seeds() -> Vec<Vec<u8>> {
    let locations = [
        "github.com/org/repo",
        "gitlab.com/group/sub/repo.git",
        "git@example.com:org/repo.git",
        "git::ssh://git@[::1]:2222/repo",
        "https://me:pw@example.com:8443/a%20b.tar.gz",
        "tfr:///namespace/name/aws",
        "file:///srv/drop",
        "../dir",
    ];
    let endings =
        ["", "//a/../b/*", "?ref=v1&sshkey=a2V5", "//m?checksum=file:https://h/s&sig=1#x"];
    let addresses = locations.map(|location| endings.map(|ending| format!("{location}{ending}")));
    addresses.into_iter().flatten().map(String::into_bytes).collect()
}

fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    // libFuzzer learns the strings that are compared.
    if !text.to_lowercase().contains(SECRET) {
        let separator = if text.contains('?') { '&' } else { '?' };
        for address in [
            format!("https://me:{SECRET}@{text}"),
            format!("git::https://{SECRET}@example.com/{text}"),
            format!("{text}{separator}sshkey={SECRET}AAA"),
            format!("{text}{separator}signature={SECRET}"),
        ] {
            let said = said_of(&address);
            assert!(!said.contains(SECRET), "{address:?} is printed as {said:?}");
        }
    }
    let said = said_of(text);
    assert!(!said.contains(|c: char| c.is_control() && c != '\n'), "{said:?}");

    for address in well_formed(text) {
        let Ok(shown) = address.parse::<Source>().map(|source| source.to_string()) else {
            continue;
        };
        let again = shown.parse::<Source>().map(|source| source.to_string());
        assert_eq!(again.as_ref().ok(), Some(&shown), "from {address:?}: {again:?}");
    }
    text.parse::<Source>().is_ok()
}

/// Addresses of each form, with the words of `text` for names. Not every address that parses reads
/// back: a subdirectory is printed without its percent-encoding, and a control character as an escape.
fn well_formed(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.~+*".contains(c));
    let names: Vec<_> = words.filter(|word| !matches!(*word, "" | "." | "..")).collect();
    let Some((last, names)) = names.split_last() else { return Vec::new() };
    let (path, subdir) = names.split_at(names.len().div_ceil(2));
    let (path, subdir) = (path.join("/"), subdir.join("/"));
    let starts = ["https://", "gitlab.com/", "git@host:", "git::ssh://git@", "tfr:///", "./"];
    let address = |start| format!("{start}{path}//{subdir}?ref={last}&{last}=1");
    if path.is_empty() { Vec::new() } else { starts.map(address).into() }
}

/// All that a user would see of an address.
fn said_of(address: &str) -> String {
    match address.parse::<Source>() {
        Ok(source) => format!("{source} {source:?}"),
        Err(error) => format!("{error} {}", error.help().unwrap_or_default()),
    }
}
