//! Zip archives written field by field, to stand in for the tools of other systems.

use cas_testkit::tar::gzip;

const DOS: u8 = 0;
const UNIX: u8 = 3;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub name: &'a [u8],
    pub content: &'a [u8],
    pub system: u8,
    pub attributes: u32,
    pub flags: u16,
}

impl<'a> Member<'a> {
    pub fn unix(name: &'a str, mode: u32, content: &'a [u8]) -> Self {
        Self { name: name.as_bytes(), content, system: UNIX, attributes: mode << 16, flags: 0 }
    }

    pub fn windows(name: &'a [u8], content: &'a [u8]) -> Self {
        Self { name, content, system: DOS, attributes: 0x20, flags: 0 }
    }
}

/// The layout is that of PKWARE's APPNOTE, section 4.3.
pub fn pack(members: &[Member<'_>]) -> Vec<u8> {
    let short = |value: usize| u16::try_from(value).unwrap().to_le_bytes();
    let long = |value: usize| u32::try_from(value).unwrap().to_le_bytes();
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for member in members {
        // A gzip file is a 10-byte header, a deflate stream, a CRC-32 and a length.
        let gzipped = gzip(member.content);
        let (deflated, trailer) = gzipped[10..].split_at(gzipped.len() - 18);
        let (version, deflate, time, date, no_extra) = ([20, 0], [8, 0], [0, 0], [33, 0], [0, 0]);
        let common = [
            &[version, member.flags.to_le_bytes(), deflate, time, date].concat(),
            &trailer[..4],
            &long(deflated.len()),
            &trailer[4..],
            &short(member.name.len()),
            &no_extra,
        ]
        .concat();
        let (made_by, attributes) = ([20, member.system], member.attributes.to_le_bytes());
        let offset = long(archive.len());
        let listed: [&[u8]; 7] =
            [b"PK\x01\x02", &made_by, &common, &[0; 6], &attributes, &offset, member.name];
        directory.extend(listed.concat());
        archive.extend([b"PK\x03\x04", &common[..], member.name, deflated].concat());
    }
    let (count, size, offset) = (short(members.len()), long(directory.len()), long(archive.len()));
    [&archive[..], &directory, b"PK\x05\x06", &[0; 4], &count, &count, &size, &offset, &[0; 2]]
        .concat()
}

/// Much as Finder's "Compress" writes: UTF-8 names with no flag to say so, and resource forks.
pub fn finder() -> Vec<u8> {
    pack(&[
        Member::unix("app/", 0o40755, b""),
        Member::unix("app/café.txt", 0o100644, b"coffee\n"),
        Member::unix("app/run", 0o104755, b"#!/bin/sh\n"),
        Member::unix("app/current", 0o120755, b"run"),
        Member::unix("app/hollow/", 0o40755, b""),
        Member::unix("__MACOSX/app/._run", 0o100644, b"fork"),
    ])
}

/// As PowerShell 5 writes: backslashes, and no modes.
pub fn windows() -> Vec<u8> {
    pack(&[Member::windows(b"app\\bin\\run.exe", b"MZ"), Member::windows(b"app\\hollow\\", b"")])
}
