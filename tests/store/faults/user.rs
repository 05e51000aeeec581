//! Files that the user keeps in targets, and that no fault may cost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cas_testkit::{Node, Snapshot, noise};
use fastrand::Rng;

use crate::power::save;

/// At the root, in a tool's directory, in a directory of the source, and in one that comes and goes.
const PATHS: [&str; 4] = ["notes", ".terraform/state", "d1/mine", "only-2/mine"];

/// The content of each file, by its absolute path.
#[derive(Default)]
pub struct UserFiles(BTreeMap<PathBuf, Vec<u8>>);

impl UserFiles {
    /// Writes one in `target`. Some look like what a power cut leaves: empty, or all zeros.
    pub fn add(&mut self, target: &Path, rng: &mut Rng) {
        let content = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![0; 300],
            _ => noise(rng.u64(..), 300),
        };
        let path = target.join(PATHS[rng.usize(..PATHS.len())]);
        save(&path, &content);
        self.0.insert(path, content);
    }

    /// What `target` should hold, given the files of its source.
    pub fn beside(&self, source: &Snapshot, target: &Path) -> Snapshot {
        let own = self.0.iter().filter_map(|(path, content)| {
            Some((path.strip_prefix(target).ok()?.into(), Node::File(content.clone())))
        });
        Snapshot(source.0.clone().into_iter().chain(own).collect())
    }

    /// Says how many there are.
    pub fn assert_intact(&self) -> u64 {
        for (path, content) in &self.0 {
            assert!(fs::read(path).is_ok_and(|found| found == *content), "{path:?} is lost");
        }
        self.0.len() as u64
    }
}
