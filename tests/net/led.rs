//! Which logins reach an origin that a source chose, and not the user.

use cas_testkit::{Ca, basic_auth};

use super::*;

fn pointing(to: String) -> impl Fn(&Request) -> Reply {
    move |_| Reply::status(204).header("X-Terraform-Get", &to)
}

fn with_netrc(entry: &str) -> World {
    let world = world();
    world.write("home/.netrc", format!("{entry} login me password {SECRET}"));
    world
}

#[test]
fn netrcs_default_does_not_follow_a_pointer() {
    let target = Server::http(file);
    let origin = Server::http(pointing(format!("http://localhost:{}/file.txt", target.port())));
    assert_fetches(&with_netrc("default"), &origin.url("/vpc/"));
    assert_eq!(sent(&origin, "authorization"), [basic_auth("me", SECRET)]);
    assert_eq!(sent(&target, "authorization"), [""]);

    assert_fetches(&with_netrc("machine localhost"), &origin.url("/vpc/"));
    assert_eq!(sent(&target, "authorization"), [basic_auth("me", SECRET)]);
}

#[test]
fn settings_that_name_no_origin_do_not_follow_a_submodule() {
    let (origin, target) = (GitServer::http(), GitServer::http());
    let commit = publish(&target, "sub.git");
    origin.repo("r.git").submodule("sub", &target.url("/sub.git"), &commit).commit("first");
    let world = with_netrc("default");
    world.write("home/.gitconfig", format!("[http]\nextraHeader = X-Key: {SECRET}\n"));
    world.get(&origin.url("/r.git"), "out").success();
    assert_eq!(sent(&origin, "x-key"), [SECRET]);
    assert!(target.requests().iter().all(|request| request.header("x-key").is_none()));
    assert_eq!(sent(&target, "authorization"), [""]);
}

#[test]
fn no_stored_login_goes_in_clear_to_where_a_page_on_https_points() {
    let (ca, target) = (Ca::new(), Server::http(file));
    let origin = Server::https(&ca, pointing(target.url("/file.txt")));
    let world = with_netrc(&format!("machine {}", target.authority())).trusting(&ca);
    assert_fetches(&world, &origin.url("/vpc/"));
    assert_eq!(sent(&target, "authorization"), [""]);
}

#[test]
fn no_stored_login_goes_in_clear_to_a_submodule_of_a_source_on_https() {
    let ca = Ca::new();
    let (origin, target) = (GitServer::https(&ca), GitServer::http());
    let commit = publish(&target, "sub.git");
    origin.repo("r.git").submodule("sub", &target.url("/sub.git"), &commit).commit("first");
    let world = with_netrc(&format!("machine {}", target.authority())).trusting(&ca);
    world.get(&origin.url("/r.git"), "out").success();
    assert_eq!(sent(&target, "authorization"), [""]);
}

#[test]
fn a_hosts_login_does_not_follow_a_repository_to_another_port() {
    let target = GitServer::http();
    publish(&target, "r.git");
    let base = target.url("");
    let origin =
        Server::http(move |request| Reply::redirect(301, format!("{base}{}", request.target)));
    assert_fetches(&with_netrc("machine 127.0.0.1"), &origin.url("/r.git"));
    assert_eq!(sent(&origin, "authorization"), [basic_auth("me", SECRET)]);
    assert_eq!(sent(&target, "authorization"), [""]);
}

#[test]
fn a_login_in_a_checksum_files_url_goes_there_alone() {
    let sums = Server::http(|_| Reply::ok("b19872f7c785b3ac561e0400c24d0a2b  file.txt"));
    let (world, server) = (world(), Server::http(file));
    let list = with_login(&sums.url("/SUMS"), &format!("me:{SECRET}"));
    assert_fetches(&world, &server.url(&format!("/file.txt?checksum=file:{list}")));
    assert_eq!(sent(&sums, "authorization"), [basic_auth("me", SECRET)]);
    assert_eq!(sent(&server, "authorization"), [""]);
    world.assert_not_stored(SECRET, &[]);
}
