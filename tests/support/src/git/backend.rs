//! Stock `git http-backend`, run as a CGI program.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::{Reply, Request};

/// The request headers that git reads, and their CGI names.
const HEADERS: [(&str, &str); 3] = [
    ("content-type", "CONTENT_TYPE"),
    ("content-encoding", "HTTP_CONTENT_ENCODING"),
    ("git-protocol", "HTTP_GIT_PROTOCOL"),
];

const PACK_SIGNATURE: &[u8] = b"PACK\0\0\0\x02";

/// A handler that serves every repository beneath a directory. Clones share their counts.
#[derive(Clone)]
pub struct GitBackend {
    root: PathBuf,
    v0: bool,
    probes: Arc<AtomicUsize>,
    fetches: Arc<AtomicUsize>,
}

impl GitBackend {
    /// Serves `root/name` at `/name`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), v0: false, probes: Arc::default(), fetches: Arc::default() }
    }

    /// The same backend behind a web server that withholds `Git-Protocol`, and so speaks only v0.
    pub fn v0(&self) -> Self {
        Self { v0: true, ..self.clone() }
    }

    /// How often `info/refs` was asked for, which is how every probe or clone starts.
    pub fn probes(&self) -> usize {
        self.probes.load(SeqCst)
    }

    /// How many packs were sent.
    pub fn fetches(&self) -> usize {
        self.fetches.load(SeqCst)
    }

    /// Answers a request, streaming what git writes.
    pub fn handle(&self, request: &Request) -> Reply {
        self.probes.fetch_add(request.path().ends_with("/info/refs").into(), SeqCst);
        let mut process = self.spawn(request);
        let mut stdin = process.stdin.take().expect("stdin is piped");
        let body = request.body.clone();
        thread::spawn(move || stdin.write_all(&body));

        let mut stdout = BufReader::new(process.stdout.take().expect("stdout is piped"));
        let lines = stdout.by_ref().lines().map(Result::unwrap);
        let mut reply = Reply::status(200);
        for line in lines.take_while(|line| !line.is_empty()) {
            match line.split_once(": ").expect("git writes headers") {
                ("Status", status) => reply.status = status[..3].parse().unwrap(),
                (name, value) => reply = reply.header(name, value),
            }
        }
        let fetches = Some(Arc::clone(&self.fetches));
        reply.stream(Output { process, stdout, fetches, tail: Vec::new() })
    }

    fn spawn(&self, request: &Request) -> Child {
        let path = percent_encoding::percent_decode_str(request.path()).decode_utf8_lossy();
        let mut git = super::git(&self.root);
        git.arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.root)
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("REQUEST_METHOD", &request.method)
            .env("PATH_INFO", &*path)
            .env("QUERY_STRING", request.query())
            .env("CONTENT_LENGTH", request.body.len().to_string());
        git.envs(HEADERS.iter().filter_map(|(name, cgi)| Some((cgi, request.header(name)?))));
        if self.v0 {
            git.env_remove("HTTP_GIT_PROTOCOL");
        }
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }
}

/// The body of git's reply. Only it tells whether a round of negotiation ended in a pack.
struct Output {
    process: Child,
    stdout: BufReader<ChildStdout>,
    /// The count to raise, until a pack has been seen.
    fetches: Option<Arc<AtomicUsize>>,
    /// The last bytes read, in which a signature may have begun.
    tail: Vec<u8>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stdout.read(buffer)?;
        if let Some(fetches) = &self.fetches {
            self.tail.extend_from_slice(&buffer[..count]);
            if self.tail.windows(PACK_SIGNATURE.len()).any(|bytes| bytes == PACK_SIGNATURE) {
                fetches.fetch_add(1, SeqCst);
                self.fetches = None;
            }
            self.tail.drain(..self.tail.len().saturating_sub(PACK_SIGNATURE.len()));
        }
        Ok(count)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
