//! Laws that hold for all policies.

use std::collections::BTreeSet;

use fastrand::Rng;
use url::Url;

use super::*;
use crate::source::Origin;

const SOURCES: &[&str] = &[
    "*",
    "http://*",
    "https://a.test",
    "https://*.a.test/*",
    "https://a.test/x/*",
    "ssh://a.test/x/y",
    "file:///x/*",
];
const ORIGINS: &[&str] =
    &["*", "http://*", "https://a.test", "https://*.a.test", "ssh://a.test", "http://10.0.0.1:*"];
const GETTERS: &[&str] = &["git", "http", "oci"];
const SHARED: &[&str] = &["bundles", "s3://a/*", "file:///x/*"];
const URLS: &[&str] = &[
    "https://a.test/x/y",
    "https://b.a.test/z?checksum=md5:d41d8cd98f00b204e9800998ecf8427e",
    "http://10.0.0.1:81/x?checksum=da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "ssh://a.test/x/y.git",
    "s3://a/cache",
    "file:///x/y",
];

/// A file in which each key is there or not, by chance.
fn any_file(rng: &mut Rng) -> String {
    let lists: [(&str, &[&str]); 9] = [
        ("sources.allow", SOURCES),
        ("sources.deny", SOURCES),
        ("sources.allow-shared", SHARED),
        ("sources.checksums", &["md5", "sha1", "sha256"]),
        ("network.allow", ORIGINS),
        ("network.deny", ORIGINS),
        ("network.allow-private", ORIGINS),
        ("getters.allow", GETTERS),
        ("getters.deny", GETTERS),
    ];
    let switches = "sources.require-pinned sources.allow-update network.verify-tls options.trust-keys options.allow-escaping-links";
    let mut lines = vec![format!("audit.log = '/{}'", rng.u8(..4))];
    for (key, entries) in lists {
        let value = match key.contains("allow-") && rng.bool() {
            true => rng.bool().to_string(),
            false => format!("{:?}", Vec::from_iter(entries.iter().filter(|_| rng.u8(..3) == 0))),
        };
        lines.push(format!("{key} = {value}"));
    }
    lines.extend(switches.split(' ').map(|key| format!("{key} = {}", rng.bool())));
    lines.extend(
        ["bytes", "files", "depth", "memory"]
            .map(|key| format!("limits.{key} = {}", 1u64 << rng.u8(..40))),
    );
    lines.push(format!("limits.time = '{}m'", rng.u8(1..)));
    lines.retain(|_| rng.u8(..3) == 0);
    lines.join("\n")
}

/// Whether it allows each of a fixed list of requests.
fn verdicts(policy: &Policy) -> Vec<bool> {
    let mut verdicts = vec![policy.check_bundles()];
    verdicts.extend(GETTERS.iter().map(|getter| policy.check_getter(getter)));
    verdicts
        .extend([Switch::TrustKeys, Switch::AllowEscapingLinks].map(|it| policy.check_switch(it)));
    for url in URLS.iter().map(|url| Url::parse(url).unwrap()) {
        let checks = [
            Policy::check_source,
            Policy::check_redirect,
            Policy::check_alias,
            Policy::check_remote_cache,
        ];
        verdicts.extend(checks.map(|check| check(policy, &url)));
        for pinning in [Pinning::AsFound, Pinning::ByUpdate] {
            verdicts.extend([policy.check_unpinned(pinning), policy.check_pin(&url, pinning)]);
        }
        let Some(origin) = Origin::of(&url) else { continue };
        let checks = [Policy::check_origin, Policy::check_hidden, Policy::check_unverified];
        verdicts.extend(checks.map(|check| check(policy, &origin)));
        verdicts.extend(
            ["10.0.0.1", "203.0.113.7"]
                .map(|it| policy.check_address(&origin, it.parse().unwrap())),
        );
    }
    assert!(verdicts.iter().all(|it| it.as_ref().err().is_none_or(|it| it.rule().is_some())));
    let unasked =
        [Policy::restricts_sources, Policy::restricts_suppliers, Policy::restricts_addresses];
    verdicts.iter().map(Result::is_ok).chain(unasked.map(|asks| !asks(policy))).collect()
}

fn limits_of(policy: &Policy) -> [u64; 5] {
    let Limits { bytes, files, depth, memory, time } = policy.limits();
    [bytes, files, depth, memory, time.as_secs()]
}

#[test]
fn adding_a_file_never_allows_more() {
    let (system, mut narrowed) = (tempfile::NamedTempFile::new().unwrap(), BTreeSet::new());
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        std::fs::write(&system, any_file(rng)).unwrap();
        let mut policy = Policy::ceiling(system.path()).unwrap();
        for _ in 0..2 {
            let more = policy.clone().and(any_file(rng).parse().unwrap());
            for (index, pair) in verdicts(&policy).into_iter().zip(verdicts(&more)).enumerate() {
                assert_ne!(pair, (false, true), "request {index} with seed {seed}");
                narrowed.extend((pair == (true, false)).then_some(index));
            }
            assert!(
                limits_of(&more).iter().zip(limits_of(&policy)).all(|(&new, old)| new <= old),
                "seed {seed}"
            );
            assert!(policy.logs().all(|log| more.logs().any(|kept| kept == log)), "seed {seed}");
            policy = more;
        }
    }
    // Only a URL with no checksum passes `check_pin` under every policy.
    assert_eq!(narrowed.len(), verdicts(&Policy::default()).len() - 4 * 2);
}

#[test]
fn a_limit_can_be_raised_only_where_the_machine_has_no_policy() {
    let (system, wider) = (tempfile::NamedTempFile::new().unwrap(), "limits.depth = 999");
    let depth =
        |path: &Path| Policy::ceiling(path).unwrap().and(wider.parse().unwrap()).limits().depth;
    assert_eq!([depth(system.path()), depth(&system.path().with_extension("absent"))], [128, 999]);
}
