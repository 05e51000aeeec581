//! The guide to writing a getter, followed as it stands, with a real registry.

use cas_testkit::Daemon;
use cas_testkit::tar::tarball;
use serde_json::json;

use super::*;

fn index() -> impl Fn(&Request) -> Reply {
    let releases = ["1.0", "1.1"].map(|it| (it, tarball(&[("tool/VERSION", it)])));
    let line = |(release, archive): &(&str, Vec<u8>)| {
        format!("{release} {}\n", checksum("sha256sum", archive))
    };
    let list: String = releases.iter().map(line).collect();
    move |request| match releases
        .iter()
        .find(|it| request.path() == format!("/tool/{}.tar.gz", it.0))
    {
        Some((_, archive)) => Reply::ok(archive.clone()),
        None if request.path() == "/tool/releases" => Reply::ok(list.clone()),
        None => Reply::not_found(),
    }
}

fn registry(world: &World, ca: &Ca) -> Daemon {
    let identity = ca.identity();
    let tls = json!({
        "certificate": world.write("registry/certificate.pem", identity.certificate),
        "key": world.write("registry/key.pem", identity.key),
    });
    Daemon::start(|port| {
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": world.path("registry/data")}},
            "http": {"addr": format!("127.0.0.1:{port}"), "tls": tls},
        });
        let mut command = world.command("docker-registry");
        command.arg("serve").arg(world.write("registry/config.yml", config.to_string()));
        command
    })
}

#[test]
#[ignore = "needs the wasm32-wasip2 target, oras and docker-registry: run cargo xtask interop"]
fn it_leads_to_a_getter_that_is_installed_from_a_registry() {
    let ca = Ca::new();
    let (mut world, index) = (World::new(CAS).trusting(&ca), Server::https(&ca, index()));
    let registry = registry(&world, &ca);
    let guide = Guide::read("writing-a-getter.md")
        .replacing("index.example.com", &index.authority())
        .replacing("registry.example.com", &registry.authority());

    guide.run(&world, ".", "Start").success();
    prepare_cargo(&mut world, "shelf");
    let code = guide.block("Write it", "rust");
    assert!(code.lines().count() < 40);
    world.write("shelf/src/lib.rs", &code);
    world.write("shelf/tests/getter.rs", guide.block("Test it", "rust"));
    guide.run(&world, "shelf", "Test it").success().stdout_has("1 passed").never_says("warning");
    guide.run(&world, "shelf", "Build and check it").success().stdout_has("key-names-parameters");
    let pin = {
        let published = guide.run(&world, "shelf", "Publish it");
        let pin = digest(&std::fs::read(world.path("shelf/shelf.wasm")).unwrap());
        published.success().stdout_has(&pin);
        pin
    };

    let guide = guide.replacing("$DIGEST", &pin);
    guide.run(&world, ".", "Install it").success();
    world.snapshot("tool").assert_eq(&Snapshot::from_files(&[("VERSION", "1.1")]));

    world.sh("rm -rf store home/.local");
    world.write("project/cas.toml", guide.block("Use it in a project", "toml"));
    guide.run(&world, "project", "Use it in a project").success();
    assert_eq!(world.read("project/vendor/tool/VERSION"), "1.0");
    assert!(world.read("project/cas.lock").contains("?release=1.0"));

    // Natively, which spares compiling the decoders a second time.
    let heading = "If a redirect will not do";
    guide.run(&world, "shelf", heading).success();
    let (start, _) = code.split_once("        let to =").unwrap();
    world.write("shelf/src/lib.rs", format!("{start}{}}}}}", guide.block(heading, "rust")));
    let archive = tarball(&[("tool/README", "hello")]);
    let sum = checksum("sha256sum", &archive);
    world.write(
        "shelf/tests/getter.rs",
        format!(
            r#"use cas_getter::testing::{{Host, Reply}};
        #[test]
        fn it_unpacks() {{
            let mut host = Host::<cas_getter_shelf::Shelf>::new();
            host.reply("https://h/tool/releases", Reply::ok("1 {sum}"));
            host.reply("https://h/tool/1.tar.gz", Reply::ok({archive:?}));
            assert_eq!(host.get("shelf://h/tool").unwrap().text("README"), "hello");
        }}"#
        ),
    );
    guide.run(&world, "shelf", "Test it").success().stdout_has("1 passed");
}
