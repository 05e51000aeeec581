//! Spending without end, whatever the host answers, and crashing.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::time::Duration;
use std::{process, thread};

use cas_getter::sink::{self, BlobWriter, Content};
use cas_getter::{STATE_DIR, report};

use crate::{Trick, entry, file};

const PIECE: [u8; 4096] = [b'x'; 4096];

pub(crate) fn fetch(trick: &Trick) {
    match trick.name.as_str() {
        "spin" => for_ever(black_box),
        "sleep" => for_ever(|_| thread::sleep(Duration::from_secs(3600))),
        "allocate" => for_ever(|_| black_box(vec![1_u8; 1 << 20]).leak()),
        "recurse" => _ = descend(0),
        "flood-blobs" => for_ever(|count| sink::put(&count.to_le_bytes())),
        "flood-entries" => for_ever(|count| entry(&count.to_string(), Content::Directory)),
        "flood-one-blob" => {
            let writer = BlobWriter::new();
            for_ever(|_| BlobWriter::write(&writer, &PIECE))
        }
        "flood-handles" => for_ever(|_| Box::leak(Box::new(BlobWriter::new()))),
        "flood-state" => {
            let mut file = File::create(format!("{STATE_DIR}/flood")).unwrap();
            for_ever(|_| file.write_all(&PIECE))
        }
        "flood-state-files" => for_ever(|count| fs::write(format!("{STATE_DIR}/{count}"), "")),
        "flood-log" => for_ever(|_| std::io::stderr().write_all(&PIECE)),
        "flood-warnings" => for_ever(|count| report::warn(&count.to_string())),
        "trap" => {
            let unfinished = BlobWriter::new();
            BlobWriter::write(&unfinished, &PIECE).unwrap();
            file("second", PIECE).unwrap();
            process::abort()
        }
        _ => {}
    }
}

pub(crate) fn for_ever<T>(mut step: impl FnMut(u64) -> T) -> ! {
    let mut count = 0;
    loop {
        step(count);
        count += 1;
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) }
}
