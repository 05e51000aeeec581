//! What is particular to macOS.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rustix::fs::CloneFlags;

use super::{Dir, Mode};

/// `SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT`: empty the drive's own cache too, and wait for that.
const FULLY: c_int = 0x01 | 0x02;

unsafe extern "C" {
    fn fsync_volume_np(descriptor: c_int, flags: c_int) -> c_int;
}

impl Dir {
    /// Makes a file that shares the storage of `from`. If that is refused the file is empty, and the
    /// second result says why.
    pub(crate) fn create_clone(
        &self,
        name: &[u8],
        mode: Mode,
        from: &File,
    ) -> io::Result<(File, io::Result<()>)> {
        if let Err(cause) = rustix::fs::fclonefileat(from, &self.0, name, CloneFlags::NOOWNERCOPY) {
            return Ok((self.create(name, mode)?, Err(cause.into())));
        }
        // A clone takes its original's mode. This directory is new, and so shows the umask.
        let file = self.read(name)?;
        super::set_mode(&file, Mode(mode.0 & self.own_stat()?.mode.0))?;
        Ok((file, Ok(())))
    }

    /// Writes all of its filesystem to disk. A plain `sync` would only start that.
    pub(crate) fn sync_beneath(&self) -> io::Result<()> {
        // SAFETY: the descriptor is open.
        match unsafe { fsync_volume_np(self.0.as_raw_fd(), FULLY) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// A name for this boot and this filesystem.
    pub(crate) fn mount(&self) -> Option<String> {
        let mut boot = [0_u8; 64];
        let (name, mut length) = (c"kern.bootsessionuuid", boot.len());
        // SAFETY: `length` is that of the buffer, and nothing is set.
        let status = unsafe {
            let buffer = boot.as_mut_ptr().cast();
            libc::sysctlbyname(name.as_ptr(), buffer, &mut length, std::ptr::null_mut(), 0)
        };
        let device = self.own_stat().ok()?.id.device;
        (status == 0).then(|| format!("{} {device}", boot[..length].escape_ascii()))
    }
}
