//! `.gitattributes`, applied as a checkout on Linux applies it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cas_testkit::{GitServer, Repo};

use crate::{assert_gets, checked_get, source, world};

/// Commits the files as they are, and only then adds `rules`, so that git does not clean them.
fn commit_under(repo: &Repo, rules: &[(&Path, &str)]) -> String {
    repo.commit("content");
    for (directory, text) in rules {
        let path = directory.join(".gitattributes");
        cas_testkit::stdout_of(
            repo.write(&path, text).command().arg("update-index").arg("--add").arg(path),
            b"",
        );
    }
    let commit =
        repo.git(&["commit-tree", "-p", "HEAD", "-m", "rules", &repo.git(&["write-tree"])]);
    repo.git(&["update-ref", "HEAD", &commit]);
    commit
}

#[test]
fn each_attribute_meets_each_kind_of_content() {
    let attributes = [
        "text",
        "text=auto",
        "text eol=crlf",
        "text eol=lf",
        "text=auto eol=crlf",
        "eol=crlf",
        "-text eol=crlf",
        "binary eol=crlf",
        "-crlf eol=crlf",
        "crlf=input eol=crlf",
        "ident",
        "ident eol=crlf",
        "export-ignore export-subst filter=unknown",
        "working-tree-encoding=UTF-8",
        "working-tree-encoding=UTF-16",
        "working-tree-encoding=UTF-16LE eol=crlf",
        "working-tree-encoding=UTF-16LE-BOM",
        "working-tree-encoding=UTF-32BE",
        "working-tree-encoding=ISO-8859-1",
        "working-tree-encoding=windows-1251",
        "working-tree-encoding=SHIFT-JIS",
        "working-tree-encoding=nonsense",
    ];
    let contents = [
        "",
        "one\ntwo\n",
        "one\r\ntwo\nthree",
        "lone\rreturn\n",
        "nul\0\n",
        "café\n",
        "привет\n",
        "日本語\n",
        "$Id$ $Id: 1234 $\n$Id: other tool $ $Id:\n$ $Identity$ $Format:%H$ $Id",
    ];
    let (world, server) = (world(), GitServer::http());
    world.write("home/.gitconfig", "[core]\nautocrlf = true\neol = crlf\n");
    let repo = server.repo("r");
    let mut rules = String::new();
    for (rule, attributes) in attributes.iter().enumerate() {
        rules += &format!("*.{rule} {attributes}\n");
        for (n, content) in contents.iter().enumerate() {
            repo.write(format!("{n}.{rule}"), content);
        }
    }
    let commit = commit_under(&repo, &[(Path::new(""), &rules)]);
    checked_get(&world, &source(&server, "main"), &repo, &commit)
        .stderr_has("cannot be encoded as nonsense");
}

#[test]
fn rules_nest_and_override_as_in_git() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let odd =
        Path::new(OsStr::from_bytes(if cfg!(target_os = "linux") { b"odd\xff" } else { b"odd" }));
    let directories = ["", "a", "a/b", "a/b/c", "z", "with space"].map(Path::new);
    for directory in directories.iter().chain([&odd]) {
        for name in ["x.bat", "X.BAT", "top", "x.txt"] {
            repo.write(directory.join(name), "$Id$\nline\n");
        }
    }
    repo.symlink("link.bat", "x.bat").symlink("z/.gitattributes", "../a/.gitattributes");
    let root = "[attr]dos text eol=crlf\n*.bat dos\n/top ident\na/**/*.txt ident\n\"with space/top\" dos\nz/ ident\n";
    let rules = [
        (Path::new(""), root),
        (Path::new("a"), "[attr]dos ident\n*.bat !eol\nb/top dos\n"),
        (Path::new("a/b/c"), "* -ident\r\n*.bat eol=crlf\r\n"),
        (odd, "/x.txt eol=crlf\n"),
    ];
    assert_gets(&world, &source(&server, "main"), &repo, &commit_under(&repo, &rules));

    // The same blobs under other rules must not be served from the first checkout.
    let commit = commit_under(&repo, &[(Path::new(""), "*.txt eol=crlf\ntop eol=crlf ident\n")]);
    assert_gets(&world, &source(&server, "main"), &repo, &commit);
}

#[test]
fn line_ends_change_in_files_too_large_for_memory() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    // An odd period, so that some piece ends between a CR and its LF.
    let mixed = "\r\n\r\n\r\n\n".repeat(700_000);
    let text = "a line of text\n".repeat(300_000);
    repo.config("core.bigFileThreshold", "1m")
        .write("mixed.always", &mixed)
        .write("mixed.auto", &mixed);
    repo.write("text.auto", &text).write("binary.auto", text + "\0");
    let rules = "*.always text eol=crlf\n*.auto text=auto eol=crlf\n";
    let commit = commit_under(&repo, &[(Path::new(""), rules)]);
    let policy = world.write("policy.toml", "[limits]\nmemory = \"8MiB\"\n");
    assert_gets(&world.with_env("CAS_POLICY", policy), &source(&server, "main"), &repo, &commit);
}
