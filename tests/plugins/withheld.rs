//! A login that is set up and not sent: the error says why.

use cas_testkit::Ca;

use super::*;

fn guarded(status: u16) -> impl Fn(&Request) -> Reply {
    move |request| request.header("authorization").map_or(Reply::status(status), |_| file(request))
}

fn source_at(server: &Server) -> String {
    trick_at(server, "get", &[("url", &server.url("/file"))])
}

#[test]
fn the_getter_has_not_been_added() {
    // Forges answer 404 for what is private.
    for status in [401, 404] {
        let (world, server) = (world(), Server::http(guarded(status)));
        let getter = format!("{{ source = './rogue.wasm', digest = '{}' }}", digest(ROGUE));
        let source = source_at(&server);
        world.write("cas.toml", format!("getters.rogue = {getter}\nsources.out = '{source}'"));
        let token = format!("origins.'{}'.token = '{SECRET}'", server.url(""));
        for (path, content, what) in [
            ("home/.netrc", format!("machine 127.0.0.1 login me password {SECRET}"), "in .netrc"),
            ("home/.config/cas/config.toml", token, "the token that is configured for"),
        ] {
            world.write(path, content);
            let outcome = world.run(["sync"]);
            outcome.failure(1).stderr_has(what).stderr_has("cas plugin add").never_says(SECRET);
            outcome.stderr_has("was withheld, since the getter `rogue` has not been added");
        }
        add(&world, "rogue.wasm").success();
        world.run(["sync"]).success();
    }
}

#[test]
fn the_getter_does_not_ask_for_it() {
    let ca = Ca::new();
    let (mut world, server) = (with_rogue().trusting(&ca), Server::https(&ca, guarded(401)));
    world.get(&source_at(&server), "out").failure(1).never_says("withheld");
    world.set_env(format!("TF_TOKEN_127_0_0_1:{}", server.port()), SECRET);
    world
        .get(&source_at(&server), "out")
        .failure(1)
        .stderr_has("was withheld, since the getter `rogue` does not ask for it")
        .stderr_has("must list `terraform` under `credentials`")
        .never_says(SECRET);
}

#[test]
fn only_a_redirect_led_to_its_origin() {
    let other = Server::http(guarded(401));
    let url = other.url("/file");
    let (world, own) = (with_rogue(), Server::http(move |_| Reply::redirect(302, &url)));
    let token = format!("origins.'{}'.token = '{SECRET}'", other.url(""));
    world.write("home/.config/cas/config.toml", token);
    world.get(&source_at(&own), "out").failure(1).stderr_has("since only a redirect led");
    world.get(&source_at(&other), "out").success();
}

#[test]
fn one_that_was_sent_and_refused_is_not_called_withheld() {
    let (world, server) = (with_rogue(), Server::http(|_| Reply::status(401)));
    let token = format!("origins.'{}'.token = '{SECRET}'", server.url(""));
    world.write("home/.config/cas/config.toml", token);
    world.get(&source_at(&server), "out").failure(1).never_says("withheld");
}
