//! Every way by which a tree can arrive, as `docs/security.md` lists them. Each tries to place the
//! files of `theirs`, where it can under the name of `ours`.

use std::fs;

use super::*;

struct Way {
    /// The first cell of its row in the manual.
    name: &'static str,
    /// Sets the scene with no policy, and gives the command that fills `out`.
    prepare: fn(&World, &Forge) -> String,
    voucher: Voucher,
    /// The exit code when nobody vouches: 4, or 1 if an allowed remote was asked and lacks it.
    code: i32,
    /// As the audit log has it.
    from: &'static str,
}

#[derive(Clone, Copy)]
enum Voucher {
    Remote,
    Directory,
    Bundle,
    RemoteCache,
}

const WAYS: [Way; 9] = [
    Way {
        name: "A fetch",
        prepare: |_, forge| format!("get {} out", forge.source("theirs")),
        voucher: Voucher::Remote,
        code: 4,
        from: "remote",
    },
    Way {
        name: "A hit",
        prepare: |world, forge| {
            world.get(&forge.source("theirs"), "first").success();
            format!("get {} out", forge.pinned("ours"))
        },
        voucher: Voucher::Remote,
        code: 1,
        from: "store",
    },
    Way {
        name: "A lock file",
        prepare: |world, forge| {
            lock(world, &forge.pinned("theirs"), &[]);
            disguise(world)
        },
        voucher: Voucher::Remote,
        code: 1,
        from: "store",
    },
    Way {
        name: "A nested source",
        prepare: |world, forge| {
            lock(world, &forge.source("ours-outer"), &[]);
            strip_via(world);
            "sync --locked".into()
        },
        voucher: Voucher::Remote,
        code: 4,
        from: "store",
    },
    Way {
        name: "A module call",
        prepare: |world, forge| {
            modules::call(world, &[("out", &forge.pinned("theirs"))]);
            world.run(["modules"]).success();
            world.sh("rm -rf .terraform && ln -s .terraform/modules/out out");
            world.write("main.tf", world.read("main.tf").replace("/theirs", "/ours"));
            disguise(world).replace("sync", "modules")
        },
        voucher: Voucher::Remote,
        code: 1,
        from: "store",
    },
    Way {
        name: "A local directory",
        prepare: |world, _| {
            world.write("theirs/file", "theirs");
            "get ./theirs out".into()
        },
        voucher: Voucher::Directory,
        code: 4,
        from: "directory",
    },
    Way {
        name: "A bundle",
        prepare: |world, forge| {
            lock(world, &forge.pinned("theirs"), &[]);
            world.run(["store", "export", "bundle"]).success();
            fs::remove_dir_all(world.store()).unwrap();
            world.run(["store", "import", "bundle"]).success();
            disguise(world)
        },
        voucher: Voucher::Bundle,
        code: 1,
        from: "store",
    },
    Way {
        name: "The remote cache",
        prepare: |world, forge| {
            let flag = fill_cache(world, forge);
            format!("{} {flag}", disguise(world))
        },
        voucher: Voucher::RemoteCache,
        code: 1,
        from: "remote-cache",
    },
    Way {
        name: "A trusted key",
        prepare: |world, forge| {
            format!("get {} out --trust-keys {}", forge.pinned("ours"), fill_cache(world, forge))
        },
        voucher: Voucher::Remote,
        code: 1,
        from: "remote-cache",
    },
];

/// Makes a lock file for `source`, and leaves its target missing.
fn lock(world: &World, source: &str, flags: &[&str]) {
    world.write("cas.toml", format!("sources.out = '{source}'"));
    world.run(["sync"].iter().chain(flags)).success();
    fs::remove_dir_all(world.path("out")).unwrap();
}

/// Edits the project to say `ours` for `theirs`.
fn disguise(world: &World) -> String {
    for file in ["cas.toml", "cas.lock"] {
        // A seal only guards against accidents.
        world.write(
            file,
            world.read(file).replace("/theirs", "/ours").replace("seal =", "# seal ="),
        );
    }
    "sync --locked".into()
}

/// Edits the lock file, which has one entry, to say nothing of the sources that it leads to.
fn strip_via(world: &World) {
    let lock = world.read("cas.lock");
    let via = lock.find(".via]]").unwrap();
    world.write("cas.lock", &lock[..lock[..via].rfind('\n').unwrap()]);
}

fn cache(world: &World) -> String {
    format!("file://{}", world.path("cache").display())
}

/// Leaves `theirs` in a remote cache and not in the store, and gives the flag that names the cache.
fn fill_cache(world: &World, forge: &Forge) -> String {
    let flag = format!("--remote={}", cache(world));
    fs::create_dir(world.path("cache")).unwrap();
    lock(world, &forge.pinned("theirs"), &[&flag, "--remote-write"]);
    fs::remove_dir_all(world.store()).unwrap();
    flag
}

#[test]
fn the_manual_lists_these_ways() {
    let manual = include_str!("../../docs/security.md");
    let table = manual.split_once("| A tree arrives by |").unwrap().1.lines().skip(2);
    let listed: Vec<_> = table.map_while(|row| Some(row.split('|').nth(1)?.trim())).collect();
    assert_eq!(listed, WAYS.map(|way| way.name));
}

#[test]
fn a_tree_is_placed_only_if_what_vouches_for_it_is_allowed() {
    let forge = Forge::new();
    let (ours, theirs) = (forge.url("ours*"), forge.url("theirs"));
    for Way { name, prepare, voucher, code, from } in WAYS {
        println!("{name}");
        let world = world();
        let command = prepare(&world, &forge);
        let local = format!("file://{}", world.path("theirs").display());
        let all_but_theirs = [
            format!("sources.allow = ['{ours}']"),
            format!("sources.deny = ['{theirs}', '{local}']"),
        ];
        let shared =
            |entry: &str| format!("{}\nsources.allow-shared = [{entry}]", all_but_theirs[0]);
        let (refusing, allowing, supplier) = match voucher {
            Voucher::Remote => (
                all_but_theirs.to_vec(),
                format!("sources.allow = ['{ours}', '{theirs}']"),
                Some(theirs.clone()),
            ),
            Voucher::Directory => {
                (all_but_theirs.to_vec(), format!("sources.allow = ['{local}']"), None)
            }
            Voucher::Bundle => {
                let refusing = vec![shared("'s3://*'"), "sources.allow-shared = false".into()];
                (refusing, shared("'bundles'"), Some("bundle".into()))
            }
            Voucher::RemoteCache => {
                let refusing = vec![shared("'bundles'"), "sources.allow-shared = false".into()];
                (refusing, shared(&format!("'{}'", cache(&world))), Some(cache(&world)))
            }
        };

        let run = |rules: &str| {
            set_policy(&world, rules);
            world.run(command.split(' '))
        };
        world.sh("mkdir -p store && cp -a store prepared");
        for rules in refusing {
            run(&rules).failure(code);
            assert!(!world.path("out").exists());
            assert_eq!(last_source(&world)["tree"], Value::Null);
        }
        world.sh("rm -rf store && mv prepared store");
        run(&allowing).success();
        assert!(
            ["out/file", "out/inner/file"]
                .iter()
                .any(|it| fs::read(world.path(it)).is_ok_and(|it| it == b"theirs"))
        );
        let line = last_source(&world);
        assert_eq!(line["from"], from);
        let suppliers = line["supplied_by"].as_array().unwrap();
        assert!(
            supplier.map_or(suppliers.is_empty(), |it| suppliers.contains(&it.into())),
            "{line}"
        );
    }
}

#[test]
fn a_disguised_lock_entry_is_asked_of_the_remote_that_it_names() {
    let (world, forge) = (world(), Forge::new());
    lock(&world, &forge.pinned("theirs"), &[]);
    disguise(&world);
    set_policy(&world, &format!("sources.allow = ['{}']", forge.url("ours")));
    forge.server.take_requests();
    world.run(["sync", "--locked"]).failure(1).stderr_has("no record that it came from");
    let asked = forge.server.take_lines();
    assert!(!asked.is_empty() && asked.iter().all(|line| line.contains("/ours/")), "{asked:?}");
    world.run(["sync", "--locked", "--offline"]).failure(3);
}

#[test]
fn bundles_and_the_remote_cache_are_allowed_unless_a_rule_says_otherwise() {
    let (world, forge) = (world(), Forge::new());
    let flag = fill_cache(&world, &forge);
    set_policy(&world, &format!("sources.allow = ['{}']", forge.url("theirs")));
    forge.server.stop();
    world.run(["sync", "--locked", "--offline", &flag]).success();
    world.run(["store", "export", "bundle"]).success();
    world.sh("rm -rf out store");
    world.run(["store", "import", "bundle"]).success();
    world.run(["sync", "--locked", "--offline"]).success();
    assert_eq!(world.read("out/file"), "theirs");
}

#[test]
fn the_configurations_remote_cache_is_used_unless_the_command_names_none() {
    let (world, forge) = (world(), Forge::new());
    fill_cache(&world, &forge);
    world.write("home/.config/cas/config.toml", format!("remote.url = '{}'", cache(&world)));
    world.run(["sync", "--locked", "--offline", "--remote", ""]).failure(3);
    world.run(["sync", "--locked", "--offline"]).success();
}

#[test]
fn what_a_page_points_at_is_judged_though_the_lock_file_leaves_it_out() {
    // A signed address is recorded only by what it came to.
    for query in ["", "&signature=abc"] {
        let (world, theirs) = (world(), Server::http(file));
        let target = theirs.url(&format!("/a.txt?archive=false{query}"));
        let page = Server::http(move |_| Reply::status(204).header("X-Terraform-Get", &target));
        let source = page.url("/module/");
        lock(&world, &source, &[]);
        strip_via(&world);
        set_policy(&world, &format!("sources.deny = ['{}']", theirs.url("")));
        world.run(["sync", "--locked"]).failure(4).stderr_has("`sources.deny`");
        world.get_with(&source, "out", &["--offline"]).failure(4).stderr_has("`sources.deny`");
        set_policy(&world, &format!("sources.allow = ['{}', '{}']", page.url(""), theirs.url("")));
        world.run(["sync", "--locked", "--offline"]).success();
        world.get_with(&source, "other", &["--offline"]).success();
    }
}

#[test]
fn a_tree_with_no_record_of_its_suppliers_is_vouched_for_by_its_keys() {
    let (world, forge) = (world(), Forge::new());
    lock(&world, &forge.source("ours-outer"), &[]);
    fs::remove_dir_all(world.path("store/provenance")).unwrap();
    set_policy(&world, &format!("sources.allow = ['{}']", forge.url("*")));
    world.run(["sync", "--locked", "--offline"]).success();
    assert_eq!(
        last_source(&world)["supplied_by"],
        json!([forge.url("ours-outer"), forge.url("theirs")])
    );
}

#[test]
fn the_record_of_suppliers_goes_with_its_tree() {
    let (world, forge) = (world(), Forge::new());
    world.get(&forge.source("ours"), "out").success();
    for (limit, records) in [("--max-size=1GiB", 1), ("--max-size=0", 0)] {
        world.run(["store", "gc", limit]).success();
        assert_eq!(fs::read_dir(world.path("store/provenance")).unwrap().count(), records);
    }
}

#[test]
fn a_sparse_fetch_has_its_suppliers_too() {
    let (world, forge) = (world(), Forge::new());
    set_policy(&world, "");
    lock(&world, &format!("{}//inner", forge.source("ours-outer")), &["--sparse"]);
    let suppliers = json!([forge.url("ours-outer"), forge.url("theirs")]);
    assert_eq!(last_source(&world)["supplied_by"], suppliers);
    strip_via(&world);
    set_policy(&world, &format!("sources.deny = ['{}']", forge.url("theirs")));
    world.run(["sync", "--locked", "--sparse"]).failure(4).stderr_has("`sources.deny`");
    set_policy(&world, &format!("sources.allow = ['{}']", forge.url("*")));
    world.run(["sync", "--locked", "--sparse", "--offline"]).success();
}
