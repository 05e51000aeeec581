//! Random histories, fetched in random order into one target.

use std::collections::BTreeMap;

use cas_testkit::{GitServer, Repo};
use fastrand::Rng;

use crate::{cloned, fsck, source, world};

const COMMITS: usize = 12;

/// Few enough that a file and a directory often want the same path.
const NAMES: [&str; 12] = [
    "a",
    "a.b",
    "a-",
    "a0",
    "with space",
    "-dash",
    "quo\"te",
    "back\\slash",
    "new\nline",
    "日本",
    ".hidden",
    "*?[",
];

/// Each path's mode and content.
type Files = BTreeMap<String, (&'static str, Vec<u8>)>;

fn mutate(files: &mut Files, rng: &mut Rng) {
    let path = (0..rng.usize(1..=3))
        .map(|_| NAMES[rng.usize(..NAMES.len())])
        .collect::<Vec<_>>()
        .join("/");
    let Some(old) = rng.choice(files.keys()).cloned().filter(|_| rng.u8(..3) > 0) else {
        let text = cas_testkit::noise(rng.u64(..4), rng.usize(..3000));
        return place(files, path, ("100644", text));
    };
    let (mode, mut content) = files.remove(&old).unwrap();
    match rng.u8(..7) {
        0 => {}
        1 => place(files, path, (mode, content)),
        2 => place(files, format!("{old}/inside"), (mode, content)),
        3 => place(files, old.split('/').next().unwrap().into(), (mode, content)),
        4 => place(files, old, ("120000", b"dangling".to_vec())),
        5 => place(files, old, (if mode == "100755" { "100644" } else { "100755" }, content)),
        _ => {
            content.extend(b"edited");
            place(files, old, (mode, content));
        }
    }
}

/// Adds a file, removing whatever is in its way.
fn place(files: &mut Files, path: String, file: (&'static str, Vec<u8>)) {
    let holds = |outer: &str, inner: &str| inner.starts_with(&format!("{outer}/"));
    files.retain(|other, _| !holds(other, &path) && !holds(&path, other));
    files.insert(path, file);
}

/// Makes the branches `b0`, `b1` and so on, each on a random earlier one, some as merges.
fn grow(repo: &Repo, rng: &mut Rng) {
    let (mut trees, mut script) = (Vec::<Files>::new(), Vec::new());
    for n in 0..COMMITS {
        let parents = [rng.choice(0..n), rng.choice(0..n).filter(|_| rng.bool())];
        let mut files = parents[0].map(|parent| trees[parent].clone()).unwrap_or_default();
        (0..if n == 0 { 40 } else { 8 }).for_each(|_| mutate(&mut files, rng));

        script.extend(
            format!("commit refs/heads/b{n}\ncommitter T <t@example.com> {n} +0000\ndata 0\n")
                .bytes(),
        );
        for (keyword, parent) in ["from", "merge"].iter().zip(parents.iter().flatten()) {
            script.extend(format!("{keyword} refs/heads/b{parent}\n").bytes());
        }
        script.extend(b"deleteall\n");
        for (path, (mode, content)) in &files {
            script.extend(format!("M {mode} inline {path:?}\ndata {}\n", content.len()).bytes());
            script.extend(content);
        }
        trees.push(files);
    }
    repo.git_with_input(&["fast-import"], &script);
}

fn check(seed: u64, server: &GitServer, init: fn(std::path::PathBuf) -> Repo) {
    let (world, repo, mut rng) = (world(), init(server.root().join("r")), Rng::with_seed(seed));
    grow(&repo, &mut rng);
    let mut order: Vec<_> = (0..COMMITS).chain(0..3).collect();
    rng.shuffle(&mut order);
    for (step, n) in order.into_iter().enumerate() {
        let commit = repo.rev_parse(&format!("b{n}"));
        // A short id brings all history, after which nothing is left to download.
        let short = (step > COMMITS / 2).then(|| commit[..10].to_owned());
        let name = rng
            .choice([Some(format!("b{n}")), Some(commit.clone()), short])
            .flatten()
            .unwrap_or(commit.clone());
        let depth = format!("--clone-depth={}", rng.choice([1, 1, 1, 2, 3]).unwrap());

        let outcome = world.get_with(&source(server, &name), "out", &[&depth]);
        assert_eq!(outcome.never_says("warning").json()["revision"], *commit);
        world.snapshot("out").assert_eq(&cloned(&repo, &commit));
        fsck(&world);
    }
}

#[test]
fn version_2() {
    check(1, &GitServer::http(), Repo::init);
    check(2, &GitServer::http(), Repo::init_sha256);
}

#[test]
fn version_0() {
    check(3, &GitServer::v0(), Repo::init);
    check(4, &GitServer::v0(), Repo::init_sha256);
}
