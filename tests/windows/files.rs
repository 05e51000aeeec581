//! Names, links and open files.

use std::process::Stdio;

use cas_testkit::Outcome;

use crate::Pc;

/// Opens a file as most programs do, so that it cannot be deleted, until its input ends.
const HOLDER: &str = r#"#include <stdio.h>
int main(int count, char **words) { return !fopen(words[1], "r") || (fputs("held\n", stderr), fflush(stderr), getchar() != EOF); }
"#;

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn drives_and_backslashes_work_in_addresses_and_targets() {
    let (pc, files) = (Pc::new(), [("sub/a", "1")]);
    pc.world.write("my src/sub/a", "1");
    pc.world.sh("tar -czf x.tar.gz -C 'my src' sub");
    let expected = pc.on_linux(&["get", "--json", "./my src", "linux"]).json()["tree"].clone();
    assert!(expected.is_string());
    let sources = [
        pc.spelled("my src"),
        pc.spelled("my src").replace('\\', "/"),
        r".\my src\".into(),
        pc.spelled("x.tar.gz"),
        format!("file:///{}", pc.spelled("x.tar.gz").replace('\\', "/")),
    ];
    for (index, source) in sources.iter().enumerate() {
        let dest = format!("out/{index}");
        assert_eq!(pc.world.get(source, &pc.spelled(&dest)).json()["tree"], expected, "{source}");
        pc.assert_holds(&dest, &files);
    }
    pc.world.get(&format!("{}//sub", pc.spelled("my src")), r"out\part").success();
    pc.assert_holds("out/part", &[("a", "1")]);
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn paths_may_be_longer_than_260_characters() {
    // Wine cannot tell the path of an open directory that is itself so long.
    let (pc, deep) = (Pc::new(), "a-directory-with-a-long-name/".repeat(3));
    let (file, dest) = (format!("{deep}{}", "file".repeat(50)), format!("{deep}out"));
    for content in ["1", "2"] {
        pc.world.get(&pc.release(&[(&file, content)]), &dest).success();
        pc.assert_holds(&dest, &[(&file, content)]);
    }
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn what_cannot_be_placed_is_refused_by_name_and_can_be_excluded() {
    let pc = Pc::new();
    pc.world.get(&pc.release(&[("kept", "1")]), "out").success();
    for name in ["aux.tf", "d/NUL", "a:b", "what?", "dot.", "KEPT"] {
        let source = pc.release(&[("kept", "2"), (name, "")]);
        for dest in ["new", "out"] {
            pc.world.get(&source, dest).failure(1).stderr_has(name);
        }
        pc.assert_holds("out", &[("kept", "1")]);
        assert!(!pc.world.path("new").exists());
    }

    let source = pc.release(&[("kept", "3"), ("aux.tf", "")]);
    let entry = format!("{{ source = '{source}', exclude = ['aux.tf'] }}");
    pc.world.write("cas.toml", format!("[sources]\nless = {entry}\n"));
    pc.world.run(["sync"]).success();
    pc.assert_holds("less", &[("kept", "3")]);
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_symlink_that_may_not_be_made_is_named() {
    let pc = Pc::new();
    pc.world.get(&pc.release(&[("file", "1")]), "out").success();
    pc.repo.write("file", "2").symlink("link", "file").commit("link");
    for dest in ["new", "out"] {
        pc.world.get(&pc.source(), dest).failure(1).stderr_has("link").stderr_has("Developer Mode");
    }
    assert!(!pc.world.path("new").exists());
    pc.assert_holds("out", &[("file", "1")]);
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn an_update_may_rename_by_case() {
    let pc = Pc::new();
    for files in [[("README", "1"), ("Dir/a", "2")], [("readme", "1"), ("dir/A", "3")]] {
        pc.world.get(&pc.release(&files), "out").success();
    }
    // Wine ignores a rename that changes only the case, so either spelling may be there.
    let paths = pc.world.snapshot("out").paths();
    let found = paths.iter().map(|it| (it.to_lowercase(), pc.world.read(format!("out/{it}"))));
    assert_eq!(
        Vec::from_iter(found),
        [("dir/a".into(), "3".into()), ("readme".into(), "1".into())]
    );
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn removing_one_name_of_a_file_leaves_its_others_read_only() {
    let pc = Pc::new();
    let first = pc.release(&[("changes", "1"), ("goes", "2")]);
    for dest in ["one", "two"] {
        pc.world.get(&first, dest).success();
    }
    pc.world.get(&pc.release(&[("changes", "3")]), "one").success();
    pc.assert_holds("one", &[("changes", "3")]);
    for file in ["two/changes", "two/goes", "one/changes"] {
        assert!(pc.world.path(file).metadata().unwrap().permissions().readonly(), "{file}");
    }
    pc.world.run(["store", "verify"]).success();
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_file_that_is_held_open_is_named_and_the_next_run_ends_the_update() {
    let pc = Pc::new();
    pc.world.write("hold.c", HOLDER);
    pc.world.sh("x86_64-w64-mingw32-gcc hold.c -o hold.exe");
    pc.world.get(&pc.release(&[("a", "1"), ("busy", "2"), ("z", "3")]), "out").success();
    let mut holder = Outcome::spawn(pc.wine("hold.exe").arg(r"out\busy").stdin(Stdio::piped()));
    Outcome::await_stderr(&mut holder, "held");

    let files = [("a", "4"), ("busy", "5"), ("z", "6")];
    let next = pc.release(&files);
    pc.world.get(&next, "out").failure(1).stderr_has("busy").stderr_has("may have it open");
    drop(holder.stdin.take());
    Outcome::wait(holder).success();
    pc.world.get(&next, "out").success();
    pc.assert_holds("out", &files);
}
