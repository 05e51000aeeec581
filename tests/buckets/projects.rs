//! Buckets in lock files, module calls, policies and `cas plugin check`.

use cas_testkit::{Snapshot, tar};

use crate::Service::{Gcs, S3};
use crate::{SECRET, SERVICES, Site, world};

#[test]
fn both_getters_pass_the_check() {
    let (site, world) = (Site::new(), world());
    site.bucket.put("m/a", "a");
    site.bucket.put("m.tgz", tar::tarball(&[("a", "a")]));
    for (service, name) in [(S3, "s3"), (Gcs, "gcs")] {
        let file = format!("{}/builtin/{name}.wasm", env!("CARGO_MANIFEST_DIR"));
        for rest in ["m", "m.tgz", "m.tgz?version=1"] {
            world.run(["plugin", "check", &file, &site.source(service, rest)]).success();
        }
    }
}

#[test]
fn a_lock_file_holds_no_key_and_brings_back_an_old_version() {
    let (site, first, second) = (Site::new(), world(), world());
    site.bucket.put("f", "one");
    let keys =
        format!("f?region=eu-west-1&aws_access_key_id={SECRET}&aws_access_key_secret={SECRET}");
    let project =
        format!("[sources]\ns3 = '{}'\ngcs = '{}'", site.source(S3, &keys), site.source(Gcs, "f"));
    first.write("cas.toml", &project);
    first.run(["sync", "-v", "--audit-log=audit"]).success().never_says(SECRET);
    first.assert_not_stored(SECRET, &["cas.toml"]);
    assert!(first.read("cas.lock").contains("/bucket/f?region=eu-west-1\""));

    site.bucket.put("f", "two");
    second.write("cas.toml", project);
    second.write("cas.lock", first.read("cas.lock"));
    second.run(["sync", "--locked"]).success();
    assert_eq!([second.read("s3/f"), second.read("gcs/f")], ["one", "one"]);
}

#[test]
fn module_calls_may_use_the_shorthands() {
    let (site, world) = (Site::new(), world());
    site.bucket.put("m/main.tf", "# m");
    let mirrors = format!(
        "[mirrors]\n's3::https://bucket.s3.amazonaws.com/' = '{}'\n\
         'gcs::https://www.googleapis.com/storage/v1/bucket/' = '{}'",
        site.source(S3, ""),
        site.source(Gcs, ""),
    );
    world.write("home/.config/cas/config.toml", mirrors);
    world.write(
        "main.tf",
        "module \"s3\" { source = \"bucket.s3.amazonaws.com/m\" }\n\
         module \"gcs\" { source = \"www.googleapis.com/storage/v1/bucket/m\" }\n",
    );
    world.run(["modules", "."]).success();
    for name in ["s3", "gcs"] {
        let installed = world.snapshot(format!(".terraform/modules/{name}"));
        installed.assert_eq(&Snapshot::from_files(&[("main.tf", "# m")]));
    }
}

#[test]
fn policy_holds_for_buckets() {
    let site = Site::new();
    site.bucket.put("f", "one");
    let only_other = format!("sources.allow = ['{}']", site.server.url("/other/*"));
    for service in SERVICES {
        for (rule, rest, code) in [
            ("getters.deny = ['s3', 'gcs']", "f", 4),
            ("getters.allow = ['s3', 'gcs']", "f", 0),
            ("sources.require-pinned = true", "f", 4),
            ("sources.require-pinned = true", "f?version=1", 0),
            ("network.allow-private = false", "f", 4),
            (&only_other, "f", 4),
        ] {
            let world = world();
            world.write("policy.toml", format!("{rule}\nnetwork.allow = ['http://127.0.0.1:*']"));
            let outcome = world.get(&site.source(service, rest), "out");
            assert_eq!(outcome.never_says("warning").code, code, "{rule}: {outcome}");
            assert_eq!(site.server.take_requests().is_empty(), code == 4);
        }
    }
}
