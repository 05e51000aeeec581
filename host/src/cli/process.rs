//! The process itself: its limit on open files, and the signals that stop it.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::exit::Exit;

/// How long a command has to notice a signal. One that does not is computing, as on a large
/// `cas.toml`, and is as safe to end there as by `kill -9`.
const NOTICE: Duration = Duration::from_millis(700);

/// How long work that was interrupted has to clean up. A read of standard input never would.
const CLEAN_UP: Duration = Duration::from_secs(5);

/// Runs a command until it ends or a signal comes, at which `on_signal` is called.
pub fn run(
    command: impl Future<Output = Result<Exit>>,
    on_signal: impl FnOnce() + Send + 'static,
) -> Result<Exit> {
    #[cfg(unix)]
    allow_more_open_files();
    let signalled = watch_signals(on_signal)?;
    let runtime = runtime()?;
    let outcome = runtime.block_on(async {
        let command = std::pin::pin!(command);
        tokio::select! {
            biased;
            Ok((exit, _noticed)) = signalled => Ok(exit),
            outcome = command => outcome,
        }
    });
    // Getters and checkouts have threads of their own.
    runtime.shutdown_timeout(CLEAN_UP);
    outcome
}

/// Gives the first signal, with a sender that must be dropped in time.
fn watch_signals(
    on_signal: impl FnOnce() + Send + 'static,
) -> Result<oneshot::Receiver<(Exit, oneshot::Sender<()>)>> {
    let (runtime, (tell, told)) = (runtime()?, oneshot::channel());
    let (mut hangup, mut interrupt, mut terminate) = runtime.block_on(async {
        cfg_select! {
            unix => {
                use tokio::signal::unix::{SignalKind as Kind, signal};
                anyhow::Ok((signal(Kind::hangup())?, signal(Kind::interrupt())?, signal(Kind::terminate())?))
            }
            windows => {
                use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
                anyhow::Ok((ctrl_close()?, ctrl_c()?, ctrl_break()?))
            }
        }
    })?;
    let watch = async move {
        let exit = tokio::select! {
            _ = hangup.recv() => Exit::HungUp,
            _ = interrupt.recv() => Exit::Interrupted,
            _ = terminate.recv() => Exit::Terminated,
        };
        on_signal();
        let (notice, noticed) = oneshot::channel();
        let _ = tell.send((exit, notice));
        if tokio::time::timeout(NOTICE, noticed).await.is_err() {
            std::process::exit(exit as i32);
        }
    };
    thread::Builder::new().spawn(move || runtime.block_on(watch))?;
    Ok(told)
}

#[cfg(unix)]
fn allow_more_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// Enough for the most jobs. macOS allows no more, whatever its hard limit says.
    const OPEN_FILES: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.map(|current| current.max(OPEN_FILES.min(maximum.unwrap_or(u64::MAX))));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: raised, maximum });
}

fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
