//! The user's git configuration, as `git clone` would see it: no repository's own file is read.

use std::env;
use std::path::PathBuf;

use gix_config::file::{Metadata, includes, init};
use gix_config::{Boolean, File, Source};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::dirs;
use crate::error::{Error, ErrorKind, Result};

/// Every setting, in the order in which git reads them.
#[derive(Default)]
pub(super) struct GitConfig(Vec<Setting>);

pub(super) struct Setting {
    /// `section.key`, in lower case.
    name: String,
    /// The subsection: a URL, for the settings that matter here.
    pub(super) scope: Option<String>,
    pub(super) value: String,
}

impl Setting {
    /// A key with no value is true, and reaches us as an empty one.
    pub(super) fn is_true(&self) -> bool {
        self.value.is_empty() || !Boolean::try_from(self.value.as_str()).is_ok_and(|value| !value.0)
    }

    pub(super) fn path(&self) -> PathBuf {
        match (self.value.strip_prefix("~/"), dirs::home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.value.clone().into(),
        }
    }
}

impl GitConfig {
    pub(super) fn load() -> Result<Self> {
        // `File::from_globals` would run git to find the file of its installation.
        let files = [Source::System, Source::Git, Source::User].into_iter().filter_map(|source| {
            let path = source.storage_location(&mut |name| env::var_os(name))?;
            path.is_file().then(|| Metadata::from(source).at(path))
        });
        let home = dirs::home();
        let includes = includes::Options::follow_without_conditional(home.as_deref());
        let options = init::Options { includes, lossy: true, ignore_io_errors: true };
        // gix's errors quote the text around the fault, which may hold a token.
        let invalid = |place| {
            Error::new(ErrorKind::Invalid, format!("git's configuration in {place} is not valid"))
                .with_help("`git config --list` shows where the fault is")
        };
        let files = File::from_paths_metadata(files, options).map_err(|_| invalid("its files"))?;
        let variables =
            File::from_env(options).map_err(|_| invalid("the GIT_CONFIG_* variables"))?;
        Ok(Self(files.iter().chain(&variables).flat_map(settings).collect()))
    }

    /// The last value of a setting that has no subsection.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let setting =
            self.0.iter().rfind(|setting| setting.name == name && setting.scope.is_none())?;
        Some(&setting.value)
    }

    /// The value that holds for `url`: the last of the closest matches.
    pub(super) fn for_url(&self, name: &str, url: &Url) -> Option<&Setting> {
        self.all_for_url(name, url).pop()
    }

    /// The values of a list that hold for `url`. Git skips one that matches less closely than an
    /// earlier one.
    pub(super) fn all_for_url(&self, name: &str, url: &Url) -> Vec<&Setting> {
        let mut best = Closeness::default();
        let mut holds = |closeness| {
            best = best.max(closeness);
            best == closeness
        };
        let named = self.0.iter().filter(|setting| setting.name == name);
        named
            .filter(|setting| closeness(setting.scope.as_deref(), url).is_some_and(&mut holds))
            .collect()
    }

    /// The subsections of `section` that match `url`.
    pub(super) fn scopes(&self, section: &str, url: &Url) -> Vec<String> {
        let settings =
            self.0.iter().filter(|setting| setting.name.split('.').next() == Some(section));
        let scopes = settings.filter_map(|setting| setting.scope.clone());
        scopes.filter(|scope| closeness(Some(scope), url).is_some()).collect()
    }

    /// Applies the longest matching `url.<base>.insteadOf`; of equals, the first.
    pub(super) fn instead_of(&self, location: &str) -> Option<String> {
        let rules = self.0.iter().filter(|setting| setting.name == "url.insteadof");
        let matches = rules
            .filter_map(|rule| Some((rule.scope.as_ref()?, location.strip_prefix(&rule.value)?)));
        matches.min_by_key(|(_, rest)| rest.len()).map(|(base, rest)| format!("{base}{rest}"))
    }
}

fn settings(file: &File) -> impl Iterator<Item = Setting> {
    file.sections().flat_map(|section| {
        let header = section.header();
        section.body().into_iter().map(move |(key, value)| Setting {
            name: format!("{}.{key}", header.name()).to_ascii_lowercase(),
            scope: header.subsection_name().map(ToString::to_string),
            value: value.to_string(),
        })
    })
}

/// How closely a subsection matches a URL, in git's order of precedence.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    host: usize,
    path: usize,
    user: bool,
}

fn closeness(scope: Option<&str>, url: &Url) -> Option<Closeness> {
    let Some(scope) = scope else { return Some(Closeness::default()) };
    let scope = Url::parse(scope).ok()?;
    let (pattern, host) = (scope.host_str()?, url.host_str()?);
    let path = scope.path().trim_end_matches('/');
    let user = !scope.username().is_empty();
    let matches = scope.scheme() == url.scheme()
        && scope.port() == url.port()
        && pattern.split('.').count() == host.split('.').count()
        && pattern
            .split('.')
            .zip(host.split('.'))
            .all(|(wanted, label)| wanted == "*" || wanted == label)
        && url
            .path()
            .strip_prefix(path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        && (!user || percent_decode_str(scope.username()).eq(percent_decode_str(url.username())));
    matches.then_some(Closeness { host: pattern.len(), path: path.len(), user })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> GitConfig {
        GitConfig(settings(&text.parse().unwrap()).collect())
    }

    #[test]
    fn the_closest_url_match_wins() {
        let config = parse(
            r#"[http "https://git.test/team"]
            proxy = team
            [http "https://git.test"]
            proxy = host
            [http "https://*.test/team/x"]
            proxy = wild
            [HTTP]
            Proxy = any"#,
        );
        for (url, proxy) in [
            ("https://git.test/team/x/info/refs", "team"),
            ("https://git.test/teams", "host"),
            ("https://b.test/team/x", "wild"),
            ("https://c.b.test/team/x", "any"),
            ("https://git.test:8443/team", "any"),
            ("http://git.test/team", "any"),
        ] {
            assert_eq!(
                config.for_url("http.proxy", &url.parse().unwrap()).unwrap().value,
                proxy,
                "{url}"
            );
        }
    }

    #[test]
    fn a_key_without_a_value_is_true() {
        let config = parse("[http]\nsslVerify\nsslVerify = off\nsslVerify = yes\n");
        assert_eq!(config.0.iter().map(Setting::is_true).collect::<Vec<_>>(), [true, false, true]);
    }
}
