//! A static file server that honours conditional requests.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use cas_testkit::{Reply, Request, Server};

type Files = Arc<Mutex<HashMap<String, File>>>;

struct File {
    body: Vec<u8>,
    headers: Vec<(&'static str, String)>,
}

pub struct Site {
    server: Server,
    files: Files,
}

impl Site {
    pub fn new() -> Self {
        Self::wrapped(|_, reply| reply)
    }

    /// Lets `change` alter or replace each reply.
    pub fn wrapped(change: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) -> Self {
        let files = Files::default();
        let served = Arc::clone(&files);
        let server = Server::http(move |request| {
            let reply = served.lock().unwrap().get(request.path()).map(|file| file.reply(request));
            change(request, reply.unwrap_or_else(Reply::not_found))
        });
        Self { server, files }
    }

    /// Publishes a file with an ETag that follows its content, and returns its URL.
    pub fn put(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        let tag = format!("\"{:.16}\"", blake3::hash(body.as_ref()).to_hex());
        self.put_with(path, body, &[("ETag", &tag)])
    }

    /// Publishes a file with just these headers, and returns its URL.
    pub fn put_with(
        &self,
        path: &str,
        body: impl AsRef<[u8]>,
        headers: &[(&'static str, &str)],
    ) -> String {
        let headers = headers.iter().map(|&(name, value)| (name, value.into())).collect();
        let file = File { body: body.as_ref().into(), headers };
        self.files.lock().unwrap().insert(path.into(), file);
        self.url(path)
    }

    /// The requests since the last call, each as its method, status and body bytes sent.
    pub fn traffic(&self) -> Vec<String> {
        let log = self.take_requests();
        log.iter().map(|it| format!("{} {} {}", it.method, it.status, it.sent)).collect()
    }
}

impl File {
    /// Validators are compared as strings, as the strictest servers do.
    fn reply(&self, request: &Request) -> Reply {
        let unchanged = self.headers.iter().any(|(name, value)| match *name {
            "ETag" => request.header("if-none-match") == Some(value),
            "Last-Modified" => request.header("if-modified-since") == Some(value),
            _ => false,
        });
        let reply = if unchanged { Reply::status(304) } else { Reply::ok(self.body.clone()) };
        self.headers.iter().fold(reply, |reply, (name, value)| reply.header(name, value))
    }
}

impl Deref for Site {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
