//! Generated graphs of modules, on which `cas` and the tools must agree.

use fastrand::Rng;

use super::*;

const MODULES: usize = 5;
const VERSIONS: [&str; 4] = ["1.0.0", "1.4.2", "2.0.0", "2.1.0-rc.1"];
const CONSTRAINTS: [&str; 7] =
    ["", "1.0.0", "~> 1.0", ">= 1.1, < 2", "!= 2.0.0", "2.1.0-rc.1", "~>2.0.0"];

/// Up to `most` calls, each to a module after `own`, so that there is no cycle.
fn calls(estate: &Estate, random: &mut Rng, own: Option<usize>, most: usize) -> String {
    let later = own.map_or(0, |own| own + 1)..MODULES;
    let count = if later.is_empty() { 0 } else { random.usize(most / 2..=most) };
    let one = |index| {
        let (name, module) = (format!("c{index}"), format!("m{}", random.usize(later.clone())));
        let subdir = if random.bool() { "" } else { "//sub" };
        match random.u8(..3) {
            0 => call(&name, &estate.in_git(&module, subdir, random.choice(VERSIONS).unwrap()), ""),
            _ => call(
                &name,
                &format!("acme/{module}/aws{subdir}"),
                random.choice(CONSTRAINTS).unwrap(),
            ),
        }
    };
    (0..count).map(one).collect()
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn generated_graphs_are_installed_as_the_tools_do() {
    for seed in 0..3 {
        println!("seed {seed}");
        let (estate, random) = (Estate::new(), &mut Rng::with_seed(seed));
        for (module, version) in (0..MODULES).flat_map(|module| VERSIONS.map(|it| (module, it))) {
            let own = if random.bool() { call("own", "./sub", "") } else { String::new() };
            let [top, sub] = [(); 2].map(|()| calls(&estate, random, Some(module), 1));
            estate.publish(
                &format!("m{module}"),
                version,
                &[("calls.tf", &(top + &own)), ("sub/main.tf", &sub)],
            );
        }
        for round in 0..3 {
            estate.world.write(
                "r/main.tf",
                calls(&estate, random, None, 4) + &call("local", "../local", ""),
            );
            estate.world.write("local/main.tf", calls(&estate, random, None, 2));
            let tool = TOOLS[(seed as usize + round) % 2];
            // The last round's folder is first brought up to date, which must come to the same.
            estate.cas(&format!("modules --tool {} r", tool.1)).success();
            let updated = estate.folder("r");
            estate.assert_agrees(tool, "r", &["init", "validate"]);
            assert_eq!(estate.folder("r"), updated);
        }
    }
}
