//! A git server's replies: what is read does not depend on how the bytes arrive, and a pack comes
//! out of its side-band packets as it went in.

use std::io::{BufRead, BufReader, Read};

use cas_fuzz::Target;
use cas_getter::Result;
use gix_hash::Kind;

use crate::advertisement::{self, Ref};
use crate::packet::Packets;

pub const TARGET: Target = Target { name: "pkt-line", seeds, check };

fn line(payload: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:04x}", payload.as_ref().len() + 4).as_bytes(), payload.as_ref()].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let (id, long_id) = ("a1".repeat(20), "b2".repeat(32));
    // An empty line stands for a flush.
    let replies: [&[&str]; 6] = [
        &["# service=git-upload-pack\n", "", "version 2\n", "fetch=shallow filter\n", ""],
        &["version 1\n", "ID HEAD\0shallow\n", "ID refs/tags/v\n", "ID refs/tags/v^{}\n", ""],
        &["LONG capabilities^{}\0object-format=sha256\n", "shallow LONG\n", ""],
        &["ID HEAD symref-target:refs/heads/main\n", "ID refs/tags/v peeled:ID\n", ""],
        &["shallow-info\n", "", "packfile\n", "\x02counting", "\x01PACK", "\x01data", ""],
        &["NAK\n", "\x01PACK", ""],
    ];
    let frame = |text: &&str| match *text {
        "" => b"0000".to_vec(),
        text => line(text.replace("LONG", &long_id).replace("ID", &id)),
    };
    let framed = replies.map(|reply| reply.iter().flat_map(frame).collect());
    framed.into_iter().chain([b"0008NAK\nPACKdata".into()]).collect()
}

fn check(input: &[u8]) -> bool {
    let pieces = input.chunks(input.first().map_or(1, |&byte| usize::from(byte) + 1));
    let bands = pieces.flat_map(|piece| [line([b"\x01", piece].concat()), line("\x02progress")]);
    let framed = [bands.flatten().collect(), b"0000".to_vec()].concat();
    if !input.is_empty() {
        assert_eq!(pack(&framed[..]).as_deref(), Ok(input));
    }

    let whole = readings(|| input);
    assert_eq!(whole, readings(|| BufReader::with_capacity(3, input)));
    whole.iter().any(Result::is_ok)
}

/// One reply, read as each of the three kinds.
fn readings<R: BufRead>(open: impl Fn() -> R) -> [Result<Vec<u8>>; 3] {
    let flatten = |refs: Vec<Ref>| {
        let fields =
            refs.iter().map(|it| [&it.name, it.id.as_slice(), it.peeled.as_slice()].concat());
        fields.flatten().collect()
    };
    let first = advertisement::read(&mut Packets::new(open()));
    [
        first.map(|(_, refs)| flatten(refs.unwrap_or_default())),
        advertisement::read_listed(&mut Packets::new(open()), Kind::Sha1).map(flatten),
        pack(open()),
    ]
}

fn pack(mut reply: impl BufRead) -> Result<Vec<u8>> {
    let (framing, mut bytes) = (Packets::new(&mut reply).skip_to_pack()?, Vec::new());
    Packets::new(reply).into_pack(framing).read_to_end(&mut bytes)?;
    Ok(bytes)
}
