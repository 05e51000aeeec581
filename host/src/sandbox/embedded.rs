//! Running a built-in getter's native code where it lies in the binary. Copying its megabytes out
//! first would take as long as the rest of a cache hit.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use wasmtime::component::Component;
use wasmtime::{CustomCodeMemory, Engine};

/// Elsewhere, making memory executable takes more than `mprotect`, and the code is copied.
const IN_PLACE: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

/// Bytes that start on a page.
#[repr(C, align(4096))]
pub(crate) struct Aligned<Bytes: ?Sized>(pub(crate) Bytes);

/// The build script's output for one getter.
pub(crate) struct Embedded {
    code: &'static Aligned<[u8]>,
    /// wasmtime allows one component at an address.
    component: OnceLock<Option<Component>>,
}

impl Embedded {
    /// # Safety
    ///
    /// `code` must be empty or come from wasmtime, and belong to no other `Embedded`.
    pub(crate) const unsafe fn new(code: &'static Aligned<[u8]>) -> Self {
        Self { code, component: OnceLock::new() }
    }

    /// `None` if this CPU cannot run the code.
    pub(super) fn component(&self, engine: &Engine) -> Option<Component> {
        // SAFETY: the bytes are wasmtime's own output, never change, and are loaded once.
        let load = || unsafe {
            match IN_PLACE {
                true => Component::deserialize_raw(engine, NonNull::from(&self.code.0)),
                false => Component::deserialize(engine, &self.code.0),
            }
        };
        self.component
            .get_or_init(|| load().inspect_err(|error| tracing::debug!(%error)).ok())
            .clone()
    }
}

/// wasmtime makes only its own mappings executable, unless it is given this.
pub(super) fn code_memory() -> Option<Arc<dyn CustomCodeMemory>> {
    cfg_select! {
        unix => IN_PLACE.then(|| Arc::new(Mprotect) as _),
        _ => None,
    }
}

#[cfg(unix)]
struct Mprotect;

#[cfg(unix)]
impl CustomCodeMemory for Mprotect {
    fn required_alignment(&self) -> usize {
        align_of::<Aligned<()>>()
    }

    fn publish_executable(&self, code: *const u8, length: usize) -> wasmtime::Result<()> {
        use rustix::mm::{MprotectFlags, mprotect};
        // SAFETY: wasmtime passes whole pages of code, which nothing writes to any more.
        Ok(unsafe {
            mprotect(code.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC)
        }?)
    }

    /// Embedded code is never unloaded, and any other is unmapped next.
    fn unpublish_executable(&self, _: *const u8, _: usize) -> wasmtime::Result<()> {
        Ok(())
    }
}
