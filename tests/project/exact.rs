//! `status --exact` and `sync --exact`.

use crate::Setup;

fn vendored() -> Setup {
    let setup = Setup::new();
    setup.repo.executable("run", "x").symlink("link", "run").commit("more");
    setup.manifest(&[("t", "$")]);
    setup.cas("sync --mutable").success();
    setup
}

#[test]
fn a_fresh_clone_is_proved_with_no_store_records_or_network() {
    let setup = vendored();
    setup
        .world
        .sh("git init -q . && git add cas.* t && git -c user.name=n -c user.email=e commit -qm m");
    setup.server.stop();
    for harm in [
        "touch t/extra.tf",
        "mkdir t/d",
        "echo 2 > t/version",
        "chmod -x t/run",
        "ln -sf version t/link",
        "rm t/run",
        "mkfifo t/pipe",
        "git init -q t",
        "touch t/.cas-staging-1",
    ] {
        setup.world.sh("rm -rf clone store home/.local && git clone -q . clone");
        setup.cas("-C clone status --exact").success();
        setup.world.sh(&format!("cd clone && {harm}"));
        setup.cas("-C clone status --exact").failure(1).stdout_has("t: changed");
    }
}

#[test]
fn sync_exact_deletes_and_names_all_that_is_not_the_sources() {
    let setup = vendored();
    let clean = setup.world.snapshot("t");
    setup.world.write("outside/file", "");
    setup.world.sh("cd t && touch extra && mkdir -p d/e empty && touch d/e/f && ln -s ../outside out && mkfifo pipe \
                    && echo mine > version && rm run && mkdir run && touch run/x");
    let paths = setup.cas("status --exact --json").failure(1).json_lines()[0]["paths"].to_string();
    assert_eq!(paths, r#"["d/e/f","empty/","extra","out","pipe","run","run/x","version"]"#);
    setup.cas("sync --exact --dry-run").success().stderr_has("would discard t/d/e/f");
    assert!(setup.world.path("t/extra").exists());

    let outcome = setup.cas("sync --exact --quiet");
    let named = ["d/e/f", "extra", "out", "pipe", "run/x", "version"]
        .map(|it| format!("discarded t/{it}\n"));
    assert_eq!(outcome.success().stderr, named.concat());
    setup.world.snapshot("t").assert_eq(&clean);
    assert!(setup.world.path("outside/file").exists());
    setup.cas("status --exact").success();
}

#[test]
fn it_never_touches_a_clone_a_strangers_directory_or_a_dropped_target() {
    let setup = vendored();
    for clone in ["t", "t/sub", "t/deep/er"] {
        setup.world.sh(&format!("touch t/extra && git init -q {clone}"));
        let before = setup.world.snapshot("t");
        setup.cas("sync --exact --force").failure(1).stderr_has(&format!("{clone} is a git clone"));
        setup.world.snapshot("t").assert_eq(&before);
        setup.world.sh(&format!("rm -rf {clone}/.git"));
    }
    setup.world.write("src/mine", "");
    setup.manifest(&[("t", "$"), ("src", "$")]);
    setup.cas("sync --exact src").failure(1).stderr_has("cas did not fill it");
    setup.manifest::<&str, &str>(&[]);
    setup.cas("sync --exact").success();
    assert!(setup.world.path("src/mine").exists() && setup.world.path("t/extra").exists());
}
