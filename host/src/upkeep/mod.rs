//! Looking after a store: measuring it, finding damage, and freeing space.

mod gc;
mod info;
mod inventory;
mod verify;

pub use self::gc::{GcOptions, GcReport};
pub use self::info::{SourceSize, StoreInfo};
pub(crate) use self::inventory::named_in;
pub use self::verify::{Damage, DamageKind, TouchedTarget, VerifyReport};
