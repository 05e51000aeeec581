//! The fault test, at more length than `cargo test` gives it.

use anyhow::{Context, Result, bail};

use crate::{cargo, run};

const USAGE: &str =
    "usage: cargo xtask faults [--faults N] [--power-cuts N] [--kills N] [--seed N]";

/// Runs it to 10,000 faults, of which at least 200 are power cuts. With `--kills`, only the
/// numbers that are given count.
pub fn test(options: &[&str]) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["test", "--test", "store", "faults::", "--", "--nocapture"]);
    cargo.env("FAULT_TRIALS", "3");
    if !options.contains(&"--kills") {
        cargo.env("FAULT_TOTAL", "10000").env("FAULT_POWER_CUTS", "200").env("FAULT_KILLS", "0");
    }
    for option in options.chunks(2) {
        let (variable, value) = match option {
            ["--faults", value] => ("FAULT_TOTAL", value),
            ["--power-cuts", value] => ("FAULT_POWER_CUTS", value),
            ["--kills", value] => ("FAULT_KILLS", value),
            ["--seed", value] => ("FAULT_SEED", value),
            _ => bail!(USAGE),
        };
        value.parse::<u64>().with_context(|| format!("`{value}` is not a number"))?;
        cargo.env(variable, value);
    }
    run(&mut cargo)
}
