//! The fault test, at more length than `cargo test` gives it.

use anyhow::{Context, Result, bail};

use crate::{cargo, run};

/// Runs it until 1,000 processes have been killed, or as many as `--kills` says.
pub fn test(options: &[&str]) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["test", "--test", "store", "faults::", "--", "--nocapture"]);
    cargo.env("FAULT_KILLS", "1000");
    for option in options.chunks(2) {
        let (variable, value) = match option {
            ["--kills", value] => ("FAULT_KILLS", value),
            ["--seed", value] => ("FAULT_SEED", value),
            _ => bail!("usage: cargo xtask faults [--kills N] [--seed N]"),
        };
        value.parse::<u64>().with_context(|| format!("`{value}` is not a number"))?;
        cargo.env(variable, value);
    }
    run(&mut cargo)
}
