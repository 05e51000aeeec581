//! Waits for other processes' locks are announced, and do not add up.

use std::fs::{self, File};
use std::path::Path;

use cas_testkit::Outcome;

use crate::Setup;

fn hold(path: impl AsRef<Path>) -> File {
    let file = File::open(path).unwrap();
    file.lock().unwrap();
    file
}

/// Fetches from each remote once, and then holds all of their locks.
fn hold_remotes(setup: &Setup, sources: &[String]) -> Vec<File> {
    for (index, source) in sources.iter().enumerate() {
        setup.world.get(source, &format!("tmp/{index}")).success();
    }
    let locks = fs::read_dir(setup.world.store().join("locks")).unwrap();
    let held: Vec<_> = locks.map(|lock| hold(lock.unwrap().path())).collect();
    assert_eq!(held.len(), sources.len());
    held
}

/// Syncs one target at a time, so that waits could not overlap, and checks that there was one.
fn assert_waits_once(setup: &Setup, targets: &[(String, String)]) {
    setup.manifest(targets);
    let outcome = setup.sync(&["--lock-timeout=1500ms", "--jobs=1"]);
    outcome.success().stderr_has("--lock-timeout");
    assert_eq!(outcome.stderr.matches("waiting for").count(), 1, "{outcome}");
    for (dest, _) in targets {
        assert_eq!(setup.version(dest), *dest);
    }
}

#[test]
fn ten_tags_of_a_locked_remote_cost_one_wait() {
    let setup = Setup::new();
    let _held = hold_remotes(&setup, std::slice::from_ref(&setup.source));
    let tag = |index| {
        let name = format!("v1.0.{index}");
        setup.push(&name);
        setup.repo.tag(&name);
        (name.clone(), format!("$?ref={name}"))
    };
    assert_waits_once(&setup, &(0..10).map(tag).collect::<Vec<_>>());
}

#[test]
fn several_locked_remotes_cost_one_wait() {
    let (setup, names) = (Setup::new(), ["a.git", "b.git", "c.git"]);
    let repos = names.map(|name| setup.server.repo(name));
    let sources = names.map(|name| setup.server.url(&format!("/{name}")));
    for (repo, name) in repos.iter().zip(names) {
        repo.commit(name);
    }
    let _held = hold_remotes(&setup, &sources);
    for (repo, name) in repos.iter().zip(names) {
        repo.write("version", name).commit("second");
    }
    assert_waits_once(
        &setup,
        &names.map(String::from).into_iter().zip(sources).collect::<Vec<_>>(),
    );
}

#[test]
fn a_wait_for_the_store_the_project_or_a_target_is_announced() {
    let setup = Setup::new();
    setup.manifest(&[("out", "$")]);
    setup.sync(&[]).success();
    for locked in ["store/lock", ".", "out"] {
        let held = hold(setup.world.path(locked));
        let mut sync = Outcome::spawn(&mut setup.world.cas(["sync"]));
        Outcome::await_stderr(&mut sync, "waiting for");
        held.unlock().unwrap();
        Outcome::wait(sync).success();
    }
}
