//! One call: a fresh instance with just that call's rights, on its own thread, under watch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wasmtime::component::{Instance, ResourceTable};
use wasmtime::{ResourceLimiter, Store};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::Component;
use super::bindings::{guest_text, types};
use super::crash::crashed;
use super::engine::{ENGINE, RUNTIME, Ticking, tight_address_space};
use super::http::Connections;
use super::report::Reporter;
use super::verdict::{Failure, Verdict};
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::limits::Limits;
use crate::net::Session;
use crate::store::Intake;
use crate::task::Cancel;

/// How much a guest may write to its standard output and error.
const LOG_BYTES: usize = 1 << 20;

/// Open files, requests and the like, each of which costs the host memory or a descriptor.
const HANDLES: usize = 1024;

const WATCH_EVERY: Duration = Duration::from_millis(50);

/// What a call may do. The default is nothing but compute.
#[derive(Default)]
pub(super) struct Rights {
    pub(super) session: Option<Session>,
    pub(super) intake: Option<Intake>,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) reporter: Reporter,
}

pub(super) struct State {
    pub(super) table: ResourceTable,
    pub(super) verdict: Verdict,
    pub(super) connections: Connections,
    pub(super) intake: Option<Intake>,
    pub(super) reporter: Reporter,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    limits: Limits,
    memory: u64,
}

/// Instantiates a getter and makes one call, blocking this thread. Gives back the intake too.
pub(super) fn run<T>(
    &Component { ref pre, limits, fetches_parts, .. }: &Component,
    rights: Rights,
    cancel: &Cancel,
    call: impl AsyncFnOnce(&Instance, &mut Store<State>) -> wasmtime::Result<Result<T, types::Error>>,
) -> Result<(T, Option<Intake>), Failure> {
    let watch = Watch {
        verdict: Verdict::default(),
        log: MemoryOutputPipe::new(LOG_BYTES),
        state_dir: rights.state_dir.clone(),
        limits,
    };
    let mut store = Store::new(&ENGINE, State::new(rights, &watch)?);
    store.limiter(|state| state);
    store.set_hostcall_fuel(limits.memory.try_into().unwrap_or(usize::MAX));
    store.set_epoch_deadline(1);
    store.epoch_deadline_async_yield_and_update(1);

    let _ticking = Ticking::start();
    // The guest yields at each tick and in each wait, so the other branches can end it anywhere.
    let outcome = RUNTIME.block_on(async {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(ErrorKind::Other.error("cancelled").into()),
            failure = watch.until_failure() => Err(failure),
            outcome = async { call(&pre.instantiate_async(&mut store).await?, &mut store).await } => Ok(outcome),
        }
    })?;
    watch.check()?;
    let log = String::from_utf8_lossy(&watch.log.contents()).into_owned();
    log.lines().for_each(|line| tracing::debug!("{}", guest_text(line)));
    match outcome {
        Ok(Ok(output)) => Ok((output, store.into_data().intake)),
        Ok(Err(error)) => {
            let mut failure = store.data().connections.explain(error);
            // It had got some of the files, and says nothing against the source as a whole.
            if fetches_parts
                && store.data().intake.as_ref().is_some_and(Intake::has_content)
                && !matches!(failure.error.kind(), ErrorKind::Refused | ErrorKind::Mismatch)
            {
                failure.error = failure.error.in_a_part();
            }
            Err(failure)
        }
        Err(trap) => Err(crashed(&trap, &log)),
    }
}

/// The limits that no import can enforce as it is called.
struct Watch {
    verdict: Verdict,
    log: MemoryOutputPipe,
    state_dir: Option<PathBuf>,
    limits: Limits,
}

impl Watch {
    async fn until_failure(&self) -> Failure {
        let (started, mut pause) = (Instant::now(), WATCH_EVERY);
        loop {
            tokio::time::sleep(pause).await;
            let checking = Instant::now();
            if started.elapsed() > self.limits.time {
                self.verdict.fail(self.limits.out_of_time());
            }
            if let Err(failure) = self.check() {
                return failure;
            }
            // Measuring a large state directory must not become the main work.
            pause = WATCH_EVERY.max(checking.elapsed() * 10);
        }
    }

    fn check(&self) -> Result<(), Failure> {
        if let Err(error) = self.state_dir.as_deref().map_or(Ok(()), |path| self.check_state(path))
        {
            self.verdict.state_too_large(error);
        }
        if self.log.contents().len() == LOG_BYTES {
            self.verdict.fail(ErrorKind::Refused.error("the getter flooded its log"));
        }
        self.verdict.take_fatal().map_or(Ok(()), Err)
    }

    fn check_state(&self, path: &Path) -> Result<()> {
        let (files, bytes) = files::measure(path);
        self.limits.check_size("the getter's state directory", files, bytes)
    }
}

impl State {
    fn new(rights: Rights, watch: &Watch) -> Result<Self> {
        let mut wasi = WasiCtx::builder();
        wasi.stdout(watch.log.clone()).stderr(watch.log.clone());
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.allow_blocking_current_thread(true);
        if let Some(path) = &rights.state_dir {
            wasi.preopened_dir(path, "/state", FsPerms::ReadWrite).map_err(|cause| {
                ErrorKind::Io.error(format!("cannot open {}: {cause}", path.display()))
            })?;
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES);
        Ok(Self {
            table,
            verdict: watch.verdict.clone(),
            connections: Connections { session: rights.session, verdict: watch.verdict.clone() },
            intake: rights.intake,
            reporter: rights.reporter,
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            limits: watch.limits,
            memory: 0,
        })
    }

    /// Traps rather than fail the allocation, which a guest would only report as a crash.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes as u64);
        if self.memory > self.limits.memory {
            return Err(self.verdict.fail(self.limits.out_of_memory()).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        tight_address_space().map_or(Ok(()), |_| Err(cause))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    /// Each reserves gigabytes of address space, whatever its size.
    fn memories(&self) -> usize {
        16
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.connections,
            table: &mut self.table,
            ctx: &mut self.http,
        }
    }
}

impl types::Host for State {}
