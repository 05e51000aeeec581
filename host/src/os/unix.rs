//! What is particular to Unix.

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process_group};
use tokio::process::Command;

use super::{Dir, FileId, FileKind, Mode, Stat};

#[rustfmt::skip]
pub(crate) use std::fs::{canonicalize as real_path, remove_dir_all as remove_all, remove_file, rename};

pub(super) type Lockable = File;

/// `stat` and `link` are the two calls that a cache hit makes for each file. They are made directly,
/// which takes a fifth less time than through cap-std.
impl Dir {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    /// `None` if nothing has that name.
    pub(crate) fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        match rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            found => Ok(Some(found?.into())),
        }
    }

    pub(crate) fn link(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        match rustix::fs::linkat(&self.0, name, &to.0, new_name, AtFlags::empty()) {
            // On macOS this is not the number that Rust knows as `Unsupported`.
            Err(Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
            linked => Ok(linked?),
        }
    }

    pub(crate) fn own_stat(&self) -> io::Result<Stat> {
        Ok(rustix::fs::fstat(&self.0)?.into())
    }

    pub(crate) fn rename(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        self.0.rename(path_of(name), &to.0, path_of(new_name))
    }

    pub(crate) fn remove_empty_dir(&self, name: &[u8]) -> io::Result<()> {
        self.0.remove_dir(path_of(name))
    }

    pub(crate) fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        self.0.remove_file(path_of(name))
    }

    pub(super) fn make_symlink(
        &self,
        name: &[u8],
        target: &[u8],
        _: impl FnOnce() -> FileKind,
    ) -> io::Result<()> {
        self.0.symlink_contents(path_of(target), path_of(name))
    }

    /// A handle through which its mode and date can be set.
    pub(super) fn open_to_seal(&self, name: &[u8]) -> io::Result<File> {
        self.read(name)
    }

    pub(super) fn lockable(&self) -> io::Result<Lockable> {
        self.as_file()
    }

    pub(super) fn open_to_sync(&self) -> io::Result<File> {
        self.as_file()
    }

    /// The handle itself may be good only for finding names.
    pub(super) fn as_file(&self) -> io::Result<File> {
        Ok(self.0.open(".")?.into_std())
    }

    /// How many bytes may still be written to its filesystem, if that has a size.
    pub(crate) fn free_space(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.0).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail * disk.f_frsize)
    }
}

impl Mode {
    pub(super) fn apply_to(self, options: &mut OpenOptions) {
        options.mode(self.0);
    }
}

impl From<rustix::fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the fields' widths differ between systems")]
    fn from(found: rustix::fs::Stat) -> Self {
        let time = |seconds: i64, nanos: u32| {
            let since_1970 = Duration::new(seconds.max(0) as u64, nanos);
            SystemTime::UNIX_EPOCH.checked_add(since_1970).unwrap_or(SystemTime::UNIX_EPOCH)
        };
        Self {
            kind: match FileType::from_raw_mode(found.st_mode) {
                FileType::RegularFile => FileKind::File,
                FileType::Directory => FileKind::Directory,
                FileType::Symlink => FileKind::Symlink,
                _ => FileKind::Other,
            },
            id: FileId { device: found.st_dev as u64, inode: found.st_ino as u64 },
            size: found.st_size as u64,
            mode: Mode(found.st_mode as u32 & 0o7777),
            links: found.st_nlink as u64,
            modified: time(found.st_mtime as i64, found.st_mtime_nsec as u32),
            changed: time(found.st_ctime as i64, found.st_ctime_nsec as u32),
        }
    }
}

/// What is at `path`, following no link at its end.
pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    Ok(rustix::fs::lstat(path)?.into())
}

/// A path from a tree, as the system takes it.
pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

pub(crate) fn set_mode(file: &File, mode: Mode) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode.0))
}

/// Writes a file to disk. On macOS that also empties the drive's cache, which a network share refuses.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|cause| match Errno::from_io_error(&cause) {
        Some(Errno::NOTSUP) => Ok(rustix::fs::fsync(file)?),
        _ => Err(cause),
    })
}

/// Dates something now, which unlike any other date takes only the right to write to it.
pub(crate) fn touch(path: &Path) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn user() -> Option<u32> {
    Some(rustix::process::geteuid().as_raw())
}

/// The user's name in `/etc/passwd`. `USER` would be the user's own word for it.
pub(crate) fn user_name() -> Option<String> {
    let (accounts, id) = (std::fs::read("/etc/passwd").ok()?, user()?.to_string());
    let accounts = String::from_utf8_lossy(&accounts);
    let own = accounts.lines().find(|account| account.split(':').nth(2) == Some(&id))?;
    own.split(':').next().map(str::to_owned)
}

/// Makes a directory if need be, and says whether it is this user's alone.
pub(crate) fn make_private_dir(path: &Path) -> bool {
    let _ = DirBuilder::new().mode(0o700).create(path);
    path.symlink_metadata().is_ok_and(|found| {
        found.is_dir() && Some(found.uid()) == user() && found.mode() & 0o077 == 0
    })
}

/// What `ulimit -v` allows, in bytes.
pub(crate) fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// Where an administrator puts the machine's policy and configuration.
pub(crate) fn system_directory() -> PathBuf {
    "/etc/cas".into()
}

/// What to give `Command` for a helper that is on `PATH`.
pub(crate) fn program(name: &str) -> OsString {
    name.into()
}

/// The shell in which git runs the user's commands.
pub(crate) fn shell() -> PathBuf {
    "/bin/sh".into()
}

/// A group of its own lets a wrapper script be killed with all that it started, but only the
/// terminal's foreground group can prompt. Says whether the program will lead one.
pub(crate) fn give_own_group(command: &mut Command) -> bool {
    File::open("/dev/tty").is_err().then(|| command.process_group(0)).is_some()
}

pub(crate) fn kill_group(leader: u32) {
    if let Some(leader) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
}
