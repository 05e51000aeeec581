//! `include`, `exclude` and `escaping-links`.

use crate::Setup;

const FILES: [&str; 7] = [
    "api/a.proto",
    "api/README.md",
    "api/v1/b.proto",
    "api/test/c.proto",
    "lib/api/d.proto",
    "test",
    "x y.md",
];

fn with_files() -> Setup {
    let setup = Setup::new();
    FILES.iter().for_each(|path| _ = setup.repo.write(path, path));
    setup.repo.commit("files");
    setup
}

fn placed(setup: &Setup) -> Vec<String> {
    let paths = setup.world.snapshot("t").paths().into_iter();
    paths.filter(|path| !setup.world.path("t").join(path).is_dir()).collect()
}

#[test]
fn exclude_leaves_out_what_git_would_ignore() {
    let setup = with_files();
    for patterns in [
        &["test/"][..],
        &["test"],
        &["/api"],
        &["api/"],
        &["*.md", "!README.md"],
        &["api/**/*.proto"],
        &["api", "!api/a.proto"],
        &["/*", "!/api", "v?"],
        &["**/api/[a-c].*"],
        &["x y.md"],
    ] {
        setup.table("$", &format!("exclude = {patterns:?}"));
        setup.cas("sync").success().never_says("warning");
        let flags =
            patterns.iter().map(|pattern| format!("--exclude={pattern}")).collect::<Vec<_>>();
        let line =
            ["ls-files", "--cached", "--ignored"].into_iter().chain(flags.iter().map(|it| &**it));
        let (all, ignored) = (setup.repo.git(&["ls-files"]), setup.repo.git(&Vec::from_iter(line)));
        let mut kept =
            Vec::from_iter(all.lines().filter(|path| !ignored.lines().any(|it| it == *path)));
        let mut found = placed(&setup);
        kept.sort();
        found.sort();
        assert_eq!(found, kept, "{patterns:?}");
    }
}

#[test]
fn the_lock_file_pins_what_is_placed_and_new_patterns_keep_the_revision() {
    let setup = with_files();
    setup.table("$", "include = ['/api/**/*.proto', 'none']\nexclude = ['test/']");
    setup.cas("sync").success().stderr_has("the pattern `none` matches nothing");
    assert_eq!(placed(&setup), ["api/a.proto", "api/v1/b.proto"]);
    assert!(setup.world.read("cas.lock").contains("version = 2\n"));
    setup.push("2");
    setup.wipe(&[]);
    setup.cas("status --exact").success();

    setup.table("$", "include = ['api', '!v1', '!/lib/api', 'version']");
    setup.cas("sync --locked").failure(5).stderr_has("what it leaves out has changed");
    setup.cas("sync").success();
    assert_eq!(placed(&setup), ["api/README.md", "api/a.proto", "api/test/c.proto", "version"]);
    assert_eq!(setup.version("t"), "1");
    setup.table("$", "");
    setup.cas("sync --offline").success();
    assert!(setup.world.read("cas.lock").contains("version = 1\n") && setup.version("t") == "1");
}

#[test]
fn escaping_links_are_refused_omitted_or_kept() {
    let setup = Setup::new();
    setup.repo.symlink("sub/out", "/etc").symlink("sub/in", "main.tf").commit("links");
    let is_link = |name| setup.world.path("t").join(name).is_symlink();
    setup.table("$//sub", "escaping-links = 'refuse'");
    setup.cas("sync").failure(4);
    for (keys, is_kept) in [
        ("escaping-links = 'omit'", false),
        ("escaping-links = 'keep'", true),
        ("exclude = ['out']", false),
    ] {
        setup.table("$//sub", keys);
        setup.cas("sync").success();
        assert_eq!((is_link("out"), is_link("in")), (is_kept, true), "{keys}");
    }
    setup.repo.symlink("sub/top", "..").commit("a link to a directory that contains it");
    setup.table("$//sub", "escaping-links = 'omit'");
    setup.cas("update").success();
    assert_eq!(placed(&setup), ["in", "main.tf"]);
}

#[test]
fn a_wrong_key_is_named_with_its_line_and_what_to_write() {
    let setup = Setup::new();
    for (keys, line, advice) in [
        ("include = '*.tf'", 3, "a list, such as"),
        ("include = []", 1, "remove the key"),
        ("include = ['!a']", 1, "without `!`"),
        ("exclude = ['./docs']", 3, "write \"/docs\""),
        ("exclude = ['']", 3, "is empty"),
        ("[sources.u]\nsource = 'git::https://example.com/r.git?version=^1'", 3, "~>"),
        ("excludes = ['a']", 3, "`exclude`"),
        ("escaping_links = 'omit'", 3, "`escaping-links`"),
        ("escaping-links = 'allow'", 3, "`refuse`, `omit`, `keep`"),
        ("[modules]\nroots = 'live'", 4, "a list, such as"),
        ("[modules]\nroots = ['../live']", 4, "outside the project"),
        ("[modules]\nroots = ['live\\a']", 4, "put `/` between names"),
        ("[modules]\ntool = 'pulumi'", 4, "`terraform`"),
    ] {
        setup.table("$", keys);
        setup.cas("sync").failure(2).stderr_has(&format!("cas.toml:{line}: ")).stderr_has(advice);
    }
}
