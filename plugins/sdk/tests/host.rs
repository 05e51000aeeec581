//! The test host, and the parts of the SDK that it lets run natively.

use cas_getter::hash::Hasher;
use cas_getter::http::Request;
use cas_getter::sink::{Content, Tree};
use cas_getter::testing::{Host, Reply};
use cas_getter::{Answer, ErrorKind, Getter, Keys, Manifest, Result, Revision, Source, state_dir};

/// Makes a tree of the paths that a URL lists, less the prefix in `strip=`. It names a tree by its
/// ETag alone, which is wrong.
struct Lister;

impl Getter for Lister {
    fn describe() -> Manifest {
        Manifest::new("lister", "1", &[])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        let tree = revision.map(|revision| revision.id.clone());
        Ok(Keys { remote: source.parse()?.authority, request: source.url.clone(), tree })
    }

    fn probe(_: &Source, _: Option<&Revision>) -> Result<Answer> {
        Ok(Answer::Unknown)
    }

    fn fetch(source: &Source, _: Option<&Revision>) -> Result<Answer> {
        let mut url = source.parse()?;
        let mut tree = Tree::stripping(&url.take("strip").unwrap_or_default());
        let response =
            Request::get(url).header("accept", "text/plain").send()?.error_for_status()?;
        let etag = response.header("etag").map(Revision::new);
        for path in String::from_utf8_lossy(&response.bytes(1024)?).lines() {
            match path.strip_suffix('/') {
                Some(directory) => tree.add(directory, Content::Directory)?,
                None => tree.add_file(path, path.as_bytes())?,
            }
        }
        if std::fs::File::create_new(state_dir().join("seen")).is_err() {
            cas_getter::report::warn("again");
        }
        tree.finish().map(|()| etag.map_or(Answer::Unknown, Answer::Revision))
    }
}

fn paths(listed: &str, strip: &str) -> Result<String> {
    let mut host = Host::<Lister>::new();
    host.reply("https://h/list", Reply::ok(listed));
    Ok(host.get(&format!("https://h/list?strip={strip}"))?.paths().join(" "))
}

#[test]
fn a_prefix_is_stripped_and_nothing_is_dropped_in_silence() {
    assert_eq!(paths("a/\na/b/\na/b/c\na/d/", "").unwrap(), "a/b/c a/d");
    assert_eq!(paths("a/\na/b/\na/b/c\na/d/", "*").unwrap(), "b/c d");
    assert_eq!(paths("a/\na/b/\na/b/c/d", "./a/*/").unwrap(), "c/d");
    for (listed, strip) in
        [("a/x\nb/x", "*"), ("ab/x", "a"), ("a", "a"), ("a/x\nb/", "a"), ("a/../x", "")]
    {
        assert_eq!(paths(listed, strip).unwrap_err().kind, ErrorKind::Refused, "{listed}");
    }
}

#[test]
fn requests_are_kept_and_each_remote_keeps_its_state() {
    let mut host = Host::<Lister>::new();
    host.reply("https://a/", Reply::ok("file")).reply("https://b/", Reply::ok("file"));
    let outcomes = ["https://a/", "https://b/", "https://a/"].map(|url| host.get(url).unwrap());
    assert_eq!(outcomes[0].text("file"), "file");
    assert_eq!(outcomes.map(|outcome| outcome.warnings.len()), [0, 0, 1]);
    let requests = host.take_requests();
    assert_eq!((requests.len(), requests[1].method, &*requests[1].url), (3, "GET", "https://b/"));
    assert_eq!(requests[0].headers, [("accept".into(), "text/plain".into())]);
}

#[test]
#[should_panic = "gave different trees"]
fn one_name_for_two_trees_is_caught() {
    let mut host = Host::<Lister>::new();
    for url in ["https://h/a", "https://h/b"] {
        host.reply(url, Reply::ok(&url[10..]).header("ETag", "1")).get(url).unwrap();
    }
}

#[test]
#[should_panic = "no reply to GET https://h/a"]
fn a_request_that_has_no_reply_is_named() {
    let _ = Host::<Lister>::new().get("https://h/a");
}

#[test]
fn hashes_are_the_real_ones() {
    for (algorithm, start) in [("sha1", [0xa9, 0x99, 0x3e]), ("sha256", [0xba, 0x78, 0x16])] {
        let hasher = Hasher::start(algorithm).unwrap();
        hasher.update(b"abc");
        assert!(Hasher::finish(hasher).unwrap().starts_with(&start));
    }
}
