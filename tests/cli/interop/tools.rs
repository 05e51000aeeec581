//! Tools that go by dates see every change of version, however soon it comes.

use cas_testkit::{Outcome, World};

use crate::Setup;

/// Each version in turn, and a script that runs before the sync: an upgrade and a downgrade, and
/// then both with the target deleted.
const STEPS: [(&str, &str); 5] = [
    ("1.0.0", "true"),
    ("1.0.1", "true"),
    ("1.0.0", "true"),
    ("1.0.1", "rm -r vendor"),
    ("1.0.0", "rm -r vendor"),
];

/// The same on a machine that keeps the tool's cache but not the records of `cas`.
const UNRECORDED_STEPS: [(&str, &str); 2] =
    [("1.0.1", "rm -r vendor home/.local"), ("1.0.0", "rm -r vendor home/.local")];

/// Syncs `vendor/m` to each version, whose `file` is `template` with that version for `VERSION`.
/// `tool` must then print the version.
fn follow(
    steps: &[(&str, &str)],
    (file, template): (&str, &str),
    tool: impl Fn(&World) -> Outcome,
) {
    let setup = Setup::new(&[("README", "")]);
    for version in ["1.0.0", "1.0.1"] {
        setup.release(&[(file, &template.replace("VERSION", version))]);
        setup.repo.tag(version);
    }
    let Setup { world, source, .. } = &setup;
    for (index, (version, script)) in steps.iter().enumerate() {
        println!("step {index}: {script}, then {version}");
        world.sh(script);
        world.write("cas.toml", format!("[sources]\n'vendor/m' = '{source}?ref={version}'"));
        world.run(["sync"]).success();
        tool(world).success().stdout_has(&format!("version {version}"));
    }
}

#[test]
#[ignore = "needs terragrunt and tofu: run cargo xtask interop"]
fn terragrunt_plans_the_module_that_is_vendored_now() {
    let module = ("main.tf", "output \"v\" { value = \"version VERSION\" }\n");
    follow(&[&STEPS[..], &UNRECORDED_STEPS].concat(), module, |world| {
        world.write("unit/terragrunt.hcl", "terraform {\n  source = \"../vendor/m\"\n}\n");
        let mut terragrunt = world.command("terragrunt");
        terragrunt.args(["plan", "--non-interactive", "--no-color"]).env("TG_TF_PATH", "tofu");
        Outcome::of(terragrunt.current_dir(world.path("unit")))
    });
}

#[test]
#[ignore = "needs make: run cargo xtask interop"]
fn make_rebuilds_once_after_each_change() {
    follow(&STEPS, ("input", "version VERSION"), |world| {
        world.write("Makefile", "built: vendor/m/input\n\tcat $< | tee $@\n");
        let built = Outcome::of(&mut world.command("make"));
        built.never_says("future");
        world.run(["sync"]).success();
        Outcome::of(world.command("make").arg("--question")).success();
        built
    });
}

#[test]
#[ignore = "needs python3: run cargo xtask interop"]
fn python_runs_no_stale_bytecode() {
    follow(&[&STEPS[..], &UNRECORDED_STEPS].concat(), ("m.py", "V = 'version VERSION'"), |world| {
        let mut python = world.command("python3");
        // The cache is kept outside the target, so that it outlives one that is deleted.
        python.env("PYTHONPYCACHEPREFIX", world.path("bytecode")).env("PYTHONPATH", "vendor/m");
        let script = "import m, os; assert os.path.exists(m.__cached__); print(m.V)";
        Outcome::of(python.args(["-S", "-c", script]))
    });
}
