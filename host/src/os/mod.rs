//! The operating system: directory handles, what is known of a file, and locks.
//!
//! `unix` and `windows` have the same calls. `linux` and `macos` add what only they can do, and `plain`
//! has the way for the others.

mod dir;
#[cfg(target_os = "linux")]
mod linux;
mod lock;
#[cfg(target_os = "macos")]
mod macos;
mod names;
mod plain;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::time::SystemTime;

pub(crate) use self::dir::Dir;
pub(crate) use self::lock::{Access, Lock, Wait};
pub(crate) use self::names::{bytes_of, objection, text_of};
pub(crate) use self::system::{
    address_space_limit, give_own_group, kill_group, make_private_dir, path_of, program, real_path,
    remove_all, remove_file, rename, set_mode, shell, stat, sync, system_directory, touch, user,
    user_name,
};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
#[cfg(windows)]
pub(crate) use self::windows::reopen_movable;

/// Without them, a file on disk passes for either kind.
pub(crate) const HAS_EXEC_BITS: bool = cfg!(unix);

/// What a file is, without its content.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stat {
    pub(crate) kind: FileKind,
    pub(crate) id: FileId,
    pub(crate) size: u64,
    pub(crate) mode: Mode,
    /// How many names it has.
    pub(crate) links: u64,
    pub(crate) modified: SystemTime,
    /// When anything about it last changed. No program can set this.
    pub(crate) changed: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Directory,
    Symlink,
    #[cfg_attr(
        windows,
        expect(dead_code, reason = "its pipes and devices have no place in a folder")
    )]
    Other,
}

/// Equal for all names of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(crate) device: u64,
    pub(crate) inode: u64,
}

/// Who may read, write and run a file, in Unix's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mode(pub(crate) u32);

impl Mode {
    pub(crate) fn read_only(executable: bool) -> Self {
        Self(if executable && HAS_EXEC_BITS { 0o555 } else { 0o444 })
    }

    pub(crate) fn writable(self) -> Self {
        Self(self.0 | 0o222)
    }

    /// This mode, for only those who may read a file of mode `other`.
    pub(crate) fn for_readers_of(self, other: Self) -> Self {
        let readers = other.0 & 0o444;
        Self(self.0 & (readers | readers >> 1 | readers >> 2))
    }

    pub(crate) fn is_executable(self) -> bool {
        self.0 & 0o100 != 0
    }

    /// Whether a file of this mode will do for one that is `executable`, or is not.
    pub(crate) fn runs_as(self, executable: bool) -> bool {
        !HAS_EXEC_BITS || self.is_executable() == executable
    }

    pub(crate) fn is_writable(self) -> bool {
        self.0 & 0o200 != 0
    }

    /// Whether nobody may write to the file, and it has no special bit either.
    pub(crate) fn is_read_only(self) -> bool {
        self.0 & 0o7222 == 0
    }
}
