//! Files get the modes that this run's umask allows, whichever run stored them.

use std::os::unix::fs::MetadataExt;

use crate::Setup;

fn modes(setup: &Setup, dest: &str) -> [String; 3] {
    let mode = |path| setup.stat(&format!("{dest}/{path}")).mode() & 0o777;
    ["d/file", "run", "d"].map(|path| format!("{:o}", mode(path)))
}

#[test]
fn each_target_has_the_modes_of_the_run_that_placed_it() {
    let (private, open) = (("077", ["400", "500", "700"]), ("022", ["444", "555", "755"]));
    for runs in [[private, open, private], [open, private, open]] {
        let setup = Setup::new(&[("d/file", "1")]);
        setup.repo.executable("run", "2").commit("second");
        for (index, (umask, _)) in runs.iter().enumerate() {
            let get = ["get", "--json", &setup.source, &format!("out-{index}")];
            let placed = setup.world.run_after(&format!("umask {umask}"), &get).json();
            assert_eq!(placed["cache"], if index == 0 { "miss" } else { "hit" });
            for (earlier, (_, expected)) in runs[..=index].iter().enumerate() {
                assert_eq!(&modes(&setup, &format!("out-{earlier}")), expected, "run {index}");
            }
        }
    }
}

#[test]
fn a_target_placed_under_another_umask_is_still_updated() {
    let setup = Setup::new(&[("same", "1"), ("changed", "1"), ("gone", "1")]);
    setup.world.run_after("umask 077", &["get", &setup.source, "out"]).success();
    let files = [("same", "1"), ("changed", "2")];
    let next = setup.release(&files);
    setup.world.run_after("umask 077", &["get", &next, "private"]).success();
    setup.world.run_after("umask 022", &["get", &next, "out"]).success();
    setup.assert_holds("out", &files);
    assert_eq!(setup.stat("out/changed").mode() & 0o777, 0o444);
}
