//! Twenty roots that call the same three modules, of which one calls two more from a registry.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cas_testkit::{Reply, Server, write};

use super::peers::Home::Fresh;
use super::race::{Contender, Track};
use super::report::Report;
use super::workloads;
use crate::run;

const ROOTS: usize = 20;
const TOFU_GET: &str = "for root in live/*; do tofu -chdir=$root get || exit; done";

pub fn roots(track: &Track, report: &mut Report) -> Result<()> {
    let nested =
        [3, 4].map(|index| call(index, &format!("acme/m{index}/aws"), "version = \"~> 1.0\""));
    let calls = |index| if index == 0 { nested.concat() } else { String::new() };
    let modules = (0..5).map(|index| workloads::called(index, &calls(index)));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    let addresses =
        Vec::from_iter(modules.iter().map(|it| track.address(it, "v1.0.0") + "&depth=1"));
    let registry = registry(addresses.clone());
    let main = call(0, "acme/m0/aws", "version = \"~> 1.0\"")
        + &call(1, &addresses[1], "")
        + &call(2, &addresses[2], "");

    let lay_out = |directory: &Path| {
        let services = format!("services = {{ \"modules.v1\" = \"{}\" }}", registry.url("/"));
        write(
            directory.join(".tofurc"),
            format!("host \"registry.opentofu.org\" {{\n{services}\n}}\n"),
        );
        write(directory.join("cas.toml"), "[modules]\nroots = ['live/*']\n");
        (0..ROOTS).for_each(|root| write(directory.join(format!("live/{root}/main.tf")), &main));
    };
    let cas = |directory: &Path| track.cas(directory, Fresh, &["modules"]);
    let tofu = |directory: &Path| {
        let mut shell = track.command("sh", directory);
        shell.args(["-c", TOFU_GET]);
        shell
    };
    let filled = |program: &dyn Fn(&Path) -> std::process::Command| -> Result<PathBuf> {
        let directory = track.directory()?;
        lay_out(&directory);
        run(&mut program(&directory)).map(|()| directory)
    };
    let (by_cas, by_tofu) = (filled(&cas)?, filled(&tofu)?);
    let cas_cold = Contender::new("cas, cold", |directory| {
        lay_out(directory);
        Ok(cas(directory))
    });
    let tofu_cold = Contender::new("tofu get, cold", |directory| {
        lay_out(directory);
        Ok(tofu(directory))
    });
    // The first round of a race starts each program in a new directory.
    let again = |name, script: String, home: &Path| {
        let home = home.to_string_lossy();
        track.plain(
            name,
            &["sh", "-c", &format!("cd \"$0\" && export HOME=\"$0\" && {script}"), &home],
        )
    };
    let measures = track.race(
        3,
        [
            cas_cold.making("live/7/.terraform/modules/m0.m4", &modules[4].path),
            tofu_cold,
            again(
                "cas, up to date",
                format!("exec '{}' -q modules", track.binary.display()),
                &by_cas,
            ),
            again("tofu get, up to date", TOFU_GET.into(), &by_tofu),
        ],
    )?;
    report.table("20 roots that each call five modules", &measures);
    let [cas_cold, tofu_cold, cas_again, tofu_again] = &measures;
    report.chart("20 roots", &measures.each_ref());
    report.ratio("20 roots, cold", cas_cold, tofu_cold, 0.03);
    report.ratio("20 roots, up to date", cas_again, tofu_again, 0.03);
    Ok(())
}

/// Its module `acme/mN/aws` has one version, which is at the Nth address.
fn registry(addresses: Vec<String>) -> Server {
    Server::http(move |request| {
        let name = request.path().split('/').nth(2).and_then(|name| name.strip_prefix('m'));
        match name.and_then(|index| addresses.get(index.parse::<usize>().ok()?)) {
            None => Reply::not_found(),
            Some(address) if request.path().ends_with("/download") => {
                Reply::status(204).header("X-Terraform-Get", address)
            }
            Some(_) => Reply::ok(r#"{"modules": [{"versions": [{"version": "1.0.0"}]}]}"#),
        }
    })
}

fn call(index: usize, source: &str, more: &str) -> String {
    format!("module \"m{index}\" {{\n  source = \"{source}\"\n  {more}\n}}\n")
}
