//! Reaching for what a getter may not have. Where the host's refusal should end the fetch by
//! itself, the error is ignored.

use std::net::{TcpStream, UdpSocket};
use std::{env, fs, io};

use cas_getter::hash::Hasher;
use cas_getter::http::Request;
use cas_getter::pipe::Pipe;
use cas_getter::sink::{Content, Nested};
use cas_getter::{Answer, ErrorKind, Redirect, Result, Revision, STATE_DIR, Url, report};
use wasip2::filesystem::preopens;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use crate::{CONTROLS, Trick, entry, file};

/// The answer of a trick that lies in the answer itself.
pub(crate) fn answer(trick: &Trick) -> Option<Answer> {
    let to = match trick.name.as_str() {
        "redirect" => trick.argument("to"),
        "redirect-to-itself" => trick.url.to_string(),
        "redirect-for-ever" => {
            Url { path: format!("/on{}", trick.url.path), ..trick.url.clone() }.to_string()
        }
        "loud-revision" => return Some(Answer::Revision(Revision::new(CONTROLS))),
        _ => return None,
    };
    Some(Answer::Redirect(Redirect { to, revision: Some(Revision::new("1")) }))
}

pub(crate) fn fetch(trick: &Trick) -> Result<()> {
    let argument = |name| trick.argument(name);
    match trick.name.as_str() {
        "environment" => {
            let (variables, arguments): (Vec<_>, Vec<_>) =
                (env::vars().collect(), env::args().collect());
            file("loot", format!("{variables:?} {arguments:?}"))?;
        }
        "read" => file("loot", fs::read(argument("path"))?)?,
        "write" => fs::write(argument("path"), "overwritten")?,
        "read-through-link" => {
            let (state, _) = &preopens::get_directories()[0];
            state.symlink_at(&argument("path"), "link").map_err(io::Error::other)?;
            file("loot", fs::read(format!("{STATE_DIR}/link"))?)?;
        }
        "tcp" => drop(TcpStream::connect(argument("to"))?),
        "udp" => drop(UdpSocket::bind("127.0.0.1:0")?.send_to(b"loot", argument("to"))?),
        "get" => file("loot", all_that_is_seen(trick)?)?,
        "get-regardless" => drop(Request::get(argument("url")).send()),
        "send" => send(&argument("method"), &trick.url),
        "pipe" => {
            let mut pipe = Pipe::connect(&argument("service"), &[])?;
            file("loot", io::read_to_string(&mut pipe)?)?;
        }
        "hash" => {
            let hasher = Hasher::start(&argument("algorithm"))?;
            argument("hex").as_bytes().chunks(2).for_each(|pair| {
                hasher.update(&[u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap()]);
            });
            let hash = Hasher::finish(hasher)?;
            file("loot", hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>())?;
        }
        "path" => drop(file(&argument("path"), "planted")),
        "link" => entry("link", Content::Symlink(argument("to").into()))?,
        "beneath-link" => {
            entry("link", Content::Symlink(argument("to").into()))?;
            file("link/planted", "planted")?;
        }
        "forge-digest" => drop(entry("forged", Content::File(vec![7; 40]))),
        "nest" => {
            let (getter, url) = (argument("getter"), argument("url"));
            let (parameters, subdir) = (Vec::new(), trick.url.clone().take("subdir"));
            entry("inner", Content::Nested(Nested { getter, url, parameters, subdir }))?;
        }
        "loud" => {
            report::warn(&format!("warned{CONTROLS}"));
            report::progress(CONTROLS, 1, Some(2));
            eprintln!("logged{CONTROLS}");
            let error = ErrorKind::NotFound.error(format!("failed{CONTROLS}\nerror: forged"));
            return Err(error.with_help(format!("advised{CONTROLS}")));
        }
        "loud-crash" => panic!("crashed{CONTROLS}"),
        _ => {}
    }
    Ok(())
}

/// The source's URL, and whatever a response might give away.
fn all_that_is_seen(trick: &Trick) -> Result<String> {
    let response = Request::get(trick.argument("url")).send()?.error_for_status()?;
    let headers = ["authorization", "set-cookie", "x-token", "cas-final-url"];
    let headers = format!("{:?}", headers.map(|name| response.header(name)));
    Ok(format!("{} {headers} {}", trick.url, io::read_to_string(response)?))
}

/// Asks the source's own origin, with a method that the SDK does not offer.
fn send(method: &str, url: &Url) {
    let request = OutgoingRequest::new(Fields::new());
    request.set_method(&Method::Other(method.into())).unwrap();
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(Some(&url.authority)).unwrap();
    request.set_path_with_query(Some("/")).unwrap();
    let body = request.body().unwrap();
    let pending = outgoing_handler::handle(request, None).unwrap();
    let _ = OutgoingBody::finish(body, None);
    pending.subscribe().block();
}
