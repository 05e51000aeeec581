//! What `.gitmodules` makes of a gitlink.

use std::collections::HashMap;

use bstr::BString;
use cas_getter::sink::{Content, Nested};

use super::listing::Item;
use crate::address::Address;

/// The URLs of the submodules to fetch, by path.
#[derive(Default)]
pub struct Submodules(HashMap<BString, BString>);

impl Submodules {
    pub fn new(config: &gix_config::File) -> Self {
        let url_by_path = |section: gix_config::file::SectionRef| {
            let name = section.header().subsection_name()?;
            let value = |key| config.string_by("submodule", Some(name), key);
            let is_skipped = value("update").is_some_and(|update| update == "none");
            value("path").zip(value("url")).filter(|_| !is_skipped)
        };
        Self(
            config
                .sections_by_name("submodule")
                .into_iter()
                .flatten()
                .filter_map(url_by_path)
                .collect(),
        )
    }

    pub fn content(&self, gitlink: &Item, parent: &Address) -> Content {
        let Some(url) = self.0.get(&gitlink.path) else { return Content::Directory };
        let mut parameters = vec![("ref".into(), gitlink.id.to_string())];
        if !parent.lfs {
            parameters.push(("lfs".into(), "false".into()));
        }
        Content::Nested(Nested {
            getter: "git".into(),
            url: url.to_string(),
            parameters,
            subdir: None,
        })
    }
}
