//! A lock file that git's merge has left with conflict markers.

use crate::Setup;

/// Commits each side's `cas.lock` on a branch, and merges them. The repository moves on after each.
fn merged(style: &str, sides: [&[(&str, &str)]; 2], wanted: &[(&str, &str)]) -> Setup {
    let setup = Setup::new();
    let git = |line: &str| {
        format!("git -c user.name=n -c user.email=e -c merge.conflictStyle={style} {line}")
    };
    setup.world.write("cas.lock", "version = 1\n");
    setup
        .world
        .sh(&format!("git init -q -b base . && git add cas.lock && {}", git("commit -qm base")));
    for (index, side) in sides.into_iter().enumerate() {
        setup.world.sh(&format!("rm -rf a b both && git switch -qc side{index} base"));
        setup.manifest(side);
        setup.cas("sync").success();
        setup.world.sh(&git("commit -qam side"));
        setup.push(&(index + 2).to_string());
    }
    setup.world.sh(&format!("! {}", git("merge side0")));
    setup.manifest(wanted);
    setup
}

#[test]
fn both_sides_pins_are_kept() {
    for style in ["merge", "diff3", "zdiff3"] {
        let setup = merged(
            style,
            [&[("a", "$")], &[("b", "$?ref=main")]],
            &[("a", "$"), ("b", "$?ref=main")],
        );
        let conflicted = setup.world.read("cas.lock");
        for line in ["sync --locked", "status", "sync a", "store export b.cas"] {
            setup
                .cas(line)
                .failure(2)
                .stderr_has("markers of a merge conflict")
                .stderr_has("run `cas sync`");
        }
        assert_eq!(setup.world.read("cas.lock"), conflicted);
        setup.world.write("cas.lock", conflicted.replace('\n', "\r\n"));
        setup.cas("sync --offline").success().stderr_has("both sides' pins are kept");
        assert_eq!([setup.version("a"), setup.version("b")], ["1", "2"]);
        setup.cas("sync --locked").success().never_says("warning");
    }
}

#[test]
fn where_they_disagree_cas_toml_decides_or_the_source_is_resolved_anew() {
    let sides = [&[("a", "$?ref=main"), ("both", "$")][..], &[("a", "$//sub"), ("both", "$")]];
    let setup = merged("merge", sides, sides[0]);
    setup.cas("sync --offline").failure(3);
    setup.cas("sync").success().stderr_has("resolved anew: both");
    assert_eq!([setup.version("a"), setup.version("both")], ["1", "3"]);

    setup.world.write("cas.toml", "[sources]\n<<<<<<< HEAD\n=======\n>>>>>>> other\n");
    setup.cas("sync").failure(2).stderr_has("cas.toml:2: it has the markers of a merge conflict");
}

/// One branch holds a source at the revision that it has, and the other updates it.
#[test]
fn one_sides_address_never_gets_the_others_revision() {
    for is_range in [true, false] {
        let setup = Setup::new();
        setup.repo.tag("v1.0.0");
        let git =
            |line: &str| setup.world.sh(&format!("git -c user.name=n -c user.email=e {line}"));
        let commit = format!("$?ref={}", setup.repo.rev_parse("HEAD"));
        let (loose, held) =
            if is_range { ("$?version=~> 1.0", "$?version=1.0.0") } else { ("$", &*commit) };
        setup.manifest(&[("t", loose)]);
        setup.cas("sync").success();
        ["init -qb main .", "add cas.*", "commit -qm base", "switch -qc hold"]
            .into_iter()
            .for_each(git);
        setup.manifest(&[("t", held)]);
        setup.cas("sync").success();
        ["commit -qam hold", "switch -q main"].into_iter().for_each(git);
        setup.push("2");
        setup.repo.tag("v1.1.0");
        setup.cas("update").success();
        ["commit -qam bump", "merge hold || true"].into_iter().for_each(git);
        setup.cas("sync --locked").failure(if is_range { 2 } else { 5 });
        setup.cas(if is_range { "sync" } else { "update" }).success();
        assert_eq!(setup.version("t"), "1");
    }
}
