//! The dates of placed files, by which other tools tell that something has changed.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::Setup;

const YEAR_2000: i64 = 946_684_800;
const YEAR_2018: i64 = 1_514_764_800;

#[test]
fn a_linked_file_has_an_old_date_that_follows_from_its_content() {
    let setup = Setup::fetched(&[("a", "1"), ("b", "2"), ("c", "1")]);
    setup.world.get_with(&setup.source, "other", &["--store=second"]).success();
    let dates = |dest| ["a", "b", "c"].map(|name| setup.date(&format!("{dest}/{name}")));
    let [a, b, c] = dates("out");
    assert_ne!(a, b);
    assert_eq!(a, c);
    assert_eq!(dates("other"), [a, b, c]);
    assert!([a, b].iter().all(|date| (YEAR_2000..YEAR_2018).contains(date)), "{a}, {b}");
}

#[test]
fn other_content_has_another_date_even_if_the_target_and_its_record_were_deleted() {
    let setup = Setup::fetched(&[("a", "1")]);
    let before = setup.date("out/a");
    setup.world.sh("rm -r out home/.local");
    setup.world.get(&setup.release(&[("a", "2")]), "out").success();
    assert_ne!(setup.date("out/a"), before);
}

#[test]
fn an_update_dates_what_it_changes_or_adds_now_and_leaves_the_rest() {
    let setup = Setup::fetched(&[("same", "1"), ("changed", "2")]);
    let next = setup.release(&[("same", "1"), ("changed", "3"), ("added", "4")]);
    setup.world.get(&next, "fresh").success();
    let identity = |path| (setup.inode(path), setup.stat(path).modified().unwrap());
    let untouched = ["out/same", "fresh/changed", "fresh/added"];
    let before = untouched.map(identity);

    setup.world.write("start", "");
    setup.world.get(&next, "out").success();
    let (start, end) = (identity("start").1, SystemTime::now());
    for path in ["out/changed", "out/added"] {
        let date = identity(path).1;
        assert!(start < date && date <= end, "{path}: {date:?} is not in {start:?}..{end:?}");
        assert!(setup.stat(path).permissions().readonly());
    }
    assert_eq!(untouched.map(identity), before);

    let updated = identity("out/changed");
    assert_eq!(setup.world.get(&next, "out").json()["cache"], "hit");
    assert_eq!(identity("out/changed"), updated);
    setup.world.run(["store", "verify"]).success();
}

#[test]
fn updates_in_quick_succession_never_share_a_second() {
    for flags in [&[][..], &["--mutable"]] {
        let setup = Setup::new(&[("a", "0")]);
        let [one, two] = ["1", "2"].map(|content| setup.release(&[("a", content)]));
        let mut dates = HashSet::new();
        for source in [&one, &two, &one, &two] {
            setup.world.get_with(source, "out", flags).success();
            assert!(setup.stat("out/a").modified().unwrap() <= SystemTime::now());
            assert!(dates.insert(setup.date("out/a")), "{flags:?} gave a date twice: {dates:?}");
        }
    }
}

#[test]
fn a_file_that_differs_from_what_a_deleted_target_held_is_dated_now() {
    let setup = Setup::fetched(&[("same", "1"), ("changed", "2")]);
    let (same, next) = (setup.date("out/same"), setup.release(&[("same", "1"), ("changed", "3")]));
    setup.world.sh("rm -r out && touch start");
    setup.world.get(&next, "out").success();
    assert!(
        setup.stat("out/changed").modified().unwrap() > setup.stat("start").modified().unwrap()
    );
    assert_eq!(setup.date("out/same"), same);
}

#[test]
fn the_targets_of_one_run_share_each_changed_file() {
    let setup = Setup::new(&[("a", "0")]);
    for content in ["1", "2"] {
        let source = setup.release(&[("a", content)]);
        setup.world.write("cas.toml", format!("[sources]\nx = '{source}'\ny = '{source}'"));
        setup.world.run(["sync"]).success();
    }
    assert!(setup.date("x/a") > YEAR_2018);
    assert_eq!(setup.inode("x/a"), setup.inode("y/a"));
    assert_eq!(setup.stat("x/a").nlink(), 2);
    setup.world.run(["status"]).success();
}

#[test]
fn a_write_to_a_file_that_an_update_placed_is_still_noticed() {
    let setup = Setup::fetched(&[("a", "1")]);
    setup.world.get(&setup.release(&[("a", "2")]), "out").success();
    setup.world.sh("chmod u+w out/a && printf x >out/a && chmod u-w out/a");
    setup.world.get(&setup.release(&[("a", "3")]), "out").failure(1).stderr_has("a (changed)");
    setup.assert_holds("out", &[("a", "x")]);
}

#[test]
fn blobs_with_the_one_date_of_earlier_versions_are_hits_and_show_a_change() {
    let setup = Setup::new(&[("a", "0")]);
    let [one, two] = ["1", "2"].map(|content| setup.release(&[("a", content)]));
    setup.world.get(&one, "one").success();
    setup.world.get(&two, "two").success();
    setup.world.sh(&format!("find store/blobs -type f -exec touch -d @{YEAR_2000} {{}} +"));
    setup.server.stop();

    for (source, dest) in [(&one, "one"), (&one, "new-one"), (&two, "new-two")] {
        assert_eq!(setup.world.get(source, dest).json()["cache"], "hit");
    }
    assert_ne!(setup.date("new-one/a"), setup.date("new-two/a"));
    assert_eq!(setup.date("one/a"), YEAR_2000, "a file that did not change keeps its date");
    setup.world.get(&two, "one").success();
    setup.assert_holds("one", &[("a", "2")]);
    setup.world.run(["store", "verify"]).success();
}
