//! Fetching one path of a source, without the rest.

use crate::{Answer, Getter, Result, Revision, Source};

#[doc(hidden)]
#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["wit", "wit/extras"],
        world: "cas:extras/sparse-plugin",
        with: { "cas:getter/types@0.1.0": crate::bindings::cas::getter::types },
        pub_export_macro: true,
        export_macro_name: "export_sparse_bindings",
    });
}

use bindings::exports::cas::extras::sparse::Guest;

/// A getter that can fetch a part of a source. Name the type in
/// [`export_sparse!`](crate::export_sparse).
pub trait Sparse: Getter {
    /// As [`Getter::fetch`], for the entries at and beneath `path`.
    fn fetch_part(source: &Source, revision: Option<&Revision>, path: &[u8]) -> Result<Answer>;
}

/// Exports a type's [`Sparse`], beside [`export!`](crate::export).
#[macro_export]
macro_rules! export_sparse {
    ($getter:ident) => {
        #[cfg(target_arch = "wasm32")]
        $crate::sparse::bindings::export_sparse_bindings!($getter with_types_in $crate::sparse::bindings);
    };
}

impl<G: Sparse> Guest for G {
    fn fetch_part(source: Source, revision: Option<Revision>, path: Vec<u8>) -> Result<Answer> {
        <G as Sparse>::fetch_part(&source, revision.as_ref(), &path)
    }
}
