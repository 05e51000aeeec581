//! Servers for a directory of repositories.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{GitBackend, Repo, git};
use crate::{Ca, Daemon, Reply, Request, Server};

/// Smart HTTP for repositories in a temporary directory. It dereferences to its [`Server`], so
/// `url("/name")` is the address of `repo("name")`.
pub struct GitServer {
    server: Server,
    backend: GitBackend,
    root: TempDir,
}

impl GitServer {
    /// Speaks whichever protocol version the client asks for.
    pub fn http() -> Self {
        Self::wrapped(None, GitBackend::handle)
    }

    /// [`Self::http`] over TLS.
    pub fn https(ca: &Ca) -> Self {
        Self::wrapped(Some(ca), GitBackend::handle)
    }

    /// Speaks only protocol v0.
    pub fn v0() -> Self {
        Self::wrapped(None, |backend, request| backend.v0().handle(request))
    }

    /// Lets `handler` answer, with the backend at hand. With an authority, it serves HTTPS.
    pub fn wrapped(
        ca: Option<&Ca>,
        handler: impl Fn(&GitBackend, &Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let root = TempDir::with_prefix("cas-test-").unwrap();
        let backend = GitBackend::new(root.path());
        let serving = backend.clone();
        let server = Server::start(ca, move |request| handler(&serving, request));
        Self { server, backend, root }
    }

    /// The directory that is served.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Makes an empty repository.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::init(self.root().join(name))
    }

    /// See [`GitBackend::probes`].
    pub fn probes(&self) -> usize {
        self.backend.probes()
    }

    /// See [`GitBackend::fetches`].
    pub fn fetches(&self) -> usize {
        self.backend.fetches()
    }
}

impl Deref for GitServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// `git daemon`, for `git://`.
pub struct GitDaemon(Daemon);

impl GitDaemon {
    /// Serves every repository beneath `root`.
    pub fn start(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self(Daemon::start(|port| {
            let mut git = git(&root);
            git.args(["daemon", "--export-all", "--informative-errors", "--listen=127.0.0.1"]);
            git.arg(format!("--port={port}")).arg(format!("--base-path={}", root.display()));
            git
        }))
    }

    /// The URL of `path`, which starts with `/`.
    pub fn url(&self, path: &str) -> String {
        format!("git://{}{path}", self.0.authority())
    }
}
