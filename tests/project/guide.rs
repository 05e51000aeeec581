//! The commands of the manual's guide to vendoring, as they stand there.

use cas_testkit::manual::Guide;

use crate::Setup;

#[test]
fn the_guide_leads_from_init_to_a_checked_bump() {
    let (setup, guide) = (Setup::new(), Guide::read("vendoring.md"));
    let Setup { world, server, .. } = &setup;
    let (vpc, apis) = (server.repo("vpc.git"), server.repo("apis.git"));
    let release = |version: &str| {
        vpc.write("main.tf", version).commit(version);
        vpc.tag(version);
    };
    release("v5.0.0");
    apis.write("api/a.proto", "")
        .write("api/test/t.proto", "")
        .write("README.md", "")
        .commit("first");
    let config = format!(
        "[url \"{}\"]\ninsteadOf = https://github.com/example/\n[user]\nname = n\nemail = e\n",
        server.url("/")
    );
    world.write("home/.gitconfig", config);
    world.sh("git init -q work");

    guide.run(world, "work", "Start a project").success();
    world.write(
        "work/cas.toml",
        world.read("work/cas.toml") + "\n" + &guide.block("Take only what you need", "toml"),
    );
    guide.run(world, "work", "Take only what you need").success();
    assert_eq!(world.snapshot("work/protos").paths().last().unwrap(), "api/a.proto");
    guide.run(world, "work", "Commit it").success();
    ["v5.1.0", "v6.0.0"].into_iter().for_each(release);
    guide.run(world, "work", "See what is new").success().stdout_has("v5.1.0").stdout_has("v6.0.0");
    guide
        .run(world, "work", "Bump and review")
        .success()
        .stdout_has("changed main.tf")
        .stdout_has("+v5.1.0");

    server.stop();
    world.sh("rm -rf store home/.local && git clone -q work ci");
    guide.run(world, "ci", "Check it in CI").success();
    assert_eq!(world.read("ci/vendor/vpc/main.tf"), "v5.1.0");
}
