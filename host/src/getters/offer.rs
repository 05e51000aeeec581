//! A getter that the user has yet to agree to.

use std::fmt;

use serde::Serialize;

use super::{Getter, GetterInfo};

/// A getter that has been read and checked, and has been granted nothing.
#[derive(Serialize)]
pub struct GetterOffer {
    /// Who it is, and all that it asks for.
    #[serde(flatten)]
    pub getter: GetterInfo,
    /// The other version that was granted its requests before, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<GetterInfo>,
    #[serde(skip)]
    pub(super) loaded: Getter,
    #[serde(skip)]
    pub(super) wasm: Vec<u8>,
}

impl fmt::Debug for GetterOffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GetterOffer").field("getter", &self.getter).finish_non_exhaustive()
    }
}
