//! Looking after a store: measuring it, finding damage, and freeing space.

mod gc;
mod info;
mod inventory;
mod verify;

pub(crate) use self::gc::gc;
pub use self::gc::{GcOptions, GcReport};
pub(crate) use self::info::measure;
pub use self::info::{SourceSize, StoreInfo};
pub(crate) use self::verify::verify;
pub use self::verify::{Damage, DamageKind, TouchedTarget, VerifyReport};
