//! What one system wrote serves the other.

use cas_testkit::{Reply, Server, tar};

use crate::Pc;

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn one_lock_file_serves_both_systems() {
    let pc = Pc::new();
    let archive = tar::tarball(&[("top/é.txt", "accent"), ("top/crlf.txt", "a\r\nb\n")]);
    let site = Server::http(move |_| Reply::ok(archive.clone()).header("ETag", "\"1\""));
    pc.repo.write("m/main.tf", "# 1\n").write("m/old", "").executable("run.sh", "true\n");
    pc.repo.commit("first");
    let (git, http) = (pc.source(), site.url("/a.tar.gz//top"));
    let project = format!(
        "[modules]\nroots = ['live/*']\n[sources]\n'vendor/git' = '{git}'\n'vendor/tar' = '{http}'\n"
    );
    for side in ["linux", "windows"] {
        pc.world.write(format!("{side}/cas.toml"), &project);
        let call = "module \"near\" {\n  source = \"./near\"\n}\n";
        pc.world.write(format!("{side}/live/a/main.tf"), call);
        let call = format!("module \"far\" {{\n  source = \"git::{git}//m\"\n}}\n");
        pc.world.write(format!("{side}/live/a/near/main.tf"), call);
    }
    let assert_alike = || {
        let list = "live/a/.terraform/modules/modules.json";
        for file in
            ["cas.lock", list, "vendor/git/m/main.tf", "vendor/tar/é.txt", "vendor/tar/crlf.txt"]
        {
            let [windows, linux] =
                ["windows", "linux"].map(|it| pc.world.read(format!("{it}/{file}")));
            assert_eq!(windows, linux, "{file}");
        }
        pc.world.run(["-C", "windows", "status", "--exact"]).success();
    };

    pc.on_linux(&["-C", "linux", "sync"]).success();
    pc.world.write("windows/cas.lock", pc.world.read("linux/cas.lock"));
    pc.world.run(["-C", "windows", "sync", "--locked"]).success();
    assert_alike();

    pc.repo.write("m/main.tf", "# 2\n").remove("m/old").commit("second");
    pc.world.run(["-C", "windows", "update"]).success();
    pc.on_linux(&["-C", "linux", "update"]).success();
    assert_alike();
    assert_eq!(pc.world.read("windows/vendor/git/m/main.tf"), "# 2\n");
    assert!(!pc.world.path("windows/vendor/git/m/old").exists());
    pc.world.run(["store", "verify"]).success();
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_bundle_from_windows_keeps_exec_bits() {
    let pc = Pc::new();
    pc.repo.executable("run.sh", "true\n").write("same", "true\n").commit("first");
    pc.world.write("cas.toml", format!("[sources]\nout = '{}'\n", pc.source()));
    pc.world.run(["sync"]).success();
    pc.world.run(["store", "export", "all.cas"]).success();
    pc.world.sh("rm -r out home/.local");

    pc.on_linux(&["store", "import", "all.cas"]).success();
    pc.on_linux(&["sync", "--locked", "--offline"]).success();
    pc.world.sh("test -x out/run.sh && ! test -x out/same");
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_path_that_was_typed_with_backslashes_is_saved_with_slashes() {
    let pc = Pc::new();
    pc.world.write("p/lib/one/a", "1");
    pc.world.write("p/cas.toml", "");
    pc.world.run(["-C", "p", "add", r".\lib\one", r"vendor\one"]).success();
    assert!(pc.world.read("p/cas.toml").contains(r#""vendor/one" = "./lib/one""#));
    pc.on_linux(&["-C", "p", "status", "--exact"]).success();
}
