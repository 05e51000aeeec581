//! The programs that the host runs for a getter: ssh, git and credential helpers.

use std::io::{self, IsTerminal};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::lock;
use crate::os;

/// How much of the end of a child's standard error is kept.
const MAX_STDERR: usize = 2048;

/// The longest answer that is read from a helper.
const MAX_ANSWER: u64 = 1 << 20;

/// Whether someone is there to answer a prompt, so that silence is no stall.
pub(super) fn is_attended() -> bool {
    io::stderr().is_terminal()
}

/// A running program. Dropping it kills it.
pub(super) struct Child {
    process: tokio::process::Child,
    leads_group: bool,
    stderr: Arc<Mutex<Vec<u8>>>,
    collector: JoinHandle<()>,
}

impl Child {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let leads_group = os::give_own_group(command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut process = command.spawn()?;
        let stdin = process.stdin.take().expect("it is piped");
        let stdout = process.stdout.take().expect("it is piped");
        let stderr = Arc::default();
        let collector =
            tokio::spawn(collect(process.stderr.take().expect("it is piped"), Arc::clone(&stderr)));
        Ok((Self { process, leads_group, stderr, collector }, stdin, stdout))
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.process.wait().await?;
        // The wait is bounded because a daemon, such as ssh's ControlMaster, may keep the pipe open.
        if !status.success() && !self.collector.is_finished() {
            let _ = timeout(Duration::from_millis(250), &mut self.collector).await;
        }
        Ok(status)
    }

    /// The end of its standard error so far, on one line.
    pub(super) fn stderr(&self) -> String {
        String::from_utf8_lossy(&lock(&self.stderr))
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.collector.abort();
        // There is no id once the child has been reaped, so the group cannot be someone else's.
        if let Some(leader) = self.process.id().filter(|_| self.leads_group) {
            os::kill_group(leader);
        }
    }
}

async fn collect(mut from: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = [0; MAX_STDERR];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        let mut tail = lock(&tail);
        tail.extend(&buffer[..count]);
        let excess = tail.len().saturating_sub(MAX_STDERR);
        tail.drain(..excess);
    }
}

/// What a program that has ended said.
pub(super) struct Answer {
    pub(super) success: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

/// Runs a program on `input`. With nobody attending it fails as `TimedOut` after `patience`.
pub(super) async fn ask(
    command: &mut Command,
    input: &str,
    patience: Duration,
) -> io::Result<Answer> {
    let (mut child, mut stdin, stdout) = Child::spawn(command)?;
    let talk = async {
        // A program that needs no input may have gone already.
        let _ = stdin.write_all(input.as_bytes()).await;
        drop(stdin);
        let mut answer = String::new();
        stdout.take(MAX_ANSWER).read_to_string(&mut answer).await?;
        let success = child.wait().await?.success();
        Ok(Answer { success, stdout: answer, stderr: child.stderr() })
    };
    timeout(if is_attended() { Duration::MAX } else { patience }, talk).await?
}
