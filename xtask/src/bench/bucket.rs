//! A prefix of many small objects, against the clients that are made for it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use cas_testkit::{noise, write};

use super::peers::Home::Fresh;
use super::race::{Contender, Track};
use super::report::Report;
use crate::run;

const OBJECTS: usize = 2000;

pub fn prefix(track: &Track, report: &mut Report) -> Result<()> {
    let reference = track.directory()?;
    let name = |index: usize| format!("d{}/f{index}.tf", index % 50);
    let content = |index: usize| noise(index as u64, 500 + index * 37 % 7000);
    for index in 0..OBJECTS {
        write(reference.join(name(index)), content(index));
        track.bucket.put(&format!("m/{}", name(index)), content(index));
    }
    let endpoint = track.server.url("");
    let address = format!("s3::{endpoint}/bucket/m");
    let get = |at: &Path, to| signing(track.cas(at, Fresh, &["get", &address, to]));
    let peer = |name, words: &'static [&str]| {
        let endpoint = &endpoint;
        let contender = Contender::new(name, move |directory| {
            let mut command = signing(track.command(words[0], directory));
            command.args(&words[1..]).env("S3_ENDPOINT_URL", endpoint);
            command.env("RCLONE_S3_ENDPOINT", endpoint).env("RCLONE_S3_PROVIDER", "Other");
            command.env("RCLONE_S3_ENV_AUTH", "true").env("RCLONE_S3_LIST_VERSION", "2");
            Ok(command)
        });
        contender.making("out", &reference)
    };
    let one_changed = Contender::new("cas, one object changed", |directory| {
        let key = format!("m/{}", name(0));
        track.bucket.put(&key, "earlier");
        run(&mut get(directory, "out"))?;
        track.bucket.put(&key, content(0));
        Ok(get(directory, "out"))
    });
    // Left to itself, rclone moves four files at a time.
    let rclone = &[
        "rclone",
        "copy",
        "--transfers=128",
        "--fast-list",
        "--use-server-modtime",
        "--s3-no-head-object",
        "--inplace",
        ":s3:bucket/m/",
        "out",
    ];
    track.set_delay(20);
    let measures = track.race(
        5,
        [
            Contender::new("cas, cold", |at| Ok(get(at, "out"))).making("out", &reference),
            peer("s5cmd cp", &["s5cmd", "cp", "s3://bucket/m/*", "out/"]),
            peer("rclone copy", rclone),
            one_changed.making("out", &reference),
        ],
    )?;
    track.set_delay(0);
    report.table("A prefix of 2,000 objects, with 20 ms added to each request", &measures);
    let [cold, s5cmd, rclone, changed] = &measures;
    let fastest = if rclone.median() < s5cmd.median() { rclone } else { s5cmd };
    report.ratio("2,000 objects, cold", cold, fastest, 1.0);
    report.goal("2,000 objects, one changed", changed.requests as f64, 4.0, "requests");
    Ok(())
}

/// Every client pays for signing, and none looks further for a login.
fn signing(mut command: Command) -> Command {
    command.env("AWS_ACCESS_KEY_ID", "id").env("AWS_SECRET_ACCESS_KEY", "secret");
    command.env("AWS_REGION", "us-east-1");
    command
}
