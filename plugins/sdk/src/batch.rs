//! Serving many sources of one remote at once.

use crate::{Answer, Getter, Result};

#[doc(hidden)]
#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["wit", "wit/extras"],
        world: "cas:extras/batch-plugin",
        with: { "cas:getter/types@0.1.0": crate::bindings::cas::getter::types },
        pub_export_macro: true,
        export_macro_name: "export_batch_bindings",
    });
}

use bindings::exports::cas::extras::batch::Guest;
pub use bindings::exports::cas::extras::batch::{Order, Question};

/// A getter that saves requests when many sources share a remote. Name the type in
/// [`export_batch!`](crate::export_batch).
pub trait Batch: Getter {
    /// What [`Getter::probe`] would answer to each question, or `None` to be asked that one alone.
    fn probe_many(questions: &[Question]) -> Result<Vec<Option<Answer>>>;

    /// Fills the state directory, so that the fetches that follow need no request.
    fn prefetch(orders: &[Order]) -> Result<()>;
}

/// Exports a type's [`Batch`], beside [`export!`](crate::export).
#[macro_export]
macro_rules! export_batch {
    ($getter:ident) => {
        #[cfg(target_arch = "wasm32")]
        $crate::batch::bindings::export_batch_bindings!($getter with_types_in $crate::batch::bindings);
    };
}

impl<G: Batch> Guest for G {
    fn probe_many(questions: Vec<Question>) -> Result<Vec<Option<Answer>>> {
        <G as Batch>::probe_many(&questions)
    }

    fn prefetch(orders: Vec<Order>) -> Result<()> {
        <G as Batch>::prefetch(&orders)
    }
}
