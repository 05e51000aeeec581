//! The query parameters that getters in force have declared to be no secret.
//!
//! The list belongs to the process, since any text may hold an address and is cleaned where no
//! getter is at hand.

use std::sync::{Arc, Mutex, Weak};

static IN_FORCE: Mutex<Vec<Weak<Declaration>>> = Mutex::new(Vec::new());

/// One getter's word, which holds until this is dropped.
pub(crate) struct Declaration {
    name: String,
    schemes: Vec<String>,
    parameters: Vec<String>,
}

/// The part of an address that chooses its getter.
#[derive(Clone, Copy)]
pub(crate) enum Selector<'a> {
    Name(&'a str),
    Scheme(&'a str),
}

impl Declaration {
    pub(crate) fn new(name: &str, schemes: &[String], parameters: &[String]) -> Arc<Self> {
        let (name, schemes, parameters) = (name.into(), schemes.into(), parameters.into());
        let declaration = Arc::new(Self { name, schemes, parameters });
        let mut in_force = IN_FORCE.lock().unwrap();
        in_force.retain(|other| other.strong_count() > 0);
        in_force.push(Arc::downgrade(&declaration));
        declaration
    }

    fn covers(&self, selector: Selector) -> bool {
        match selector {
            Selector::Name(name) => self.name == name,
            Selector::Scheme(scheme) => self.schemes.iter().any(|own| own == scheme),
        }
    }
}

impl<'a> Selector<'a> {
    /// That of the address whose `://` comes right after `text`.
    pub(super) fn at_end_of(text: &'a str) -> Self {
        let last_word = |text: &'a str| {
            let rest = text.trim_end_matches(|c: char| c.is_alphanumeric() || "+-.".contains(c));
            text.split_at(rest.len())
        };
        let (before, scheme) = last_word(text);
        before.strip_suffix("::").map_or(Self::Scheme(scheme), |it| Self::Name(last_word(it).1))
    }

    /// Where several getters could be meant, all must agree, so none can uncover another's secret.
    pub(super) fn shows(self, parameter: &str) -> bool {
        let in_force = IN_FORCE.lock().unwrap();
        let mut meant =
            in_force.iter().filter_map(Weak::upgrade).filter(|it| it.covers(self)).peekable();
        meant.peek().is_some() && meant.all(|it| it.parameters.iter().any(|own| own == parameter))
    }
}

#[cfg(test)]
mod tests {
    use super::Declaration;
    use crate::text::clean;

    #[test]
    fn a_declaration_covers_its_own_addresses_while_it_lasts() {
        let words = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
        let shows = |start: &str| clean(&format!("at `{start}://h/x?arch=arm`")).contains("=arm");
        let own = Declaration::new("shelf", &words(&["shelves"]), &words(&["arch"]));
        assert!(shows("shelves") && shows("shelf::https"));
        for other in ["https", "shelf", "my-shelves", "http::shelves", "my-shelf::https"] {
            assert!(!shows(other), "{other}");
        }
        assert_eq!(clean("shelves://h?sig=1&arch=a?b"), "shelves://h?sig=***&arch=***");

        let rival = Declaration::new("shelf", &words(&["shelves"]), &[]);
        assert!(!shows("shelves"));
        drop(rival);
        assert!(shows("shelves"));
        drop(own);
        assert!(!shows("shelves"));
    }
}
