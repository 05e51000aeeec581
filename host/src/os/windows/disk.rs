//! The volume that a directory is on: its free space, and what has reached it.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::SystemInformation::GetTickCount64;

use super::file::{is_in_use, stat, while_writable};
use crate::os::{Dir, FileKind};

impl Dir {
    /// How many bytes may still be written to its filesystem.
    pub(crate) fn free_space(&self) -> Option<u64> {
        let path = Vec::from_iter(self.path().ok()?.as_os_str().encode_wide().chain([0]));
        let mut free = 0;
        // SAFETY: the path ends in NUL, and the two totals may be null.
        let is_done =
            unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free, null_mut(), null_mut()) };
        (is_done != 0).then_some(free)
    }

    /// Writes all that is beneath it to disk. Only an administrator can flush a volume, so each file
    /// that has changed since the machine started is flushed by itself. One that is in use, such
    /// as a running program, is from an earlier command and cannot be opened for this.
    pub(crate) fn sync_beneath(&self) -> io::Result<()> {
        let booted = booted();
        walkdir::WalkDir::new(self.path()?).into_iter().flatten().try_for_each(|entry| {
            match stat(entry.path()) {
                Ok(found) if found.kind == FileKind::File && found.changed >= booted => {
                    let flush = |it| File::options().write(true).open(it)?.sync_all();
                    while_writable(entry.path(), flush).or_else(|cause| {
                        let is_gone = cause.kind() == io::ErrorKind::NotFound;
                        if is_gone || is_in_use(&cause) { Ok(()) } else { Err(cause) }
                    })
                }
                _ => Ok(()),
            }
        })
    }

    /// A name for this boot and this volume. The time of the boot wavers with the clock, and a new
    /// name costs a check and a flush that were not needed.
    pub(crate) fn mount(&self) -> Option<String> {
        let booted = booted().duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() / 10;
        let machine = std::env::var("COMPUTERNAME").unwrap_or_default();
        Some(format!("{machine} {booted} {}", self.own_stat().ok()?.id.device))
    }
}

fn booted() -> SystemTime {
    // SAFETY: it takes nothing, and cannot fail.
    SystemTime::now() - Duration::from_millis(unsafe { GetTickCount64() })
}
