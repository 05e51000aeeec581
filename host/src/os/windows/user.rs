//! The user and the machine's folders, as the system knows them. Variables would be the user's own
//! word for both.

use std::path::{Path, PathBuf};

use known_folders::{KnownFolder, get_known_folder_path};
use windows_sys::Win32::System::WindowsProgramming::GetUserNameW;

/// Users have no number here.
pub(crate) fn user() -> Option<u32> {
    None
}

#[allow(unsafe_code)]
pub(crate) fn user_name() -> Option<String> {
    let mut name = [0; 257];
    let mut length = name.len() as u32;
    // SAFETY: `length` is that of the buffer.
    let is_done = unsafe { GetUserNameW(name.as_mut_ptr(), &mut length) } != 0;
    is_done.then(|| String::from_utf16_lossy(&name[..length as usize - 1]))
}

/// Where an administrator puts the machine's policy and configuration.
pub(crate) fn system_directory() -> PathBuf {
    get_known_folder_path(KnownFolder::ProgramData).unwrap_or(r"C:\ProgramData".into()).join("cas")
}

/// Makes a directory if need be, and says whether it is this user's alone. One in the user's local
/// application data is, by the rights that it inherits.
pub(crate) fn make_private_dir(path: &Path) -> bool {
    let _ = std::fs::create_dir(path);
    let real = super::real_path(path).ok().zip(own_directory());
    real.is_some_and(|(path, own)| super::real_path(&own).is_ok_and(|own| path.starts_with(own)))
}

pub(super) fn own_directory() -> Option<PathBuf> {
    get_known_folder_path(KnownFolder::LocalAppData)
}
