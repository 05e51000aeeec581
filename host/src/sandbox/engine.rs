//! The process's one engine, with the clock and the runtime that its guests share.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::Runtime;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

use super::bindings::GetterPlugin;
use super::instance::State;

/// How long a guest may compute before the host looks at its time and its caller again.
const TICK: Duration = Duration::from_millis(20);

pub(super) static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = super::config::config(cfg!(windows));
    // Code must then check its own bounds, so even a built-in getter is compiled on first use.
    if tight_address_space().is_some() {
        config.memory_reservation(0).memory_reservation_for_growth(32 << 20).memory_guard_size(0);
    }
    Engine::new(config.with_custom_code_memory(super::embedded::code_memory()))
        .expect("the settings are valid")
});

/// The process's limit, if it may be too low for many guests that reserve 4 GiB each.
pub(super) fn tight_address_space() -> Option<u64> {
    crate::os::address_space_limit().filter(|&limit| limit < 1 << 41)
}

/// All of WASI is linked, sockets too, since Python's runtime imports it all. Its use is denied.
pub(super) static LINKER: LazyLock<Linker<State>> = LazyLock::new(|| {
    let mut linker = Linker::new(&ENGINE);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)
        .and_then(|()| wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker))
        .and_then(|()| super::http::replace_handler(&mut linker))
        .and_then(|()| GetterPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state))
        .expect("no interface is linked twice");
    #[cfg(windows)]
    super::open_files::replace_open(&mut linker).expect("shadowing is allowed");
    linker
});

/// Drives guests' connections and timers. The caller's runtime will not do: it may shut down while
/// a cancelled guest still runs, and wasmtime-wasi panics when a task vanishes under it.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4).min(4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.expect("the process can start a thread")
});

static RUNNING: AtomicUsize = AtomicUsize::new(0);

static CLOCK: LazyLock<Thread> = LazyLock::new(|| {
    let run = || loop {
        while RUNNING.load(SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        ENGINE.increment_epoch();
    };
    thread::spawn(run).thread().clone()
});

/// The clock runs while one of these exists.
pub(super) struct Ticking(());

impl Ticking {
    pub(super) fn start() -> Self {
        RUNNING.fetch_add(1, SeqCst);
        CLOCK.unpark();
        Self(())
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}
