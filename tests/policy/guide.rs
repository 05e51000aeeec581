//! The files and commands in `docs/guides/locking-down.md`, as they are printed there.

use super::*;

/// The guide's code blocks in one language.
fn blocks(language: &str) -> Vec<&'static str> {
    let guide = include_str!("../../docs/guides/locking-down.md");
    guide.split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n"))).collect()
}

#[test]
fn its_policy_and_configuration_do_what_it_says() {
    let world = world();
    world.write("policy.toml", blocks("toml")[0]);
    world.write("home/.config/cas/config.toml", blocks("toml")[1]);
    let commit = "1".repeat(40);
    for (source, code, key) in [
        (format!("github.com/acme/vpc?ref={commit}"), 0, "sources.allow"),
        (format!("github.com/hashicorp/consul?ref={commit}"), 0, "sources.allow"),
        (format!("github.com/other/vpc?ref={commit}"), 4, "sources.allow"),
        ("github.com/acme/old-vpc?ref=v1".into(), 4, "sources.deny"),
        ("github.com/acme/vpc?ref=v1".into(), 4, "sources.require-pinned"),
    ] {
        let outcome = world.run(["policy", "check", "--json", &source]);
        assert_eq!(
            outcome.failure(code).never_says("warning").json_lines()[0]["rules"][0]["key"],
            key
        );
    }
}

mod interop {
    use super::*;

    #[test]
    #[ignore = "needs jq: run cargo xtask interop"]
    fn its_queries_say_who_fetched_a_commit_and_what_was_refused() {
        let (world, forge) = (world(), Forge::new());
        set_policy(&world, "");
        for name in ["ours", "ours-outer", "theirs"] {
            world.get(&forge.source(name), name).success();
        }
        set_policy(&world, "sources.allow = []");
        world.get(&forge.source("ours"), "denied").failure(4);

        let ask = |query: &str| {
            let mut shell = world.command("sh");
            shell
                .env("COMMIT", &forge.commit)
                .args(["-c", &query.replace("/var/log/cas.jsonl", "log")]);
            let columns = |row: &str| Vec::from_iter(row.split('\t').skip(2).take(2)).join(" ");
            Vec::from_iter(Outcome::of(&mut shell).success().stdout.lines().map(columns))
        };
        let queries = Vec::from_iter(blocks("sh").into_iter().filter(|it| it.starts_with("jq")));
        let root = world.root().display();
        assert_eq!(
            ask(queries[0]),
            [format!("remote {root}/ours-outer"), format!("store {root}/theirs")]
        );
        assert_eq!(ask(queries[1]), [format!("sources.allow {}", forge.source("ours"))]);
    }
}
