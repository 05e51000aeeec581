//! Ways to meet a power cut, for the tests that make one.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::Duration;

use cas_testkit::{Disk, World, write};

use crate::files_in;

/// Writes a file so that it outlives a power cut. That commits the journal, and so the names and
/// dates of other files, but leaves their content pending.
pub fn save(path: &Path, content: &[u8]) {
    write(path, content);
    for synced in path.ancestors().take(2) {
        File::open(synced).unwrap().sync_all().unwrap();
    }
}

/// Cuts the power just after another program has saved a file.
pub fn cut_after_a_save(disk: &Disk) {
    save(&disk.path().join("bystander"), b"saved");
    disk.cut_power();
}

/// [`cut_after_a_save`], this long into a `sync -f`. On ext4 a file that is being written out then
/// has its full size and no content.
pub fn cut_during_a_sync(disk: &Disk, delay: Duration) {
    let root = File::open(disk.path()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| rustix::fs::syncfs(&root));
        thread::sleep(delay);
        cut_after_a_save(disk);
    });
}

/// How many blobs do not hold what their names say.
pub fn torn_blobs(world: &World) -> usize {
    let blobs = world.store().join("blobs");
    let is_torn = |path: &Path| {
        let name = path.strip_prefix(&blobs).unwrap().to_string_lossy().replace('/', "");
        let hash = name.trim_end_matches(".x");
        hash.len() == 64 && *blake3::hash(&fs::read(path).unwrap()).to_hex() != *hash
    };
    files_in(&blobs).iter().filter(|path| is_torn(path)).count()
}
