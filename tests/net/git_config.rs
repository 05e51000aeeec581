//! Which of git's rules and files hold for a source, with `git clone` as the oracle.

use cas_testkit::{Outcome, basic_auth};

use super::ssh::with_ssh;
use super::*;

#[test]
fn a_rule_matches_the_address_as_git_or_tofu_would_spell_it() {
    let server = GitServer::http();
    publish(&server, "o/r.git");
    let closed = cas_testkit::free_port();
    let [lower, upper] = ["localhost", "LocalHost"].map(|host| format!("{host}:{closed}"));
    for (rule, address, given_to_git) in [
        ("ssh://git@alias/".into(), "git@alias:o/r.git".into(), Some("ssh://git@alias/o/r.git")),
        ("git@Alias:".into(), "git@Alias:o/r.git".into(), None),
        (format!("https://org@{lower}/"), format!("https://org@{lower}/o/r.git"), None),
        (format!("https://me:pw@{lower}/"), format!("https://me:pw@{lower}/o/r.git"), None),
        (format!("https://{upper}/"), format!("https://{upper}/o/r.git/"), None),
    ] {
        let (rule, address): (String, String) = (rule, address);
        let world = world().with_env("GIT_SSH", "false");
        let base = server.url("/");
        world.write("home/.gitconfig", format!("[url \"{base}\"]\ninsteadOf = {rule}\n"));
        assert_git_clones(&world, given_to_git.unwrap_or(&address), "oracle");
        assert_fetches(&world, &address);
    }
}

#[test]
fn a_rule_never_moves_a_password_into_a_path() {
    let (world, server) = (world(), Server::http(|_| Reply::not_found()));
    world
        .write("home/.gitconfig", format!("[url \"{}\"]\ninsteadOf = https://\n", server.url("/")));
    let address = format!("https://me:{SECRET}@localhost/r.git");
    world.get(&address, "out").failure(1).never_says(SECRET);
    assert_eq!(server.take_lines(), ["GET /localhost/r.git/info/refs?service=git-upload-pack"]);
}

#[test]
fn an_include_holds_where_it_would_for_a_clone_into_the_target() {
    for (condition, target, program) in [
        ("gitdir:~/corp/", "home/corp/a/b", "second"),
        ("gitdir:~/corp/", "home/corporate", "first"),
        ("gitdir:~/corp/", "link/a", "second"),
        ("gitdir:./corp/", "home/corp/a", "second"),
        ("gitdir:corp/*/.git", "home/corp/a", "second"),
        ("gitdir:corp/*/.git", "home/corp/a/b", "first"),
        ("gitdir:~/CORP/", "home/corp/a", "first"),
        ("gitdir/i:~/CORP/", "home/corp/a", "second"),
        ("hasconfig:remote.*.url:git@alias:*", "a", "second"),
        ("hasconfig:remote.*.url:git@other:*", "a", "first"),
        ("onbranch:feature/", "a", "first"),
    ] {
        let world = with_ssh("r.git").with_env("GIT_SSH_VARIANT", "ssh");
        world.write("home/corp/settings", "[core]\nsshCommand = second\n");
        cas_testkit::symlink(world.path("link"), "home/corp");
        let include = format!("[includeif \"{condition}\"]\npath = corp/settings\n");
        world.write("home/.gitconfig", format!("[core]\nsshCommand = first\n{include}"));

        assert_git_clones(&world, "git@alias:r.git", target);
        std::fs::remove_dir_all(world.path(target)).unwrap();
        world.get("git@alias:r.git", target).success();
        let calls = world.read("calls");
        assert!(
            calls.lines().all(|call| call.starts_with(program)),
            "{condition} {target}: {calls}"
        );
        assert!(calls.lines().count() > 1);
    }
}

#[test]
fn each_target_gets_the_helper_of_its_own_directory() {
    let server = GitServer::wrapped(None, |backend, request| {
        match request.header("authorization") == Some(&basic_auth("corp", SECRET)) {
            true => backend.handle(request),
            false => unauthorized(),
        }
    });
    publish(&server, "r.git");
    let (world, url) = (world(), server.url("/r.git"));
    let helper = |user| {
        format!(
            "[credential]\nhelper = \"!f() {{ echo username={user}; echo password={SECRET}; }}; f\"\n"
        )
    };
    world.write("home/settings", helper("corp"));
    let include = "[includeIf \"gitdir:~/corp/\"]\npath = settings\n";
    world.write("home/.gitconfig", format!("{include}{}", helper("private")));
    assert_git_clones(&world, &url, "home/corp/oracle");
    Outcome::of(world.command("git").args(["clone", &url, "oracle"])).failure(128);

    world.get(&url, "a").failure(1).stderr_has("401");
    world.write("cas.toml", format!("[sources]\na = '{url}'\n'home/corp/b' = '{url}'\n"));
    world.run(["sync"]).never_says(SECRET);
    assert_eq!(world.read("home/corp/b/file.txt"), CONTENT);
}

#[test]
fn the_system_file_is_that_of_the_git_on_the_path() {
    let server = GitServer::http();
    publish(&server, "r.git");
    let mut world = world();
    install(&mut world, "git", "exit 1");
    world.write("etc/gitconfig", "[http]\nextraHeader = X-Team: blue\n");
    for (is_off, team) in [("0", "blue"), ("1", "")] {
        assert_fetches(world.set_env("GIT_CONFIG_NOSYSTEM", is_off), &server.url("/r.git"));
        assert_eq!(sent(&server, "x-team"), [team]);
    }
}

#[test]
fn a_circle_of_includes_is_an_error() {
    let (world, server) = (world(), GitServer::http());
    world.write("home/.gitconfig", "[include]\npath = .gitconfig\n");
    world.get(&server.url("/r.git"), "out").failure(2).stderr_has(".gitconfig is not valid");
}
