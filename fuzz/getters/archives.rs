//! Archives: every path is safe, and the entries do not depend on how the bytes arrive.

use std::io::{self, Cursor, Read, Seek, Write};
use std::{fs, path};

use cas_fuzz::{Target, assert_safe};
use cas_fuzz_archive::{Compression, Format, Limits, unpack};
use cas_getter::sink::{Entry, Tree};
use cas_getter::{Result, memory};
use cas_testkit::tar;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub const TARGET: Target = Target { name: "archive", seeds, check };

/// The first byte of an input chooses one.
const FORMATS: [Format; 6] = [
    Format::Tar(None),
    Format::Zip,
    Format::Tar(Some(Compression::Gzip)),
    Format::Tar(Some(Compression::Bzip2)),
    Format::Tar(Some(Compression::Xz)),
    Format::Tar(Some(Compression::Zstd)),
];

fn seeds() -> Vec<Vec<u8>> {
    let directory = tempfile::tempdir().unwrap();
    let at = |name: &str| -> path::PathBuf { directory.path().join(name) };
    cas_testkit::write_executable(at("run"), "echo");
    cas_testkit::symlink(at(&"n".repeat(101)), "t".repeat(101));
    fs::hard_link(at("run"), at("same")).unwrap();
    let mut holes = fs::File::create(at("holes")).unwrap();
    holes.seek(io::SeekFrom::Start(1 << 16)).and_then(|_| holes.write_all(b"end")).unwrap();

    let tars = [
        (0, "--format=gnu"),
        (0, "--format=pax"),
        (2, "--gzip"),
        (3, "--bzip2"),
        (4, "--xz"),
        (5, "--zstd"),
    ];
    let tars = tars.map(|(format, option)| {
        (format, tar::pack(&directory, &["--sparse", "--blocking-factor=1", option]))
    });
    let zips = [CompressionMethod::Stored, CompressionMethod::DEFLATE].map(|how| (1, zip(how)));
    tars.into_iter().chain(zips).map(|(format, bytes)| [vec![format], bytes].concat()).collect()
}

fn zip(method: CompressionMethod) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(method);
    writer.add_directory("dir", options).unwrap();
    writer.add_symlink("link", "dir/run", options).unwrap();
    for name in ["dir/run", ".git/config"] {
        writer
            .start_file(name, options.unix_permissions(0o755).large_file(name.len() > 7))
            .unwrap();
        writer.write_all(b"echo echo echo").unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn check(input: &[u8]) -> bool {
    let Some((&choice, bytes)) = input.split_first() else { return false };
    let (format, mut bytes) = (FORMATS[usize::from(choice) % FORMATS.len()], bytes.to_vec());
    if format == Format::Tar(None) {
        mend_headers(&mut bytes);
    }
    let Ok(whole) = entries(format, &bytes[..]) else { return false };
    whole.iter().for_each(|entry| assert_safe(&entry.path));
    assert_eq!(entries(format, Trickle(&bytes)), Ok(whole));
    true
}

fn entries(format: Format, input: impl Read) -> Result<Vec<Entry>> {
    let mut tree = Tree::new();
    let limits = Limits::of(&crate::source("https://example.com/archive"));
    let unpacked = unpack(format, input, limits, &mut tree).and_then(|()| tree.finish());
    let entries = memory::take();
    unpacked.map(|()| entries)
}

/// Gives each block that looks like a tar header the right checksum.
fn mend_headers(tar: &mut [u8]) {
    for block in
        tar.as_chunks_mut::<512>().0.iter_mut().filter(|it| it[257..].starts_with(b"ustar"))
    {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().map(|&byte| u32::from(byte)).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

/// Gives a few bytes at a time, as a network may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Read::take(&mut self.0, 61).read(buffer)
    }
}
