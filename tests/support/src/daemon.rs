//! Real server programs on loopback.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::outcome::describe;
use crate::{PATIENCE, isolated, read};

/// Another test may take a free port before the program binds it.
const ATTEMPTS: usize = 3;

/// A loopback port on which nothing listened a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// A running server. It and its children are killed when this is dropped, or the test is killed.
pub struct Daemon {
    port: u16,
    process: Child,
    reaper: Child,
    log: NamedTempFile,
}

impl Daemon {
    /// Runs the command that `command` makes for a free port, and waits until it listens there. The
    /// program must stay in the foreground.
    pub fn start(mut command: impl FnMut(u16) -> Command) -> Self {
        let mut log = String::new();
        for _ in 0..ATTEMPTS {
            let port = free_port();
            let mut daemon = Self::spawn(command(port), port);
            if daemon.comes_up() {
                return daemon;
            }
            log = daemon.log();
        }
        panic!("the server exited before it listened:\n{log}")
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `127.0.0.1:port`.
    pub fn authority(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// What it has written to standard output and standard error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&read(self.log.path())).into()
    }

    fn spawn(mut command: Command, port: u16) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let process = command.stdout(output()).stderr(output()).process_group(0).spawn();
        let process =
            process.unwrap_or_else(|error| panic!("cannot run `{}`: {error}", describe(&command)));
        // Its input closes however this process ends, which no destructor can promise.
        let reaper = isolated("sh")
            .args(["-c", r#"read -r line; kill -s KILL -- "-$0""#, &process.id().to_string()])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        Self { port, process, reaper, log }
    }

    fn comes_up(&mut self) -> bool {
        let start = Instant::now();
        while self.process.try_wait().unwrap().is_none() {
            if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
                return true;
            }
            assert!(start.elapsed() < PATIENCE, "the server never listened:\n{}", self.log());
            thread::sleep(Duration::from_millis(5));
        }
        false
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the reaper's input first.
        let _ = self.reaper.wait();
        let _ = self.process.wait();
        if thread::panicking() {
            eprintln!("--- log of the server on port {}\n{}", self.port, self.log());
        }
    }
}
