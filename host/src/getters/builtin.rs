//! The getters that are part of the binary.

use std::sync::OnceLock;

use crate::digest::Digest;
use crate::sandbox::{Aligned, Embedded};

/// Listed here so that choosing a getter need not load them all.
pub(super) struct Builtin {
    pub(super) name: &'static str,
    pub(super) schemes: &'static [&'static str],
    /// Whether its manifest asks for `git` credentials, which bring git's URL rewrites with them.
    pub(super) git: bool,
    /// Raised when the getter would give another tree for the same key, which retires its old keys.
    pub(super) format: u32,
    pub(super) wasm: &'static [u8],
    pub(super) code: Embedded,
    digest: OnceLock<Digest>,
}

impl Builtin {
    pub(super) fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(self.wasm))
    }
}

macro_rules! builtin {
    ($name:literal, $schemes:expr, git: $git:literal, format: $format:literal) => {
        Builtin {
            name: $name,
            schemes: &$schemes,
            git: $git,
            format: $format,
            wasm: include_bytes!(concat!("../../builtin/", $name, ".wasm")),
            digest: OnceLock::new(),
            code: {
                static CODE: &Aligned<[u8]> =
                    &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".cwasm")));
                // SAFETY: the build script writes this file, and each name stands once.
                #[allow(unsafe_code)]
                unsafe {
                    Embedded::new(CODE)
                }
            },
        }
    };
}

pub(super) static BUILTIN: [Builtin; 7] = [
    builtin!("file", ["file"], git: false, format: 1),
    builtin!("gcs", [], git: false, format: 1),
    builtin!("git", ["git", "ssh"], git: true, format: 1),
    builtin!("http", ["http", "https"], git: false, format: 1),
    builtin!("oci", ["oci"], git: false, format: 1),
    builtin!("s3", [], git: false, format: 1),
    builtin!("tfr", ["tfr"], git: false, format: 1),
];

#[cfg(test)]
mod tests {
    use super::BUILTIN;
    use crate::policy::{BUILTIN_GETTERS, Policy};
    use crate::sandbox::Component;

    #[tokio::test]
    async fn the_list_agrees_with_what_each_getter_says() {
        assert_eq!(BUILTIN.each_ref().map(|builtin| builtin.name), BUILTIN_GETTERS);
        for builtin in &BUILTIN {
            let component = Component::load(
                builtin.wasm,
                Some(&builtin.code),
                Policy::default().limits(),
                &Default::default(),
            )
            .unwrap();
            let manifest = component.describe().await.unwrap();
            assert_eq!(manifest.name, builtin.name);
            assert_eq!(manifest.schemes, builtin.schemes);
            assert_eq!(manifest.credentials.contains(&"git".into()), builtin.git);
            assert_eq!(manifest.credentials.contains(&"aws".into()), builtin.name == "s3");
        }
    }
}
