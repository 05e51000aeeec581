//! Where AWS credentials come from, and where they go.

use cas_testkit::{Reply, Server, World};
use serde_json::json;

use crate::Service::S3;
use crate::{SECRET, Site, world};

const LATER: &str = "2999-01-01T00:00:00Z";

fn with_keys(world: World) -> World {
    world
        .with_env("AWS_ACCESS_KEY_ID", "VARIABLE")
        .with_env("AWS_SECRET_ACCESS_KEY", SECRET)
        .with_env("AWS_SESSION_TOKEN", SECRET)
}

/// Fetches `m`, and gives the id of the key that signed for it.
#[track_caller]
fn signer(site: &Site, world: &World, query: &str) -> String {
    let got =
        world.get_with(&site.source(S3, &format!("m{query}")), "out", &["-v", "--audit-log=log"]);
    got.success().never_says(SECRET);
    world.assert_not_stored(SECRET, &["home/.aws"]);
    let request = site.last_request();
    let (_, rest) = request.header("authorization").unwrap().split_once("Credential=").unwrap();
    rest.split('/').next().unwrap().into()
}

/// STS, SSO, and the metadata services of a container and an instance.
fn services() -> Server {
    Server::http(|request| {
        let role = |id| {
            Reply::json(&json!({
                "Code": "Success", "AccessKeyId": id, "SecretAccessKey": SECRET, "Token": SECRET,
                "Expiration": LATER,
            }))
        };
        match request.path() {
            "/container" => role("CONTAINER"),
            "/latest/api/token" => Reply::ok("token"),
            "/latest/meta-data/iam/security-credentials/" => Reply::ok("role"),
            "/latest/meta-data/iam/security-credentials/role" => role("INSTANCE"),
            "/sso" => Reply::json(&json!({"roleCredentials": {
                "accessKeyId": "SSO", "secretAccessKey": SECRET, "sessionToken": SECRET,
                "expiration": 32_000_000_000_000_u64,
            }})),
            _ => Reply::ok(format!(
                "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>WEB</AccessKeyId>\
                 <SecretAccessKey>{SECRET}</SecretAccessKey><SessionToken>{SECRET}</SessionToken>\
                 <Expiration>{LATER}</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>"
            )),
        }
    })
}

#[test]
fn the_address_comes_before_variables_and_those_before_profiles() {
    let (site, world) = (Site::private(), world());
    let keys = |id| format!("aws_access_key_id = {id}\r\naws_secret_access_key = {SECRET}\r\n");
    let file = format!("\u{feff}[default]\r\n{}[ci]\r\n{}", keys("DEFAULT"), keys("CI"));
    world.write("home/.aws/credentials", file);
    let world = world.with_env("AWS_ACCESS_KEY_ID", "").with_env("AWS_SECRET_ACCESS_KEY", "");
    assert_eq!(signer(&site, &world, ""), "DEFAULT");
    let world = world.with_env("AWS_PROFILE", "ci");
    assert_eq!(signer(&site, &world, ""), "CI");
    let world = with_keys(world);
    assert_eq!(signer(&site, &world, ""), "VARIABLE");
    assert_eq!(signer(&site, &world, "?aws_profile=default"), "DEFAULT");
    let query = format!("?aws_access_key_id=QUERY&aws_access_key_secret={SECRET}");
    assert_eq!(signer(&site, &world, &query), "QUERY");

    world.get(&site.source(S3, "m?aws_profile=typo"), "out").failure(1).stderr_has("`typo`");
    let half = site.source(S3, &format!("m?aws_access_key_secret={SECRET}"));
    world.get(&half, "out").failure(2).never_says(SECRET);
}

#[test]
fn a_profile_may_run_a_program() {
    let (site, world) = (Site::private(), world());
    let program = |script: &str| {
        let program = world.write_executable("home/.aws/login", format!("#!/bin/sh\n{script}"));
        let profile = format!("[default]\ncredential_process = {}", program.display());
        world.write("home/.aws/config", profile);
    };
    let until = |end| {
        let keys = json!({"Version": 1, "AccessKeyId": "RUN", "SecretAccessKey": SECRET, "Expiration": end});
        format!("echo >> runs; echo '{keys}'")
    };
    program(&until(LATER));
    assert_eq!((&*signer(&site, &world, ""), &*world.read("runs")), ("RUN", "\n"));
    program(&until("2001-01-01T00:00:00Z"));
    world.get(&site.source(S3, "m"), "out").failure(1).stderr_has("have expired");
    program("echo the vault is sealed >&2; exit 1");
    world.get(&site.source(S3, "m"), "out").failure(1).stderr_has("the vault is sealed");
}

#[test]
fn a_web_identity_or_an_sso_login_is_exchanged() {
    let (site, services) = (Site::private(), services());
    let web = world().with_env("AWS_ENDPOINT_URL_STS", services.url(""));
    let token = web.write("jwt", "identity");
    let web = web.with_env("AWS_WEB_IDENTITY_TOKEN_FILE", token).with_env("AWS_ROLE_ARN", "arn");
    assert_eq!(signer(&site, &web, ""), "WEB");
    assert!(web.read("log").contains(&services.url("")));
    web.write("policy.toml", format!("network.allow = ['{}']", site.server.url("")));
    web.get(&site.source(S3, "m"), "out").failure(4).stderr_has("network.allow");

    let sso = world().with_env("AWS_SSO_ENDPOINT", services.url("/sso"));
    let profile = "sso_start_url = a\nsso_region = r\nsso_account_id = 1\nsso_role_name = n";
    sso.write("home/.aws/config", format!("[default]\n{profile}"));
    // The file is named by the SHA-1 of the start URL.
    let log_in = |until| {
        let file = "home/.aws/sso/cache/86f7e437faa5a7fce15d1ddcb9eaeaea377667b8.json";
        sso.write(file, json!({"accessToken": "t", "expiresAt": until}).to_string());
    };
    log_in(LATER);
    assert_eq!(signer(&site, &sso, ""), "SSO");
    log_in("2001-01-01T00:00:00Z");
    sso.get(&site.source(S3, "m"), "out").failure(1).stderr_has("expired");
}

#[test]
fn a_metadata_service_is_asked_only_for_a_private_bucket() {
    let (site, public, services) = (Site::private(), Site::new(), services());
    public.bucket.put("m/a", "a");
    world().get(&site.source(S3, "m"), "out").failure(1).stderr_has("no AWS credentials");

    let instance = world()
        .with_env("AWS_EC2_METADATA_SERVICE_ENDPOINT", services.url(""))
        .with_env("AWS_EC2_METADATA_DISABLED", "false");
    instance.get(&public.source(S3, "m"), "public").success();
    assert_eq!(services.take_lines(), [""; 0]);
    assert_eq!(signer(&site, &instance, ""), "INSTANCE");
    assert_eq!(services.take_lines().len(), 3);

    // The bucket stands in for a proxy, which the metadata service must not be asked through.
    let container = world()
        .with_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", services.url("/container"))
        .with_env("http_proxy", public.server.url(""))
        .with_env("no_proxy", site.server.authority());
    assert_eq!(signer(&site, &container, ""), "CONTAINER");
}

#[test]
fn a_bucket_in_another_region_is_followed() {
    let site = Site::with(|_, request| {
        assert_eq!(request.header("cas-aws-region"), None);
        let is_right = request.header("authorization").unwrap().contains("/eu-west-2/s3/");
        (!is_right).then(|| Reply::status(400).header("x-amz-bucket-region", "eu-west-2"))
    });
    site.bucket.put("m/a", "a");
    for (rest, wrong) in [("m", 1), ("m/", 1), ("m/a", 1), ("m?region=eu-west-2", 0)] {
        with_keys(world()).get(&site.source(S3, rest), "out").success();
        assert_eq!(site.server.take_requests().iter().filter(|it| it.status == 400).count(), wrong);
    }
}

#[test]
fn a_skewed_clock_and_an_expired_token_are_named() {
    for (status, code, text) in
        [(403, "RequestTimeTooSkewed", "clock"), (400, "ExpiredToken", "expired")]
    {
        let body = format!("<Error><Code>{code}</Code><Token-0>{SECRET}</Token-0></Error>");
        let site = Site::with(move |_, _| Some(Reply::status(status).body(body.clone())));
        for rest in ["m", "m.zip", "m/"] {
            let failed = with_keys(world()).get(&site.source(S3, rest), "out");
            failed.failure(1).stderr_has(text).never_says(SECRET);
        }
    }
}

#[test]
fn a_server_that_the_user_did_not_name_gets_no_signature() {
    let site = Site::private();
    let (source, target) = (site.source(S3, "m"), site.server.url("/bucket/m/a"));
    let other = Server::http(move |request| match request.path() {
        "/page" => Reply::status(204).header("x-terraform-get", &source),
        _ => Reply::redirect(307, &target),
    });
    let world = with_keys(world());
    world.get(&format!("s3::{}", other.url("/bucket/m/a")), "out").failure(1);
    world.get(&other.url("/page"), "out").failure(1).stderr_has("withheld");
    assert!(site.server.requests().iter().all(|it| it.header("x-amz-security-token").is_none()));

    let world = world.with_env("AWS_ENDPOINT_URL_S3", site.server.url(""));
    world.get(&other.url("/page"), "out").success();
}
