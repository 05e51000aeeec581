//! `X-Terraform-Get` and the `terraform-get` meta tag.

use cas_testkit::tar::tarball;
use cas_testkit::{GitServer, Reply};

use crate::site::Site;
use crate::{assert_absent, assert_files, sha256, world};

const HTML: (&str, &str) = ("Content-Type", "text/html; charset=utf-8");

/// A site with a module at `/files/m.tgz`.
fn with_module(site: Site) -> Site {
    site.put("/files/m.tgz", tarball(&[("top/sub/main.tf", "1")]));
    site
}

#[test]
fn a_directory_is_asked_as_terraform_asks() {
    let (world, site) = (world(), with_module(Site::new()));
    let url = site.put_with("/vpc/", "", &[("X-Terraform-Get", &site.url("/files/m.tgz"))]);
    world.get(&format!("{url}?v=1+2"), "out").success();
    assert_files(&world, "out", &[("top/sub/main.tf", "1")]);
    assert_eq!(
        site.take_lines(),
        ["GET /vpc/?v=1+2&terraform-get=1", "HEAD /files/m.tgz", "GET /files/m.tgz"]
    );
    assert_eq!(world.get(&format!("{url}?v=1+2"), "out").json()["cache"], "hit");
    site.stop();
    world.get_with(&format!("{url}?v=1+2"), "offline", &["--offline"]).success();
}

#[test]
fn a_relative_location_starts_at_the_url_that_answered() {
    let site = with_module(Site::wrapped(|request, reply| match request.path() {
        "/moved/a/b" => Reply::redirect(302, "/files/vpc"),
        _ => reply,
    }));
    let world = world();
    for location in ["./m.tgz//top", "../files/m.tgz//*", "/files/m.tgz//top"] {
        site.put_with("/files/vpc", "", &[("X-Terraform-Get", location)]);
        world.get(&site.url("/moved/a/b//sub"), "out").success();
        assert_files(&world, "out", &[("main.tf", "1")]);
    }
}

#[test]
fn a_location_may_be_any_remote_address() {
    let (world, site, git) = (world(), Site::new(), GitServer::http());
    git.repo("m").write("main.tf", "1").commit("first");
    let location = format!("git::{}?ref=main", git.url("/m"));
    world.get(&site.put_with("/vpc", "", &[("X-Terraform-Get", &location)]), "out").success();
    assert_files(&world, "out", &[("main.tf", "1")]);
}

#[test]
fn the_meta_tag_is_read_from_untidy_html() {
    let (world, site) = (world(), with_module(Site::new()));
    for (path, tag) in [
        ("/a/", r#"<meta name="terraform-get" content="/files/m.tgz?a=1&amp;b=2" />"#),
        ("/b", "<META Content='/files/m.tgz?a=1&b=2' NAME=terraform-get>"),
    ] {
        let decoy = r#"<!-- <meta name="terraform-get" content="/no"> -->"#;
        let page =
            format!("<!doctype html><head><meta charset=utf-8><title>A & B</title>{decoy}{tag}");
        world.get(&site.put_with(path, page, &[HTML]), "out").success();
        assert!(site.take_lines().contains(&"HEAD /files/m.tgz?a=1&b=2".into()));
    }
}

#[test]
fn a_server_may_answer_only_when_asked() {
    let site = with_module(Site::wrapped(|request, reply| match &*request.target {
        "/vpc-1.0?terraform-get=1" => Reply::status(204).header("X-Terraform-Get", "/files/m.tgz"),
        _ => reply,
    }));
    let world = world();
    world.get(&site.url("/vpc-1.0"), "out").success();
    assert_files(&world, "out", &[("top/sub/main.tf", "1")]);
    world.get(&site.url("/other"), "bad").failure(1).stderr_has("not found");
}

#[test]
fn a_page_that_points_nowhere_is_a_file_and_no_directory() {
    let (world, site) = (world(), with_module(Site::new()));
    let page = r#"<html><body><meta name="terraform-get" content="/files/m.tgz">"#;
    world.get(&site.put_with("/about", page, &[HTML]), "out").success();
    assert_files(&world, "out", &[("about", page)]);
    let outcome = world.get(&site.put_with("/about/", page, &[HTML]), "bad");
    outcome.failure(1).stderr_has("no `X-Terraform-Get` header");
}

#[test]
fn a_checksum_is_not_escaped_by_pointing_elsewhere() {
    let (world, site) = (world(), with_module(Site::new()));
    let url = site.put_with("/vpc", "", &[("X-Terraform-Get", "/files/m.tgz")]);
    world.get(&format!("{url}?checksum={}", "0".repeat(64)), "out").failure(5);
}

#[test]
fn loops_and_local_paths_are_refused() {
    let (world, site) = (world(), Site::new());
    world.write("private/key", "1");
    let private = format!("file://{}", world.path("private").display());
    for location in ["/vpc/", &private] {
        let url = site.put_with("/vpc/", "", &[("X-Terraform-Get", location)]);
        world.get(&url, "out").failure(4);
        assert!(site.take_requests().len() < 20);
        assert_absent(&world, "out");
    }
}

#[test]
fn an_address_with_terraform_get_is_never_a_file() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/vpc", "a file");
    world
        .get(&format!("{url}?terraform-get=1"), "out")
        .failure(1)
        .stderr_has("no `X-Terraform-Get`");
    let checksum = sha256(&world, b"a file");
    world.get(&format!("{url}?terraform-get=1&checksum={checksum}"), "out").failure(2);
    assert_absent(&world, "out");
}
