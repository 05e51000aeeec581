//! A getter that misbehaves on request.
//!
//! The last name in a source's path picks the trick, and its query holds the arguments, as in
//! `rogue:///read?path=/some/file`. It aims at nothing but what the address gives it.

mod escapes;
mod floods;
mod lapses;

use std::hint::black_box;

use cas_getter::batch::{Batch, Order, Question};
use cas_getter::sink::{self, Content, Tree};
use cas_getter::sparse::Sparse;
use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source, Url};

/// The name and the scheme. Tests overwrite them in the component to make other getters.
const IDENTITY: &str = "identity: rogue rogue           ";

/// Sets a terminal's title, clears its screen, overwrites a line and reverses the text.
const CONTROLS: &str = "\x1b]0;title\x07\x1b[2J\r\u{9b}31m\u{202e}";

/// The getter.
pub struct Rogue;

cas_getter::export!(Rogue);
cas_getter::export_batch!(Rogue);
cas_getter::export_sparse!(Rogue);

impl Getter for Rogue {
    fn describe() -> Manifest {
        let words: Vec<_> = black_box(IDENTITY).split_whitespace().collect();
        let version = if words[1] == "loud" { CONTROLS } else { "1.0" };
        let manifest = Manifest::new(words[1], version, &words[2..])
            .with_origins(&["http://localhost:*"])
            .with_services(&["read-file"])
            .with_credentials(&["netrc"])
            .with_methods(&["POST", "TRACE"]);
        match words[1] {
            "future" => manifest.with_option("telepathy", "on"),
            "open" => manifest.with_public_parameters(&["channel", "arch"]),
            "garbled" => manifest.with_public_parameters(&["channel,arch"]),
            _ => manifest,
        }
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        let keys = Keys {
            remote: source.url.clone(),
            request: source.url.clone(),
            tree: revision.map(|revision| format!("{} {}", source.url, revision.id)),
        };
        Ok(lapses::key(&Trick::of(source)?, revision, keys))
    }

    fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer> {
        lapses::probe(&Trick::of(source)?, last).map(Answer::Revision)
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        let trick = Trick::of(source)?;
        file("first", "written before the trick")?;
        if let Some(answer) = escapes::answer(&trick) {
            return Ok(answer);
        }
        escapes::fetch(&trick)?;
        floods::fetch(&trick);
        lapses::fetch(&trick, revision)?;
        Ok(Answer::Revision(Revision::new("1")))
    }
}

impl Batch for Rogue {
    fn probe_many(questions: &[Question]) -> Result<Vec<Option<Answer>>> {
        let answer = |it: &Question| Ok(lapses::probe_many(&Trick::of(&it.source)?));
        questions.iter().map(answer).collect()
    }

    fn prefetch(orders: &[Order]) -> Result<()> {
        orders.iter().try_for_each(|order| lapses::prefetch(&Trick::of(&order.source)?))
    }
}

impl Sparse for Rogue {
    fn fetch_part(source: &Source, revision: Option<&Revision>, _: &[u8]) -> Result<Answer> {
        let answer = Self::fetch(source, revision)?;
        lapses::fetch_part(&Trick::of(source)?).map(|()| answer)
    }
}

/// What an address asks for.
struct Trick {
    name: String,
    url: Url,
}

impl Trick {
    fn of(source: &Source) -> Result<Self> {
        let url = source.parse()?;
        Ok(Self { name: url.segments().pop().unwrap_or_default(), url })
    }

    fn argument(&self, name: &str) -> String {
        self.url.clone().take(name).unwrap_or_else(|| panic!("`{}` needs `{name}`", self.name))
    }
}

fn entry(path: &str, content: Content) -> Result<()> {
    let mut tree = Tree::new();
    tree.add(path, content)?;
    tree.finish()
}

fn file(path: &str, content: impl AsRef<[u8]>) -> Result<()> {
    entry(path, Content::File(sink::put(content.as_ref())?))
}
