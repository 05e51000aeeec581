//! Modules offline, under a policy, in bundles and in the remote cache.

use super::*;

const ALL: &str = "net=2.0.0 net.part net.part.label=1.0.0";

#[test]
fn offline_takes_what_an_earlier_run_found() {
    let estate = Estate::nested();
    estate.cas("modules --offline live/a").failure(3);
    estate.cas("modules live/a").success();
    estate.wipe("live/a/.terraform");
    estate.requests();
    estate.cas("modules --offline live/a").success();
    assert_eq!((&*estate.calls("live/a"), estate.requests()), (ALL, 0));
}

#[test]
fn one_bundle_takes_an_estate_across_an_air_gap() {
    let estate = Estate::nested();
    estate.locate("net", "2.0.0", estate.in_git("net", "//part", "2.0.0"));
    estate.list_roots().cas("sync").success();
    let before = estate.world.snapshot("live");
    for flag in ["--quiet", "--locked-only"] {
        estate.cas(&format!("store export estate.cas {flag}")).success();
        estate.wipe("store home/.local live/a/.terraform");
        estate.requests();
        estate.cas("store import estate.cas").success();
        estate.cas("store gc --keep-locked").success();
        estate.cas("sync --locked --offline").success();
        estate.world.snapshot("live").assert_eq(&before);
        assert_eq!(estate.requests(), 0);
    }
}

#[test]
fn the_remote_cache_serves_locked_calls() {
    let mut estate = Estate::nested();
    let cache = estate.world.write("cache/.keep", "").with_file_name("");
    estate.world.set_env("CAS_REMOTE", format!("file://{}", cache.display()));
    estate.list_roots().cas("sync --remote-write").success();
    estate.wipe("store live/a/.terraform");
    estate.requests();
    estate.cas("modules --locked").success();
    assert_eq!((&*estate.calls("live/a"), estate.requests()), (ALL, 0));
}

#[test]
fn policy_judges_a_nested_call_even_on_a_hit() {
    let estate = Estate::nested();
    estate.list_roots().cas("sync --audit-log audit.jsonl").success();
    assert!(estate.world.read("audit.jsonl").contains("label"));
    let allowed = format!("'tfr://registry.opentofu.org/**', '{}'", estate.git.url("/net"));
    estate.world.write("policy.toml", format!("[sources]\nallow = [{allowed}]\n"));
    estate.wipe("live/a/.terraform");
    estate.cas("sync --policy policy.toml").failure(4).stderr_has("module \"label\"");
    assert!(!estate.world.path("live/a/.terraform").exists());
}
