//! Addresses that are probably not what was meant, and what was.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Source;

/// The parameters that each built-in getter takes for itself. The rest are a server's business.
const GIT_PARAMETERS: &[&str] = &["ref", "version", "tag-prefix", "lfs", "submodules", "depth"];
const FILE_PARAMETERS: &[&str] = &["archive", "checksum", "filename"];

/// `ssh://git@host:org/r.git`, which mixes git's two ways to write an ssh address.
static SCP_WITH_SCHEME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ssh://((?:[\w.-]+@)?[\w.-]+):([^\d@?][^@?]*|\d+[^\d/@?][^@?]*)(\?|$)")
});

/// A module's address as Terraform takes it: `[host/]namespace/name/system`.
static MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([\w-]+\.[\w.:-]+/)?([\w-]+/[\w-]+/[a-z0-9]+(//[^?@]*)?)(\?|$)"));

/// The address of a repository on a host that does not end it in `.git`.
static REPOSITORY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^[^/]+(/.*)?/_git/[^/]+/?$",
        r"|^git-codecommit\.[^/]+/v1/repos/[^/]+/?$",
        r"|^[^/]+\.googlesource\.com/[^+]+$",
        r"|^(codeberg\.org|gitea\.com|git\.sr\.ht)/[^/]+/[^/]+/?$",
    ))
});

/// `https://me:12/rest-of-password@example.com/`: what stands as the host is a bare word, and a
/// whole host follows an `@` that no path would have there.
static CUT_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\w+://(?:[^/?#@]*:[^/?#]*@(?<after>[\w-]+)|(?<user>[\w%-]+):\d*)[/?#](?:.*[^/])?@",
        r"(?:(?:[A-Za-z][\w-]*\.)+[A-Za-z]{2,}|\d+(?:\.\d+){3}|localhost)(?::\d+)?/",
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether a URL parses only because a `/`, `?` or `#` in its password was taken for the end of its
/// host. The less certain cases are fetched, and [`crate::text::redact`] keeps them out of messages.
pub(super) fn has_cut_password(url: &str) -> bool {
    let host = CUT_PASSWORD.captures(url).and_then(|it| it.name("user").or(it.name("after")));
    host.is_some_and(|host| host.as_str() != "localhost")
}

/// Advice for `text`, which is not an address but is close to one. It never quotes a password.
pub(super) fn meant(text: &str, base: &Path) -> Option<String> {
    // What precedes a `?` may be the start of a password.
    if text.split_once('?').is_some_and(|(_, query)| query.contains('@')) {
        return None;
    }
    if let Some(found) = SCP_WITH_SCHEME.captures(text) {
        let (host, path) = (&found[1], &found[2]);
        let absolute = path.trim_start_matches('/');
        return Some(format!("use `{host}:{path}`, or `ssh://{host}/{absolute}`"));
    }
    if text.is_empty() || text.contains(['@', ':']) && !MODULE.is_match(text) {
        return None;
    }
    if base.join(text).exists() {
        return Some(format!("for the local path, use `./{text}`"));
    }
    if let Some(found) = MODULE.captures(text) {
        let (host, module) = (found.get(1).map_or("/", |host| host.as_str()), &found[2]);
        return Some(format!(
            "for a registry's module, use `tfr://{host}{module}?version=VERSION`"
        ));
    }
    let (host, _) = text.split_once('/').filter(|_| !text.contains('?'))?;
    host.contains('.')
        .then(|| format!("use `https://{text}`, or for a repository `git::https://{text}`"))
}

impl Source {
    /// What the user should know about an address that will be fetched all the same.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let names = match self.getter().unwrap_or(self.url.scheme()) {
            "git" => GIT_PARAMETERS,
            "http" | "https" | "file" => FILE_PARAMETERS,
            "s3" | "gcs" => &["archive", "checksum", "filename", "region", "version"],
            "oci" => &["tag", "digest"],
            "tfr" => &["version"],
            _ => &[],
        };
        let repeated = names.iter().filter(|name| self.has_two_values(name));
        let repeated = repeated.chain(self.has_second_key.then_some(&"sshkey"));
        let mut warnings: Vec<_> = repeated
            .map(|name| format!("{self}: `{name}` is given two values; the first is used"))
            .collect();
        if self.has_lost_fragment {
            warnings
                .push(format!("{self}: what follows `#` is ignored; in a name, write it `%23`"));
        }
        if self.looks_like_repository() {
            warnings.push(format!(
                "{self} is fetched as a file, though it looks like a git repository; \
                 for the repository, use `git::{self}`"
            ));
        }
        warnings
    }

    fn has_two_values(&self, name: &str) -> bool {
        let pairs = self.url.query_pairs().filter(|(key, _)| key == name);
        let values: Vec<_> = pairs.map(|(_, value)| value).collect();
        values.iter().any(|value| *value != values[0])
    }

    fn looks_like_repository(&self) -> bool {
        let url = &self.url;
        let has = |name| url.query_pairs().any(|(key, _)| key == name);
        // The APIs of forges take `ref=` too, for one file or an archive.
        let is_file = Path::new(url.path()).extension().is_some()
            || url.path_segments().into_iter().flatten().any(|name| ["api", "raw"].contains(&name))
            || FILE_PARAMETERS.iter().copied().any(has);
        self.getter.is_none()
            && matches!(url.scheme(), "http" | "https")
            && (has("ref") && !is_file
                || REPOSITORY.is_match(&format!("{}{}", url.authority(), url.path())))
    }
}
