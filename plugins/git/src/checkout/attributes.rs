//! The `.gitattributes` files above a path, and what they ask of a checkout.

use std::path::PathBuf;

use bstr::ByteSlice;
use cas_getter::Result;
use gix_attributes::glob::pattern::Case;
use gix_attributes::search::{MetadataCollection, Outcome};
use gix_attributes::{Search, StateRef};

use super::convert::Conversion;
use super::crlf::Crlf;

const NAMES: [&str; 6] = ["text", "crlf", "eol", "ident", "filter", "working-tree-encoding"];

pub struct Attributes {
    /// Outermost first, each with the length of its directory's path. gix could keep the stack, but
    /// under WASI only for directories whose names are UTF-8.
    files: Vec<(usize, Search)>,
    names: MetadataCollection,
    outcome: Outcome,
}

impl Attributes {
    pub fn new() -> Result<Self> {
        let mut names = MetadataCollection::default();
        // This defines the `binary` macro.
        Search::new_globals(None::<PathBuf>, &mut Vec::new(), &mut names)?;
        Ok(Self { files: Vec::new(), names, outcome: Outcome::default() })
    }

    /// Enters a directory whose path, with its slash, is `base` bytes long.
    pub fn push(&mut self, base: usize, text: &[u8]) -> Result<()> {
        let mut search = Search::default();
        let may_define_macros = base == 0;
        search.add_patterns_buffer(
            text,
            PathBuf::new(),
            None,
            &mut self.names,
            may_define_macros,
        )?;
        self.files.push((base, search));
        self.outcome = Outcome::default();
        self.outcome.initialize_with_selection(&self.names, NAMES);
        Ok(())
    }

    pub fn pop(&mut self) {
        self.files.pop();
    }

    pub fn conversion(&mut self, path: &[u8]) -> Conversion {
        self.outcome.reset();
        let mut matched = false;
        for (base, search) in self.files.iter().rev() {
            let path = path[*base..].as_bstr();
            matched |= search.pattern_matching_relative_path(
                path,
                Case::Sensitive,
                Some(false),
                &mut self.outcome,
            );
        }
        if !matched {
            return Conversion::default();
        }
        let mut states = self.outcome.iter_selected().map(|found| found.assignment.state);
        let [text, crlf, eol, ident, filter, encoding] =
            NAMES.map(|_| states.next().expect("one for each name"));
        Conversion {
            ident: ident.is_set(),
            crlf: line_ends(text, crlf).filter(|_| value(eol) == Some(b"crlf")),
            encoding: value(encoding)
                .filter(|name| !name.is_empty())
                .map(|name| name.to_str_lossy().into()),
            lfs: value(filter) == Some(b"lfs"),
        }
    }
}

/// What `eol=crlf` would do, given `text` and its older name `crlf`. On Linux, no other attribute
/// changes line ends on the way out.
fn line_ends(text: StateRef, crlf: StateRef) -> Option<Crlf> {
    for state in [text, crlf] {
        match (state, value(state)) {
            (StateRef::Unset, _) => return None,
            (_, Some(b"auto")) => return Some(Crlf::IfText),
            (StateRef::Set, _) | (_, Some(b"input")) => break,
            _ => {}
        }
    }
    Some(Crlf::Always)
}

fn value(state: StateRef<'_>) -> Option<&[u8]> {
    match state {
        StateRef::Value(value) => Some(value.as_bstr()),
        _ => None,
    }
}
