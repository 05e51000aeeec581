//! The roots that `[modules]` lists.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_glob::wildmatch::Mode;
use serde::Deserialize;

use super::{PROJECT_FILE, Project};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Events;
use crate::modules::{self, Root};
use crate::{files, text};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A path from the project's directory, which may have wildcards in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct RootPattern {
    /// Empty for the project's own directory.
    path: String,
    /// It starts with `!`, and takes away what earlier ones gave.
    is_negated: bool,
}

impl TryFrom<String> for RootPattern {
    type Error = Error;

    fn try_from(typed: String) -> Result<Self> {
        let typed = typed.trim();
        let path = typed.strip_prefix('!').unwrap_or(typed);
        let names = Vec::from_iter(path.split('/').filter(|name| !matches!(*name, "" | ".")));
        let wrong = if path.is_empty() {
            "is empty; for the project's own directory, write \".\""
        } else if path.contains('\\') || path.contains(char::is_control) {
            "has a backslash; put `/` between names"
        } else if path.starts_with(['/', '~'])
            || Path::new(path).has_root()
            || names.contains(&"..")
        {
            "is outside the project; write a path from this file's directory, such as \"live/**\""
        } else {
            return Ok(Self { path: names.join("/"), is_negated: path != typed });
        };
        Err(ErrorKind::Invalid.error(format!("the root `{}` {wrong}", text::printable(typed))))
    }
}

impl RootPattern {
    /// The pattern that matches only `path`.
    pub(super) fn escape(path: &Path) -> String {
        let escape = |it: char| if WILDCARDS.contains(&it) { format!("[{it}]") } else { it.into() };
        let text: String = crate::os::text_of(path).chars().map(escape).collect();
        if text.starts_with(['!', '~']) { format!("./{text}") } else { text }
    }

    /// The names before the first wildcard.
    fn start(&self) -> PathBuf {
        self.path.split('/').take_while(|name| !name.contains(WILDCARDS)).collect()
    }

    /// `live/**` matches `live` too.
    fn matches(&self, path: &Path) -> bool {
        let path = &crate::os::bytes_of(path)[..];
        let patterns = [Some(&*self.path), self.path.strip_suffix("/**")];
        let is_wildcard_for_nothing = path.is_empty() && !matches!(&*self.path, "" | "**");
        !is_wildcard_for_nothing
            && patterns.into_iter().flatten().any(|pattern| {
                gix_glob::wildmatch(pattern.into(), path.into(), Mode::NO_MATCH_SLASH_LITERAL)
            })
    }
}

impl Project {
    /// The directories that `roots` under `[modules]` leads to now, relative to the project.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.listed_roots(&Events::default()).into_iter().map(|root| root.name).collect()
    }

    /// One that is named outright is listed even if it is not there, so that its absence is an error.
    /// A wildcard leads into no hidden directory and no target.
    pub(super) fn listed_roots(&self, events: &Events) -> Vec<Root> {
        let targets: BTreeSet<_> = self.targets().map(|name| self.root.join(name)).collect();
        let mut found = BTreeSet::<PathBuf>::new();
        for pattern in self.file.modules.roots.iter().flatten() {
            if pattern.is_negated {
                found.retain(|root| !root.ancestors().any(|above| pattern.matches(above)));
            } else if !pattern.path.contains(WILDCARDS) {
                found.insert(pattern.start());
            } else {
                let (tool, start) = (self.file.modules.tool, self.root.join(pattern.start()));
                let all = modules::modules_beneath(tool, &start, |it| targets.contains(it));
                let all = all.iter().flat_map(|path| path.strip_prefix(&self.root));
                let matching = Vec::from_iter(all.filter(|it| pattern.matches(it)).map(Into::into));
                if matching.is_empty() {
                    events.warn(format_args!(
                        "`{}` in {PROJECT_FILE} matches no directory with .tf files",
                        pattern.path
                    ));
                }
                found.extend::<Vec<PathBuf>>(matching);
            }
        }
        found.iter().map(|name| Root::new(or_here(name), &self.root.join(name))).collect()
    }

    /// A directory that the user names. It goes by its path in the project, if it has one.
    pub(super) fn root_at(&self, directory: &Path) -> Root {
        let name = files::canonical(directory).strip_prefix(&self.root).map(or_here);
        Root::new(name.unwrap_or_else(|_| directory.into()), directory)
    }
}

pub(super) fn or_here(path: &Path) -> PathBuf {
    if path == "" { ".".into() } else { path.into() }
}
