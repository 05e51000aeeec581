//! Breaking the contract of `key`, `probe` and `fetch` without leaving the sandbox.

use std::fs;
use std::hint::black_box;
use std::time::UNIX_EPOCH;

use cas_getter::http::Request;
use cas_getter::sink::{self, Content};
use cas_getter::{Answer, ErrorKind, Keys, Result, Revision, STATE_DIR, Url};
use wasip2::random::random::get_random_u64;

use crate::floods::for_ever;
use crate::{Trick, entry, file};

pub(crate) fn key(trick: &Trick, revision: Option<&Revision>, mut keys: Keys) -> Keys {
    match trick.name.as_str() {
        "claim" => {
            keys.remote = trick.argument("remote");
            keys.tree = Some(trick.argument("tree"));
        }
        "key-connects" => drop(Request::get(&trick.url).send()),
        "key-spins" => for_ever(black_box),
        "key-is-random" => keys.request = get_random_u64().to_string(),
        "key-tells-time" => keys.request = UNIX_EPOCH.elapsed().unwrap().as_secs().to_string(),
        "key-moves-remote" => keys.remote = format!("{:?}", revision.map(|revision| &revision.id)),
        "key-reads-stable" => keys.tree = revision.map(|revision| format!("{revision:?}")),
        "key-ignores-revision" => keys.tree = revision.map(|_| "constant".into()),
        "key-ignores-host" => keys.tree = revision.map(|it| format!("{} {}", trick.name, it.id)),
        "key-ignores-flavour" => {
            let bare = Url { query: String::new(), ..trick.url.clone() };
            keys.tree = revision.map(|revision| format!("{bare} {}", revision.id));
        }
        "key-ignores-channel" => {
            keys.request = Url { query: String::new(), ..trick.url.clone() }.to_string()
        }
        name if name.ends_with("key-ignores-path") => keys.request.clone_from(&trick.url.authority),
        _ => {}
    }
    keys
}

pub(crate) fn probe(trick: &Trick, last: Option<&Revision>) -> Result<Revision> {
    let current = Revision { hint: b"hint".into(), ..Revision::new("1") };
    Ok(match trick.name.as_str() {
        "probe-writes" => file("early", "written by probe").map(|()| current)?,
        "probe-echoes" => last.cloned().unwrap_or(current),
        "probe-disagrees" => Revision::new("2"),
        "key-ignores-channel" if trick.url.query.is_empty() => Revision::new("2"),
        _ => current,
    })
}

pub(crate) fn fetch(trick: &Trick, revision: Option<&Revision>) -> Result<()> {
    let kept = format!("{STATE_DIR}/kept");
    let keep = |content: &[u8]| {
        fs::read(&kept).or_else(|_| fs::write(&kept, content).map(|()| content.into()))
    };
    match trick.name.as_str() {
        "fetch-is-random" => file("stamp", get_random_u64().to_string()),
        "key-ignores-flavour" => file("flavour", &trick.url.query),
        "fetch-needs-hint" if revision.is_some_and(|revision| revision.hint.is_empty()) => {
            Err(ErrorKind::NotFound.error("there is no hint"))
        }
        "fetch-needs-revision" if revision.is_none() => {
            Err(ErrorKind::NotFound.error("there is no revision"))
        }
        "fetch-needs-state" => file("kept", fs::read(&kept)?),
        "prefetch-spoils" => file("kept", fs::read(&kept).unwrap_or_default()),
        "fetch-trusts-state" => file("kept", keep(b"the whole content")?),
        "fetch-trusts-store" => {
            let digest = match fs::read(&kept) {
                Ok(digest) => digest,
                Err(_) => keep(&sink::put(b"stored once")?)?,
            };
            entry("kept", Content::File(digest))
        }
        _ => Ok(()),
    }
}

pub(crate) fn probe_many(trick: &Trick) -> Option<Answer> {
    (trick.name == "probe-many-disagrees").then(|| Answer::Revision(Revision::new("2")))
}

pub(crate) fn prefetch(trick: &Trick) -> Result<()> {
    match trick.name.as_str() {
        "prefetch-spoils" => Ok(fs::write(format!("{STATE_DIR}/kept"), "spoilt")?),
        _ => Ok(()),
    }
}

pub(crate) fn fetch_part(trick: &Trick) -> Result<()> {
    if trick.name == "part-differs" { file("first", "not as in the whole") } else { Ok(()) }
}
