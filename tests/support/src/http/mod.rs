//! A scripted HTTP/1.1 server.

mod gate;
mod reply;
mod request;
mod server;
mod tls;

pub use gate::Gate;
pub use reply::Reply;
pub use request::Request;
pub use server::{Exchange, Server};
pub use tls::{Ca, Identity};
