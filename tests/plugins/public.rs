//! Query parameters that a getter declares to be no secret.

use super::*;

fn with_open() -> World {
    let world = world();
    world.write("open.wasm", disguised("open", "open"));
    add(&world, "open.wasm").success().stdout_has("public       channel, arch");
    world
}

#[test]
fn they_are_shown_for_its_own_addresses_alone() {
    let (world, server) = (with_open(), Server::http(|_| Reply::not_found()));
    let source = |trick| format!("open:///{trick}?channel=beta&token={SECRET}");
    assert_eq!(
        world.get(&source("behave"), "out").json()["source"],
        "open:///behave?channel=beta&token=***"
    );
    world.get(&source("trap"), "out").failure(1).stderr_has("trap?channel=beta&token=***: ");
    let foreign = server.url(&format!("/file?channel={SECRET}"));
    world.get(&foreign, "out").failure(1).never_says(SECRET);
    world.assert_not_stored(SECRET, &[]);
}

#[test]
fn a_lock_file_shows_them_and_holds_with_or_without_the_getter() {
    let world = with_open();
    let write = |channel: &str| {
        let source = format!("open:///behave?channel={channel}");
        world
            .write("cas.toml", format!("[sources]\na = '{source}'\nb = '{source}&token={SECRET}'"));
    };
    write("beta");
    world.run(["sync"]).success();
    let lock = world.read("cas.lock");
    assert!(
        lock.contains("?channel=beta\"") && lock.contains("?channel=beta&token=***\""),
        "{lock}"
    );
    assert_eq!(lock.matches("source-digest").count(), 1);

    world.run(["plugin", "remove", "open"]).success();
    for command in [&["status"][..], &["sync", "--locked"], &["sync"]] {
        world.run(command).success();
    }
    assert_eq!(world.read("cas.lock"), lock);
    write("stable");
    world
        .run(["sync", "--locked"])
        .failure(5)
        .stderr_has("a (its source")
        .stderr_has("b (its source");
}

#[test]
fn a_lock_file_that_hides_them_still_holds() {
    let world = world();
    world.write("closed.wasm", disguised("closed", "open"));
    add(&world, "closed.wasm").success();
    world.write("cas.toml", "sources.out = 'open:///behave?channel=beta'");
    world.run(["sync"]).success();
    assert!(world.read("cas.lock").contains("channel=***"));
    world.write("open.wasm", disguised("open", "open"));
    world.run(["plugin", "add", "--replace", "open.wasm"]).success();
    world.run(["sync", "--locked"]).success();
}

#[test]
fn a_list_in_place_of_a_name_is_refused() {
    let world = world();
    world.write("garbled.wasm", disguised("garbled", "garbled"));
    add(&world, "garbled.wasm").failure(2).stderr_has("one `public-parameter` for each name");
}
