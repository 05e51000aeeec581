//! Turning line feeds into CRLF, in a whole blob or in pieces.

use std::borrow::Cow;

use cas_getter::Result;
use gix_filter::eol::{self, AttributesDigest, Stats};
use gix_hash::oid;

use crate::limits;
use crate::repo::Objects;

/// DOS's end-of-file mark, which does not count against text when it comes last.
const END_MARK: u8 = 0x1a;

/// When line feeds become CRLF.
#[derive(Clone, Copy, PartialEq)]
pub enum Crlf {
    Always = 1,
    IfText = 2,
}

impl Crlf {
    pub fn apply(self, content: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>> {
        let mut converted = Vec::new();
        match eol::convert_to_worktree(&content, self.rule(), &mut converted, Default::default()) {
            Ok(changed) => Ok(if changed { converted.into() } else { content }),
            Err(_) => {
                Err(limits::exceeded("memory", "a file is too large to convert to CRLF".into()))
            }
        }
    }

    /// Gives `each` a large blob, converted, in pieces.
    pub fn stream(
        self,
        objects: &mut Objects,
        id: &oid,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if self == Self::IfText
            && !stats(objects, id)?.will_convert_lf_to_crlf(self.rule(), Default::default())
        {
            return objects.stream_blob(id, each);
        }
        let mut last = None;
        objects.stream_blob(id, |piece| {
            let completes_crlf = last == Some(b'\r') && piece.starts_with(b"\n");
            let (kept, rest) = piece.split_at(completes_crlf.into());
            last = piece.last().copied().or(last);
            each(kept)?;
            each(&Self::Always.apply(rest.into())?)
        })
    }

    fn rule(self) -> AttributesDigest {
        match self {
            Self::Always => AttributesDigest::TextCrlf,
            Self::IfText => AttributesDigest::TextAutoCrlf,
        }
    }
}

/// A CRLF that spans two pieces counts as a lone CR, and either rules out conversion.
fn stats(objects: &mut Objects, id: &oid) -> Result<Stats> {
    let (mut total, mut last) = (Stats::default(), None);
    objects.stream_blob(id, |piece| {
        let Some(&end) = piece.last() else { return Ok(()) };
        let Stats { null, lone_cr, lone_lf, crlf, printable, non_printable } =
            Stats::from_bytes(piece);
        let was_not_last = last.replace(end) == Some(END_MARK);
        total = Stats {
            null: total.null.saturating_add(null),
            lone_cr: total.lone_cr.saturating_add(lone_cr),
            lone_lf: total.lone_lf.saturating_add(lone_lf),
            crlf: total.crlf.saturating_add(crlf),
            printable: total.printable.saturating_add(printable),
            non_printable: total
                .non_printable
                .saturating_add(non_printable + usize::from(was_not_last)),
        };
        Ok(())
    })?;
    Ok(total)
}
