//! Archives cut and altered at random give a clear error or a valid tree.

use std::fs;

use cas_testkit::tar::{gzip, pack};
use cas_testkit::{World, noise, symlink};
use fastrand::Rng;

use crate::site::Site;
use crate::{assert_absent, world, zip};

const SEED: u64 = 0x00ca_5ca5;

/// What damage can do to a format's files without being noticed.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    /// Nothing: a checksum covers all of the content.
    Checksum,
    /// Something, as to the bytes of a file in a plain tar, or a mode in a zip.
    Partial,
}

/// A tree small enough that most damage falls on its structure.
pub fn small_tar(world: &World) -> Vec<u8> {
    world.write("src/text", "line\n".repeat(100));
    world.write_executable(format!("src/{}/run", "long".repeat(30)), noise(1, 200));
    symlink(world.path("src/link"), "text");
    pack(world.path("src"), &["--format=pax", "--pax-option=delete=?time", "--blocking-factor=1"])
}

fn alter(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..bytes.len());
    let run = at..bytes.len().min(at + rng.usize(1..16));
    match rng.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes[run].fill(0xff),
        3 => rng.fill(&mut bytes[run]),
        4 => drop(bytes.drain(run)),
        _ => drop(bytes.splice(at..at, bytes[run].to_vec())),
    }
}

pub fn check(world: &World, format: &str, archive: &[u8], guard: Guard, rounds: usize) {
    let site = Site::new();
    let url = site.put(&format!("/x.{format}"), archive);
    let whole = world.get(&url, &format!("whole/{format}")).json();
    let (mut rng, mut errors) = (Rng::with_seed(SEED), 0);
    for round in 0..rounds {
        let mut altered = archive.to_vec();
        alter(&mut rng, &mut altered);
        site.put(&format!("/x.{format}"), altered);
        let parent = format!("rounds/{format}-{round}");
        fs::create_dir_all(world.path(&parent)).unwrap();
        let dest = format!("{parent}/out");

        let outcome = world.get(&url, &dest);
        let context = format!("{format}, round {round}: {outcome}");
        // A trap in the getter would show as a warning before the second try.
        assert!(!outcome.stderr.contains("warning:"), "{context}");
        if outcome.code == 0 {
            assert!(
                guard == Guard::Partial || outcome.json()["tree"] == whole["tree"],
                "{context}"
            );
            fs::remove_dir_all(world.path(&dest)).unwrap();
        } else {
            errors += 1;
            assert!(matches!(outcome.code, 1 | 4), "{context}");
            assert!(outcome.stderr.contains("error: "), "{context}");
            assert_absent(world, &dest);
        }
        assert_eq!(fs::read_dir(world.path(&parent)).unwrap().count(), 0, "{context}");
    }
    assert!(errors > rounds / 4, "only {errors} of {rounds} altered {format} files failed");
}

#[test]
fn tar() {
    let world = world();
    check(&world, "tar", &small_tar(&world), Guard::Partial, 40);
}

#[test]
fn tar_gz() {
    let world = world();
    check(&world, "tar.gz", &gzip(&small_tar(&world)), Guard::Checksum, 30);
}

#[test]
fn tar_zst() {
    let world = world();
    let mut encoder = zstd::bulk::Compressor::new(3).unwrap();
    encoder.include_checksum(true).unwrap();
    check(&world, "tar.zst", &encoder.compress(&small_tar(&world)).unwrap(), Guard::Checksum, 30);
}

#[test]
fn zip() {
    check(&world(), "zip", &zip::finder(), Guard::Partial, 60);
}
