//! Windows cannot lock a directory. One byte of a file of the user's stands in for it, chosen by the
//! directory's identity. That byte lies past the end, so the file stays empty.

#![allow(unsafe_code)]

use std::fs::{File, TryLockError};
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use crate::digest::Digest;
use crate::os::{Dir, FileId};

/// `ERROR_LOCK_VIOLATION`
const HELD: i32 = 33;

pub(in crate::os) struct Lockable {
    file: File,
    byte: u64,
}

impl Dir {
    pub(in crate::os) fn lockable(&self) -> io::Result<Lockable> {
        let FileId { device, inode } = self.own_stat()?.id;
        let hash = Digest::of(format!("{device} {inode}").as_bytes()).0;
        let byte = u64::from_le_bytes(*hash.first_chunk().expect("8 of 32")) >> 2;
        let path =
            super::user::own_directory().unwrap_or_else(std::env::temp_dir).join("cas.locks");
        Ok(Lockable {
            file: File::options().create(true).append(true).read(true).open(path)?,
            byte,
        })
    }
}

impl From<File> for Lockable {
    fn from(file: File) -> Self {
        Self { file, byte: 0 }
    }
}

impl Lockable {
    pub(in crate::os) fn try_lock(&self) -> Result<(), TryLockError> {
        self.take(LOCKFILE_EXCLUSIVE_LOCK)
    }

    pub(in crate::os) fn try_lock_shared(&self) -> Result<(), TryLockError> {
        self.take(0)
    }

    pub(in crate::os) fn unlock(&self) -> io::Result<()> {
        // SAFETY: as in `take`.
        check(unsafe { UnlockFileEx(self.file.as_raw_handle(), 0, 1, 0, &mut self.position()) })
    }

    fn take(&self, kind: u32) -> Result<(), TryLockError> {
        let (handle, flags) = (self.file.as_raw_handle(), kind | LOCKFILE_FAIL_IMMEDIATELY);
        // SAFETY: the handle is open and synchronous, so the position is not used after the call.
        check(unsafe { LockFileEx(handle, flags, 0, 1, 0, &mut self.position()) }).map_err(
            |cause| match cause.raw_os_error() {
                Some(HELD) => TryLockError::WouldBlock,
                _ => TryLockError::Error(cause),
            },
        )
    }

    fn position(&self) -> OVERLAPPED {
        let mut position = OVERLAPPED::default();
        position.Anonymous.Anonymous.Offset = self.byte as u32;
        position.Anonymous.Anonymous.OffsetHigh = (self.byte >> 32) as u32;
        position
    }
}

fn check(is_done: i32) -> io::Result<()> {
    if is_done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
