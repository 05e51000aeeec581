//! Paths as trees spell them, and the names that Windows cannot have.

use std::path::{MAIN_SEPARATOR, Path};

const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];

/// A path as a tree spells it, with `/` between names.
pub(crate) fn bytes_of(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.map(|&byte| if char::from(byte) == MAIN_SEPARATOR { b'/' } else { byte }).collect()
}

/// A path as files that other systems read spell it, with `/` between names.
pub(crate) fn text_of(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Why this system cannot give a file that name.
pub(crate) fn objection(name: &[u8]) -> Option<&'static str> {
    if cfg!(windows) { objection_of_windows(name) } else { None }
}

fn objection_of_windows(name: &[u8]) -> Option<&'static str> {
    let Ok(name) = str::from_utf8(name) else { return Some("is not UTF-8") };
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    let is_port = port.is_some_and(|it| it.chars().count() == 1 && "123456789¹²³".contains(it));
    if name.contains(|it| it < ' ' || r#"<>:"\|?*"#.contains(it)) {
        Some(r#"has a control character or one of <>:"\|?*"#)
    } else if name.ends_with(['.', ' ']) {
        Some("ends in a dot or a space")
    } else {
        (is_port || DEVICES.contains(&&*stem)).then_some("is that of a device")
    }
}

#[cfg(test)]
mod tests {
    use super::objection_of_windows;

    #[test]
    fn windows_refuses_devices_and_what_it_would_read_as_another_name() {
        let refused =
            ["aux.tf", "NUL", "con .txt", "Com1", "lpt²", "a:b", r"a\b", "a.", "a ", "a\n"];
        for name in refused.map(str::as_bytes).into_iter().chain([&b"\xff"[..]]) {
            assert!(objection_of_windows(name).is_some(), "{}", name.escape_ascii());
        }
        for name in ["auxiliary.tf", "com", "com12", "x.nul", ".con", " a", "é", "a~1"] {
            assert_eq!(objection_of_windows(name.as_bytes()), None, "{name}");
        }
    }
}
