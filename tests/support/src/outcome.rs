//! How a process ended, and assertions about it.

use std::fmt;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;

use regex_lite::Regex;
use serde_json::Value;

use crate::PATIENCE;

/// A finished process. It displays its exit code and output with ports and temporary directories
/// masked, for `insta::assert_snapshot!`.
#[derive(Clone, Debug)]
#[must_use = "check it with `success` or `failure`"]
pub struct Outcome {
    /// The exit code, or 128 plus the signal that ended it.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        Self { command: describe(command), ..Self::wait(Self::spawn(command)) }
    }

    /// Starts a command, for [`Self::wait`].
    pub fn spawn(command: &mut Command) -> Child {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.unwrap_or_else(|error| panic!("cannot run `{}`: {error}", describe(command)))
    }

    /// Waits for a process from [`Self::spawn`]. One that hangs is killed, and the test fails.
    pub fn wait(mut child: Child) -> Self {
        let outputs = [drain(child.stdout.take()), drain(child.stderr.take())];
        let [stdout, stderr] = outputs.map(|output| {
            output.recv_timeout(PATIENCE).unwrap_or_else(|_| {
                let _ = child.kill();
                panic!("process {} still ran after {PATIENCE:?}", child.id())
            })
        });
        let status = child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        Self { code, stdout, stderr, command: format!("process {}", child.id()) }
    }

    /// Waits for a process from [`Self::spawn`] to write `text` on standard error, which is consumed
    /// that far. If the process ends or hangs without doing so, the test fails.
    #[track_caller]
    pub fn await_stderr(child: &mut Child, text: &str) {
        let (mut pipe, wanted) = (child.stderr.take().unwrap(), text.to_owned());
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let (mut said, mut byte) = (Vec::new(), [0]);
            while !said.ends_with(wanted.as_bytes()) && pipe.read_exact(&mut byte).is_ok() {
                said.extend(byte);
            }
            sender.send((pipe, String::from_utf8_lossy(&said).into_owned()))
        });
        let (pipe, said) = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            let _ = child.kill();
            panic!("process {} had not said `{text}` after {PATIENCE:?}", child.id())
        });
        assert!(said.ends_with(text), "the process ended without saying `{text}`:\n{said}");
        child.stderr = Some(pipe);
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn success(&self) -> &Self {
        self.failure(0)
    }

    /// Asserts this exit code.
    #[track_caller]
    pub fn failure(&self, code: i32) -> &Self {
        self.check(self.code == code, format_args!("exit code {code}"))
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text), format_args!("`{text}` on stdout"))
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        self.check(self.stderr.contains(text), format_args!("`{text}` on stderr"))
    }

    /// Asserts that neither output holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        self.check(!said, format_args!("no `{text}` in the output"))
    }

    /// Asserts success with one line of JSON, and returns it.
    #[track_caller]
    pub fn json(&self) -> Value {
        let mut lines = self.success().json_lines();
        self.check(lines.len() == 1, format_args!("one line of JSON"));
        lines.remove(0)
    }

    /// Every line of standard output as JSON, whatever the exit code.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let lines: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        self.check(lines.is_ok(), format_args!("lines of JSON"));
        lines.unwrap_or_default()
    }

    /// Masks loopback ports as `[PORT]` and temporary directories as `[TMP]`.
    pub fn normalize(text: &str) -> String {
        static MASKS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
            let temp = std::env::temp_dir().canonicalize().unwrap();
            let temp = regex_lite::escape(&temp.to_string_lossy());
            [
                (Regex::new(r"(127\.0\.0\.1|localhost):\d+").unwrap(), "$1:[PORT]"),
                (Regex::new(&format!(r"{temp}/cas-test-\w+")).unwrap(), "[TMP]"),
            ]
        });
        MASKS
            .iter()
            .fold(text.into(), |text, (pattern, mask)| pattern.replace_all(&text, *mask).into())
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: fmt::Arguments<'_>) -> &Self {
        assert!(holds, "expected {expected} from `{}`\n{self}", self.command);
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "exit code: {}", self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", Self::normalize(text.trim_end()))?;
            }
        }
        Ok(())
    }
}

/// Runs a command that must succeed, with `input` on standard input, and returns its output.
#[track_caller]
pub fn stdout_of(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = Outcome::spawn(command.stdin(Stdio::piped()));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let output = thread::scope(|scope| {
        scope.spawn(move || std::io::Write::write_all(&mut stdin, input));
        child.wait_with_output().unwrap()
    });
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "`{}` failed ({})\n{stderr}",
        describe(command),
        output.status
    );
    output.stdout
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

pub(crate) fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
