//! An HTTPS server whose pages a test can change as it goes.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, RwLock};

use cas_testkit::{Ca, Reply, Request, Server};

type Page = Box<dyn Fn(&Request) -> Reply + Send + Sync>;
type Guard = Box<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
struct Script {
    guard: Option<Guard>,
    pages: HashMap<String, Page>,
}

pub struct Site {
    server: Server,
    script: Arc<RwLock<Script>>,
}

impl Site {
    pub fn new(ca: &Ca) -> Self {
        let script = Arc::<RwLock<Script>>::default();
        let shared = Arc::clone(&script);
        let server = Server::https(ca, move |request| {
            let Script { guard, pages } = &*shared.read().unwrap();
            let early = guard.as_ref().and_then(|guard| guard(request));
            early
                .or_else(|| Some(pages.get(request.path())?(request)))
                .unwrap_or_else(Reply::not_found)
        });
        Self { server, script }
    }

    pub fn page(&self, path: &str, page: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.script.write().unwrap().pages.insert(path.into(), Box::new(page));
    }

    pub fn file(&self, path: &str, content: impl Into<Vec<u8>>) {
        let content = content.into();
        self.page(path, move |_| Reply::ok(content.clone()));
    }

    pub fn json(&self, path: &str, value: serde_json::Value) {
        self.page(path, move |_| Reply::json(&value));
    }

    /// Lets `guard` answer any request in its page's place.
    pub fn guard(&self, guard: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.script.write().unwrap().guard = Some(Box::new(guard));
    }
}

impl Deref for Site {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
