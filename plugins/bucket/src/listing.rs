//! The files under a prefix.

use std::collections::{BTreeMap, HashSet};

use cas_getter::{Error, ErrorKind, Result, Source, report};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Bucket, Object};

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// Empty, or ending in `/`.
    prefix: String,
    /// Sorted by key. Each has a safe path.
    pub objects: Vec<Object>,
}

impl Listing {
    /// `None` if there is nothing under `prefix`, not even a folder marker.
    pub fn of(bucket: &impl Bucket, prefix: String, source: &Source) -> Result<Option<Self>> {
        let all = list(bucket, &prefix, source)?;
        if all.is_empty() {
            return Ok(None);
        }
        let (mut objects, mut git) = (Vec::new(), None);
        // Consoles mark a folder with a key that ends in `/`.
        for (path, object) in all.iter().filter(|(_, object)| !object.key.ends_with('/')) {
            if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
                return Err(refuse(object, "is not a safe path"));
            }
            let folder = format!("{path}/");
            let is_folder =
                all.range(folder.clone()..).next().is_some_and(|it| it.0.starts_with(&folder));
            if path.split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
                git.get_or_insert(path);
            } else if !is_folder {
                objects.push(object.clone());
            // File system adapters mark one with an empty object.
            } else if object.size > 0 {
                return Err(refuse(object, "is both a file and a folder"));
            }
        }
        if let Some(path) = git {
            report::warn(&format!("left out `{path}` and any other `.git` under the prefix"));
        }
        let bytes = objects.iter().fold(0, |sum: u64, object| sum.saturating_add(object.size));
        check_limit(source, "bytes", bytes)?;
        Ok(Some(Self { prefix, objects }))
    }

    /// Where one of its objects goes in the tree.
    pub fn path<'a>(&self, object: &'a Object) -> &'a str {
        &object.key[self.prefix.len()..]
    }

    /// The revision: it changes when a file is added, removed or changed.
    pub fn id(&self) -> String {
        let mut hasher = Sha256::new();
        for object in &self.objects {
            let (path, Object { tag, size, .. }) = (self.path(object), object);
            hasher.update(format!("{} {path} {} {tag} {size}\n", path.len(), tag.len()));
        }
        format!("listing:{}", hex::encode(hasher.finalize()))
    }
}

/// Every object, by what follows `prefix` in its key.
fn list(bucket: &impl Bucket, prefix: &str, source: &Source) -> Result<BTreeMap<String, Object>> {
    let (mut all, mut seen, mut token) = (BTreeMap::new(), HashSet::new(), None);
    loop {
        let page = bucket.list(prefix, token.as_deref())?;
        for object in page.objects {
            let Some(path) = object.key.strip_prefix(prefix) else {
                return Err(malformed(format!("has `{}`, which was not asked for", object.key)));
            };
            if object.tag.is_empty() && !object.key.ends_with('/') {
                return Err(malformed(format!("does not say which `{}` it has", object.key)));
            }
            all.insert(path.to_owned(), object);
        }
        check_limit(source, "files", all.len() as u64)?;
        token = match page.next {
            Some(next) if !seen.insert(next.clone()) => return Err(malformed("goes in a circle")),
            None => return Ok(all),
            next => next,
        };
    }
}

fn check_limit(source: &Source, unit: &str, count: u64) -> Result<()> {
    match source.setting(&format!("max-{unit}")) {
        Some(limit) if count > limit => Err(ErrorKind::Refused
            .error(format!("the source has more than {limit} {unit} (limits.{unit})"))
            .with_help(format!(
                "if that is expected, raise `{unit}` under [limits] in a policy file"
            ))),
        _ => Ok(()),
    }
}

fn refuse(object: &Object, reason: &str) -> Error {
    ErrorKind::Refused
        .error(format!("the key `{}` {reason}", object.key))
        .with_help("rename that object, or name a prefix that does not hold it")
}

fn malformed(fault: impl std::fmt::Display) -> Error {
    ErrorKind::Malformed
        .error(format!("the bucket's listing {fault}"))
        .with_help("tell whoever runs the server")
}
