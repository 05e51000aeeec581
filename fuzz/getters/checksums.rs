//! Checksum files: the answer is in the file and reads back as itself, and no later line overrides
//! one that has the file's whole path.

use cas_fuzz::Target;
use cas_fuzz_archive::{Checksum, Download};
use cas_getter::http;

pub const TARGET: Target = Target { name: "checksums", seeds, check };

const ADDRESS: &str = "https://example.com/v1/a.zip?checksum=file:https://example.com/SUMS";

fn seeds() -> Vec<Vec<u8>> {
    let [md5, sha1, sha256, sha512] = [16, 20, 32, 64].map(|length| "aB".repeat(length));
    let files = [
        format!("{md5}\n"),
        format!("\u{feff}{sha1} *./a.zip\r\n{sha1}  -\r\n"),
        format!("# sums\n{sha256}  b.zip\n{sha256}\tv1/a.zip\n"),
        format!("SHA512 (a.zip) = {sha512}\nMD5(b (1).zip)= {md5}\n"),
    ];
    files.map(String::into_bytes).into()
}

fn check(input: &[u8]) -> bool {
    let exact = "0".repeat(32);
    let led = [format!("{exact}  v1/a.zip\n").as_bytes(), input].concat();
    assert_eq!(look_up(&led), Some(format!("md5:{exact}")));

    let Some(found) = look_up(input) else { return false };
    assert_eq!(Checksum::parse(&found).map(|sum| sum.to_string()).as_ref(), Some(&found));
    let (_, hex) = found.split_once(':').unwrap();
    assert!(String::from_utf8_lossy(input).to_ascii_lowercase().contains(hex), "{found}");
    true
}

fn look_up(file: &[u8]) -> Option<String> {
    http::serve(file);
    let download = Download::parse(&crate::source(ADDRESS)).unwrap();
    Some(download.listed().ok()??.id)
}
