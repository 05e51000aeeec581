//! Packs that git would not send, valid and not, built by hand.

use std::sync::{Arc, Mutex};

use cas_testkit::{GitServer, Reply, Repo, World, stdout_of};

use crate::{assert_gets, checksum, fsck, pkt_line, source, unhex, wants_pack, world};

/// A repository whose server can be made to answer every fetch with given bytes.
struct Rig {
    world: World,
    server: GitServer,
    repo: Repo,
    pack: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Rig {
    fn new() -> Self {
        let pack = Arc::new(Mutex::new(None::<Vec<u8>>));
        let served = Arc::clone(&pack);
        let server =
            GitServer::wrapped(None, move |backend, request| match &*served.lock().unwrap() {
                Some(pack) if wants_pack(request) => {
                    // Packets this small split every header, id and checksum.
                    let bands = pack.chunks(7).flat_map(|piece| pkt_line([&[1], piece].concat()));
                    let start =
                        [pkt_line("packfile\n"), pkt_line("\x02counting\n"), pkt_line("\x01")]
                            .concat();
                    Reply::ok(start.into_iter().chain(bands).chain(*b"0000").collect::<Vec<_>>())
                }
                _ => backend.handle(request),
            });
        Self { world: world(), repo: server.repo("r"), server, pack }
    }

    /// Commits files that hold their own names, and returns the entries of the commit and its tree.
    fn commit(&self, files: &[&str]) -> Vec<Vec<u8>> {
        for name in files {
            self.repo.write(name, name);
        }
        self.repo.commit("files");
        let raw = |kind, name| stdout_of(self.repo.command().args(["cat-file", kind, name]), b"");
        vec![entry(1, &[], &raw("commit", "HEAD")), entry(2, &[], &raw("tree", "HEAD:"))]
    }

    /// The blob `base` with `tail` added, as a delta that names its base by id.
    fn ref_delta(&self, base: &str, tail: &str) -> Vec<u8> {
        let id = self.repo.git_with_input(&["hash-object", "--stdin"], base.as_bytes());
        entry(7, &unhex(&id), &delta(base, tail))
    }

    fn serve(&self, pack: Option<Vec<u8>>) {
        *self.pack.lock().unwrap() = pack;
    }

    #[track_caller]
    fn assert_gets_head(&self) {
        let commit = self.repo.rev_parse("HEAD");
        assert_gets(&self.world, &source(&self.server, "main"), &self.repo, &commit);
        fsck(&self.world);
    }
}

fn delta(base: &str, tail: &str) -> Vec<u8> {
    let (old, added) = (base.len() as u8, tail.len() as u8);
    [&[old, old + added, 0x90, old, added], tail.as_bytes()].concat()
}

fn blob(text: &str) -> Vec<u8> {
    entry(3, &[], text.as_bytes())
}

fn entry(kind: u8, base: &[u8], data: &[u8]) -> Vec<u8> {
    [&head(kind, data.len() as u64), base, &zlib(data)].concat()
}

fn head(kind: u8, size: u64) -> Vec<u8> {
    let mut bytes = vec![kind << 4 | size as u8 & 15];
    let mut rest = size >> 4;
    while rest > 0 {
        *bytes.last_mut().unwrap() |= 0x80;
        bytes.push(rest as u8 & 0x7f);
        rest >>= 7;
    }
    bytes
}

/// One stored block.
fn zlib(data: &[u8]) -> Vec<u8> {
    let (a, b) = data.iter().fold((1, 0), |(a, b), &byte| {
        let a = (a + u32::from(byte)) % 65521;
        (a, (a + b) % 65521)
    });
    let length = data.len() as u16;
    [
        &[0x78, 1, 1],
        &length.to_le_bytes()[..],
        &(!length).to_le_bytes(),
        data,
        &(b << 16 | a).to_be_bytes(),
    ]
    .concat()
}

fn pack(entries: &[Vec<u8>]) -> Vec<u8> {
    let body =
        [b"PACK\0\0\0\x02", &(entries.len() as u32).to_be_bytes()[..], &entries.concat()].concat();
    [&body[..], &unhex(&checksum("sha1sum", &body))].concat()
}

#[test]
fn deltas_resolve_wherever_their_base_is() {
    let rig = Rig::new();
    let mut entries = rig.commit(&["a", "ab", "abc", "abcd", "abx", "ay"]);
    let waiting = rig.ref_delta("ab", "c");
    let by_offset_on_waiting = entry(6, &[waiting.len() as u8], &delta("abc", "d"));
    entries.extend([waiting, by_offset_on_waiting, rig.ref_delta("a", "b"), blob("a")]);
    entries.extend([rig.ref_delta("a", "y"), rig.ref_delta("ab", "x")]);
    rig.serve(Some(pack(&entries)));
    rig.assert_gets_head();

    let mut thin = rig.commit(&["abcde", "abcdef"]);
    thin.extend([rig.ref_delta("abcde", "f"), rig.ref_delta("abcd", "e")]);
    rig.serve(Some(pack(&thin)));
    rig.assert_gets_head();

    // The base is in an older pack, and comes again later in this one.
    let mut repeating = rig.commit(&["az"]);
    repeating.extend([rig.ref_delta("a", "z"), blob("a")]);
    rig.serve(Some(pack(&repeating)));
    rig.assert_gets_head();
}

#[test]
fn a_bad_pack_is_an_error_and_leaves_nothing_behind() {
    let rig = Rig::new();
    let top = rig.commit(&["a"]);
    let with = |entries: &[Vec<u8>]| pack(&[&top[..], entries].concat());
    let good = with(&[blob("a")]);
    let on_a = |delta: &[u8]| with(&[blob("a"), entry(6, &[blob("a").len() as u8], delta)]);
    let flipped = |at: usize| {
        let mut pack = good.clone();
        pack[at] ^= 1;
        pack
    };
    for (pack, code, message) in [
        (with(&[blob("b")]), 5, "nothing that the server sent hashes to"),
        (pack(&top[..1]), 5, "nothing that the server sent hashes to"),
        (pack(&[]), 5, "nothing that the server sent hashes to"),
        (with(&[rig.ref_delta("absent", "x")]), 5, "nothing that the server sent hashes to"),
        (flipped(good.len() - 1), 5, "does not match its checksum"),
        (flipped(0), 1, "does not start like a pack"),
        (flipped(40), 1, "does not decompress"),
        (good[..good.len() - 1].to_vec(), 1, "cut short"),
        (good[..50].to_vec(), 1, "cut short"),
        (with(&[entry(5, &[], b"a")]), 1, "the pack is corrupt"),
        (with(&[vec![0xff; 30]]), 1, "the pack is corrupt"),
        (with(&[entry(6, &[0xff; 30], b"a")]), 1, "the pack is corrupt"),
        (with(&[[head(3, 2), zlib(b"a")].concat()]), 1, "not of the size that it claims"),
        (with(&[[head(3, 0), zlib(b"a")].concat()]), 1, "not of the size that it claims"),
        (with(&[[head(3, 1 << 50), zlib(b"a")].concat()]), 4, "limits.bytes"),
        (with(&[[head(2, 3 << 30), zlib(b"a")].concat()]), 4, "limits.memory"),
        (with(&[entry(6, &[3], &delta("a", "b"))]), 1, "points between objects"),
        (on_a(&[2, 1, 1, b'x']), 1, "does not fit its base"),
        (on_a(&[1, 9, 0x90, 9]), 1, "does not fit its base"),
        (on_a(&[1, 9, 0x90, 1]), 1, "does not fit its base"),
        (on_a(&[1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1]), 4, "limits.bytes"),
    ] {
        rig.serve(Some(pack));
        rig.world.get(&source(&rig.server, "main"), "out").failure(code).stderr_has(message);
        assert!(!rig.world.path("out").exists());
    }
    rig.world
        .get_with(&source(&rig.server, &rig.repo.rev_parse("HEAD")), "out", &["--offline"])
        .failure(3);
    rig.serve(None);
    rig.assert_gets_head();
}

#[test]
fn a_lying_pack_is_caught_on_a_later_fetch_too() {
    let rig = Rig::new();
    rig.commit(&["a"]);
    rig.assert_gets_head();
    let mut entries = rig.commit(&["b"]);
    entries.extend([blob("a"), blob("not b")]);
    rig.serve(Some(pack(&entries)));
    rig.world.get(&source(&rig.server, "main"), "out").failure(5);
    rig.serve(None);
    rig.assert_gets_head();
}
