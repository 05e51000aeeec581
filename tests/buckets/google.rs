//! Where Google's access token comes from, and where it goes.

use cas_testkit::{Reply, Server, World};
use serde_json::json;

use crate::Service::Gcs;
use crate::{SECRET, Site, world};

/// Answers every request for a token.
pub fn token_service() -> Server {
    Server::http(|_| Reply::json(&json!({"access_token": SECRET, "expires_in": 3600})))
}

pub fn trusting(site: &Site) -> World {
    world().with_env("GOOGLE_BASE_URL", site.server.url(""))
}

#[track_caller]
pub fn assert_logs_in(site: &Site, world: &World) {
    let got = world.get_with(&site.source(Gcs, "m"), "out", &["-v", "--audit-log=log"]);
    got.success().never_says(SECRET);
    world.assert_not_stored(SECRET, &[]);
    assert_eq!(site.last_request().header("authorization"), Some(&*format!("Bearer {SECRET}")));
}

#[test]
fn default_credentials_are_exchanged_for_one_token() {
    let (site, service) = (Site::private(), token_service());
    let user = trusting(&site).with_env("GOOGLE_APPLICATION_CREDENTIALS", "");
    let login = json!({
        "type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r",
        "token_uri": service.url("/user"),
    });
    user.write("home/.config/gcloud/application_default_credentials.json", login.to_string());
    assert_logs_in(&site, &user);

    let job = trusting(&site).with_env("GOOGLE_APPLICATION_CREDENTIALS", "account.json");
    job.get(&site.source(Gcs, "m"), "out").failure(1).stderr_has("account.json");
    let account = json!({
        "type": "external_account", "audience": "pool", "token_url": service.url("/job"),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": {"file": job.write("jwt", "identity")},
    });
    job.write("account.json", account.to_string());
    assert_logs_in(&site, &job);
    assert_eq!(service.take_lines(), ["POST /user", "POST /job"]);
}

#[test]
fn the_metadata_service_is_asked_only_for_a_private_bucket() {
    let (site, public, service) = (Site::private(), Site::new(), token_service());
    public.bucket.put("m/a", "a");
    let on_cloud = |site| {
        trusting(site)
            .with_env("GCE_METADATA_HOST", service.authority())
            .with_env("NO_GCE_CHECK", "")
    };
    on_cloud(&public).get(&public.source(Gcs, "m"), "out").success();
    let off = on_cloud(&site).with_env("NO_GCE_CHECK", "true");
    off.get(&site.source(Gcs, "m"), "out").failure(1).stderr_has("no Google credentials");
    assert_eq!(service.take_lines(), [""; 0]);
    assert_logs_in(&site, &on_cloud(&site));
    assert_eq!(service.take_lines().len(), 1);
}

#[test]
fn an_address_alone_cannot_send_the_token_to_another_server() {
    let site = Site::private();
    let world = world().with_env("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET);
    world.get(&site.source(Gcs, "m"), "out").failure(1).stderr_has("GOOGLE_BASE_URL");
    assert_logs_in(&site, &world.with_env("GOOGLE_BASE_URL", site.server.url("")));
}

#[test]
fn an_expired_token_is_named() {
    let challenge = r#"Bearer realm="https://accounts.google.com/", error=invalid_token"#;
    let site =
        Site::with(move |_, _| Some(Reply::status(401).header("www-authenticate", challenge)));
    let world = trusting(&site).with_env("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET);
    world.get(&site.source(Gcs, "m"), "out").failure(1).stderr_has("has expired");
}
