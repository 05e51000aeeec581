//! What is particular to Windows.

mod disk;
mod file;
mod lock;
mod user;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use tokio::process::Command;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_READONLY, FILE_GENERIC_READ, FILE_GENERIC_WRITE,
};

pub(crate) use self::file::{
    remove_all, remove_file, rename, reopen_movable, set_mode, stat, sync, touch,
};
pub(super) use self::lock::Lockable;
pub(crate) use self::user::{make_private_dir, system_directory, user, user_name};
use super::{Dir, FileKind, Mode, Stat};

/// `ERROR_PRIVILEGE_NOT_HELD`
const NO_PRIVILEGE: i32 = 1314;

impl Dir {
    /// Unlike cap-std's own, this handle lets the directory be renamed or removed.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let handle = file::open_following(path, FILE_GENERIC_READ)?;
        if !handle.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        // cap-std finds names through the handle's path, and misreads one of this form.
        if matches!(prefix_of(&winx::file::get_file_path(&handle)?), Some(Prefix::VerbatimUNC(..)))
        {
            return Err(io::Error::other("it is on a network share; use a local disk"));
        }
        Ok(Self(cap_std::fs::Dir::from_std_file(handle)))
    }

    /// `None` if nothing has that name.
    pub(crate) fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        match stat(&self.path_to(name)?) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    pub(crate) fn own_stat(&self) -> io::Result<Stat> {
        file::stat_of(&self.as_file()?)
    }

    pub(crate) fn link(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        std::fs::hard_link(self.path_to(name)?, to.path_to(new_name)?).map_err(|cause| {
            // `ERROR_INVALID_FUNCTION`, from a filesystem with no hard links.
            if cause.raw_os_error() == Some(1) { io::ErrorKind::Unsupported.into() } else { cause }
        })
    }

    pub(crate) fn rename(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        rename(&self.path_to(name)?, &to.path_to(new_name)?)
    }

    pub(crate) fn remove_empty_dir(&self, name: &[u8]) -> io::Result<()> {
        file::remove_empty_dir(&self.path_to(name)?)
    }

    pub(crate) fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        remove_file(&self.path_to(name)?)
    }

    pub(super) fn make_symlink(
        &self,
        name: &[u8],
        target: &[u8],
        leads_to: impl FnOnce() -> FileKind,
    ) -> io::Result<()> {
        use std::os::windows::fs::{symlink_dir, symlink_file};
        // Nothing but the slashes may change, or the link would not read back as the tree has it.
        let target = path_of(target).to_string_lossy().replace('/', r"\");
        let path = self.path_to(name)?;
        let make = if leads_to() == FileKind::Directory { symlink_dir } else { symlink_file };
        match make(&target, &path) {
            Err(cause) if cause.raw_os_error() != Some(NO_PRIVILEGE) => Err(cause),
            // Wine reports success, and makes nothing.
            Ok(()) if path.is_symlink() => Ok(()),
            _ => Err(io::Error::other(
                "it is a symlink, which this user may not make; turn on Developer Mode, or `exclude` it in cas.toml",
            )),
        }
    }

    /// A handle through which its mode and date can be set.
    pub(super) fn open_to_seal(&self, name: &[u8]) -> io::Result<File> {
        file::open_attributes(&self.path_to(name)?)
    }

    pub(super) fn open_to_sync(&self) -> io::Result<File> {
        file::open_following(&self.path()?, FILE_GENERIC_WRITE)
    }

    pub(super) fn as_file(&self) -> io::Result<File> {
        Ok(self.0.try_clone()?.into_std_file())
    }

    /// It starts with `\\?\`, and so may be of any length.
    fn path(&self) -> io::Result<PathBuf> {
        winx::file::get_file_path(&self.as_file()?)
    }

    fn path_to(&self, name: &[u8]) -> io::Result<PathBuf> {
        let name = path_of(name);
        match name.components().all(|it| matches!(it, Component::Normal(_))) {
            true => Ok(self.path()?.join(name)),
            false => Err(io::ErrorKind::InvalidFilename.into()),
        }
    }
}

impl Mode {
    pub(super) fn apply_to(self, options: &mut OpenOptions) {
        if !self.is_writable() {
            options.attributes(FILE_ATTRIBUTE_READONLY);
        }
    }
}

/// A path from a tree, as the system takes it. What is not UTF-8 becomes a name that no file can have.
pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    str::from_utf8(bytes).unwrap_or("<not UTF-8>").as_ref()
}

/// The absolute path with no links in it. It starts with its drive, as those that users type do.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    let Some(Prefix::VerbatimDisk(drive)) = prefix_of(&real) else { return Ok(real) };
    let mut plain = PathBuf::from(format!("{}:", char::from(drive)));
    plain.extend(real.components().skip(1));
    Ok(plain)
}

fn prefix_of(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

pub(crate) fn address_space_limit() -> Option<u64> {
    None
}

/// Helpers are often `.cmd` files, which `Command` does not look for.
pub(crate) fn program(name: &str) -> OsString {
    which::which_global(name).map_or_else(|_| name.into(), Into::into)
}

/// The shell that comes with Git for Windows, in which git runs the user's commands too.
pub(crate) fn shell() -> PathBuf {
    let git = PathBuf::from(program("git"));
    let mut shells = git.ancestors().skip(2).take(2).map(|prefix| prefix.join(r"bin\sh.exe"));
    shells.find(|shell| shell.is_absolute() && shell.is_file()).unwrap_or_else(|| "sh".into())
}

/// A child shares the console, and so gets its Ctrl-C. There are no groups to kill.
pub(crate) fn give_own_group(_: &mut Command) -> bool {
    false
}

pub(crate) fn kill_group(_: u32) {}
