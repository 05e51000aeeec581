//! One file at a path. All of its names share the read-only attribute, and a program that has it open
//! can keep it from being renamed or removed.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_READ_ATTRIBUTES, FILE_WRITE_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
};
use winx::file::{Flags, ShareMode};

use crate::os::{FileId, FileKind, Mode, Stat};

/// `ERROR_ACCESS_DENIED` and `ERROR_SHARING_VIOLATION`, either of which an open file may cause.
const IN_USE: [i32; 2] = [5, 32];

/// 1970, in the ticks of 100 ns that Windows counts from 1601.
const EPOCH: u64 = 116_444_736_000_000_000;

/// What is at `path`, following no link at its end.
pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    stat_of(&open(path, FILE_READ_ATTRIBUTES)?)
}

pub(super) fn stat_of(file: &File) -> io::Result<Stat> {
    let (found, identity) = (file.metadata()?, winapi_util::file::information(file)?);
    let (kind, mode) = match found.file_type() {
        kind if kind.is_symlink() => (FileKind::Symlink, Mode(0o777)),
        kind if kind.is_dir() => (FileKind::Directory, Mode(0o777)),
        _ if found.permissions().readonly() => (FileKind::File, Mode(0o444)),
        _ => (FileKind::File, Mode(0o666)),
    };
    Ok(Stat {
        kind,
        id: FileId { device: identity.volume_serial_number(), inode: identity.file_index() },
        size: found.len(),
        mode,
        links: identity.number_of_links(),
        modified: time(found.last_write_time()),
        // FAT keeps no such date, and a file's making is then its last change that `cas` cares about.
        changed: time(change_time(file)?.max(found.creation_time())),
    })
}

#[allow(unsafe_code)]
fn change_time(file: &File) -> io::Result<u64> {
    let (mut info, size) = (FILE_BASIC_INFO::default(), size_of::<FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and the buffer has the type and size that the class calls for.
    let is_done = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut info).cast(),
            size,
        )
    };
    if is_done == 0 { Err(io::Error::last_os_error()) } else { Ok(info.ChangeTime as u64) }
}

fn time(ticks: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(ticks.saturating_sub(EPOCH).saturating_mul(100))
}

pub(crate) fn set_mode(file: &File, mode: Mode) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(!mode.is_writable());
    file.set_permissions(permissions)
}

pub(crate) fn touch(path: &Path) -> io::Result<()> {
    open_attributes(path)?.set_modified(SystemTime::now())
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// It replaces a file or link at `to`, as on Unix. On NTFS, a file replaces a file in one step.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_obstacle = |found: Stat| match found.kind {
        FileKind::File => !found.mode.is_writable() || from.is_dir(),
        kind => kind == FileKind::Symlink,
    };
    patiently(|| match fs::rename(from, to) {
        Err(cause) if is_in_use(&cause) && stat(to).is_ok_and(is_obstacle) => {
            if while_writable(to, |to| fs::rename(from, to)).is_ok() {
                return Ok(());
            }
            // A source that cannot move must not cost what is at `to`.
            open(from, windows_sys::Win32::Storage::FileSystem::DELETE)?;
            unlink(to).and_then(|()| fs::rename(from, to))
        }
        renamed => renamed,
    })
}

/// Removes a file or link.
pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    patiently(|| unlink(path))
}

pub(super) fn remove_empty_dir(path: &Path) -> io::Result<()> {
    patiently(|| fs::remove_dir(path))
}

/// Removes a directory with all that is in it, following no link.
pub(crate) fn remove_all(path: &Path) -> io::Result<()> {
    walkdir::WalkDir::new(path).contents_first(true).into_iter().try_for_each(|entry| {
        let entry = entry?;
        match entry.file_type().is_dir() {
            true => remove_empty_dir(entry.path()),
            false => remove_file(entry.path()),
        }
    })
}

fn unlink(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if is_in_use(&cause) => match path.symlink_metadata()? {
            found if found.file_type().is_symlink_dir() => fs::remove_dir(path),
            // Only a recent NTFS can be told to ignore the attribute.
            found if found.permissions().readonly() => while_writable(path, fs::remove_file),
            _ => Err(cause),
        },
        removed => removed,
    }
}

/// Lifts the read-only attribute for one action. The handle puts it back for the file's other names,
/// even if this one is gone by then.
pub(super) fn while_writable<'a>(
    path: &'a Path,
    act: impl FnOnce(&'a Path) -> io::Result<()>,
) -> io::Result<()> {
    let file = open_attributes(path)?;
    let before = file.metadata()?.permissions();
    if !before.readonly() {
        return act(path);
    }
    set_mode(&file, Mode(0o666))?;
    let outcome = act(path);
    let _ = file.set_permissions(before);
    outcome
}

/// Virus scanners and indexers open each new file for a moment. This waits about a second for them.
fn patiently(act: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for doubling in 0..10 {
        match act() {
            Err(cause) if is_in_use(&cause) => {
                std::thread::sleep(Duration::from_millis(1 << doubling))
            }
            outcome => return outcome,
        }
    }
    act().map_err(|cause| match is_in_use(&cause) {
        true => io::Error::new(cause.kind(), format!("{cause}; another program may have it open")),
        false => cause,
    })
}

pub(super) fn is_in_use(cause: &io::Error) -> bool {
    cause.raw_os_error().is_some_and(|code| IN_USE.contains(&code))
}

/// Another handle with the same rights, which does not keep the file from being renamed or removed.
pub(crate) fn reopen_movable(file: &File) -> io::Result<File> {
    let access = winx::file::query_access_information(file.as_handle())?;
    winx::file::reopen_file(file.as_handle(), access, ShareMode::all(), Flags::empty())
}

pub(super) fn open_attributes(path: &Path) -> io::Result<File> {
    open(path, FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES)
}

/// Opens a file, a directory or a link itself.
fn open(path: &Path, access: u32) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(access).custom_flags(flags).open(path)
}

pub(super) fn open_following(path: &Path, access: u32) -> io::Result<File> {
    File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}
