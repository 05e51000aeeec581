//! What is particular to Unix, and within that to Linux.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps, UTIME_NOW};
use rustix::process::{Resource, getrlimit};

use super::{Dir, FileId, FileKind, Mode, Stat};

/// `stat` and `link` are the two calls that a cache hit makes for each file. They are made directly,
/// which takes a fifth less time than through cap-std.
impl Dir {
    /// `None` if nothing has that name.
    pub(crate) fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        match rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => Ok(None),
            found => Ok(Some(found?.into())),
        }
    }

    pub(crate) fn link(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::linkat(&self.0, name, &to.0, new_name, AtFlags::empty())?)
    }

    pub(crate) fn own_stat(&self) -> io::Result<Stat> {
        Ok(rustix::fs::fstat(&self.0)?.into())
    }

    pub(super) fn make_symlink(&self, name: &[u8], target: &[u8]) -> io::Result<()> {
        self.0.symlink_contents(path_of(target), path_of(name))
    }

    /// How many bytes may still be written to its filesystem, if that has a size.
    pub(crate) fn free_space(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.0).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail * disk.f_frsize)
    }
}

#[cfg(target_os = "linux")]
impl Dir {
    /// Fills a file with no name in the directory `within`, and then links it as `name`. That saves
    /// making and removing a temporary name: a seventh of the time that a small file takes.
    pub(crate) fn write_unnamed(
        &self,
        within: &[u8],
        name: &[u8],
        mode: Mode,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        use rustix::fs::OFlags;
        let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.0, within, flags, mode.0.into())?);
        fill(&mut file)?;
        let link = |from: &str, flags| rustix::fs::linkat(&file, from, &self.0, name, flags);
        // Before Linux 6.10, only root may link a descriptor itself.
        let by_path = || format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        Ok(match link("", AtFlags::EMPTY_PATH) {
            Err(rustix::io::Errno::NOENT) => link(&by_path(), AtFlags::SYMLINK_FOLLOW),
            linked => linked,
        }?)
    }

    /// Enters a directory and lists it, with one descriptor where cap-std takes three.
    pub(crate) fn enter_and_list(&self, name: &[u8]) -> io::Result<(Self, Vec<Vec<u8>>)> {
        use rustix::fs::{OFlags, RawDir};
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let inner = rustix::fs::openat(&self.0, name, flags, rustix::fs::Mode::empty())?;
        let (mut buffer, mut names) = (Vec::with_capacity(8192), Vec::new());
        let mut entries = RawDir::new(&inner, buffer.spare_capacity_mut());
        while let Some(entry) = entries.next() {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(name.to_vec()),
            }
        }
        names.sort_unstable();
        Ok((Self(inner.into()), names))
    }

    /// Writes all of its filesystem to disk, which is far quicker than a call for each file.
    pub(crate) fn sync_filesystem(&self) -> io::Result<()> {
        Ok(rustix::fs::syncfs(self.as_file()?)?)
    }

    /// A name for this boot and this mount of its filesystem. While it lasts, what was written can
    /// be read back, whether or not it has reached the disk.
    pub(crate) fn mount(&self) -> Option<String> {
        use rustix::fs::StatxFlags;
        // `STATX_MNT_ID_UNIQUE`. Before Linux 6.8, the number that comes in its place is reused.
        let unique = StatxFlags::from_bits_retain(0x4000);
        let mount = rustix::fs::statx(&self.0, "", AtFlags::EMPTY_PATH, unique);
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(format!("{boot} {}", mount.map_or(0, |found| found.stx_mnt_id)))
    }
}

#[cfg(not(target_os = "linux"))]
impl Dir {
    pub(crate) fn write_unnamed(
        &self,
        _: &[u8],
        _: &[u8],
        _: Mode,
        _: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn enter_and_list(&self, name: &[u8]) -> io::Result<(Self, Vec<Vec<u8>>)> {
        let inner = self.enter(name)?;
        inner.list().map(|names| (inner, names))
    }

    pub(crate) fn sync_filesystem(&self) -> io::Result<()> {
        rustix::fs::sync();
        Ok(())
    }

    pub(crate) fn mount(&self) -> Option<String> {
        None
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

pub(crate) fn permissions(mode: Mode) -> Permissions {
    Permissions::from_mode(mode.0)
}

/// Dates something now, which unlike any other date takes only the right to write to it.
pub(crate) fn touch(path: &Path) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The user's name in `/etc/passwd`. `USER` would be the user's own word for it.
pub(crate) fn user_name() -> Option<String> {
    let (accounts, id) = (std::fs::read("/etc/passwd").ok()?, user().to_string());
    let accounts = String::from_utf8_lossy(&accounts);
    let own = accounts.lines().find(|account| account.split(':').nth(2) == Some(&id))?;
    own.split(':').next().map(str::to_owned)
}

/// Makes a directory if need be, and says whether it is this user's alone.
pub(crate) fn make_private_dir(path: &Path) -> bool {
    let _ = DirBuilder::new().mode(0o700).create(path);
    path.symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0)
}

/// What `ulimit -v` allows, in bytes.
pub(crate) fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::As).current
}
