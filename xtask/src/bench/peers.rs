//! How each program is asked to do the same job.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cas_testkit::{write, write_executable};

use super::race::{Contender, Track};
use super::workloads::Workload;
use crate::run;

/// Where a program keeps its cache.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    /// In the run's own new directory, as on a fresh machine.
    Fresh,
    /// In one that lasts from run to run.
    Kept(&'a Path),
}

/// Writes a `cas.toml` in which the last of `addresses` has the target `units/0`.
pub fn write_project(directory: &Path, addresses: &[String]) -> Result<()> {
    let line = |(unit, address)| format!("'units/{unit}' = '{address}'\n");
    let lines = String::from_iter(addresses.iter().rev().enumerate().map(line));
    Ok(fs::write(directory.join("cas.toml"), format!("[sources]\n{lines}"))?)
}

impl Track {
    pub fn url(&self, workload: &Workload) -> String {
        self.server.url(&format!("/{}/.git", workload.name))
    }

    /// go-getter's address for a ref.
    pub fn address(&self, workload: &Workload, name: &str) -> String {
        format!("git::{}?ref={name}", self.url(workload))
    }

    /// go-getter's address for one directory of `main`.
    pub fn subdirectory(&self, workload: &Workload, path: &str) -> String {
        format!("git::{}//{path}?ref=main", self.url(workload))
    }

    fn at_home(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        directory: &Path,
        home: Home<'_>,
    ) -> Command {
        let mut command = self.command(program, directory);
        if let Home::Kept(home) = home {
            command.env("HOME", home);
        }
        command
    }

    pub fn cas(&self, directory: &Path, home: Home<'_>, arguments: &[&str]) -> Command {
        let mut command = self.at_home(&self.binary, directory, home);
        command.arg("-q").args(arguments);
        command
    }

    /// A home whose store holds `address`, which is also checked out at `out` in it.
    pub fn warm_home(&self, address: &str) -> Result<PathBuf> {
        let home = self.directory()?;
        run(&mut self.cas(&home, Home::Fresh, &["get", address, "out"]))?;
        Ok(home)
    }

    pub fn cas_get<'a>(
        &'a self,
        name: &str,
        home: Home<'a>,
        address: String,
        workload: &'a Workload,
    ) -> Contender<'a> {
        Contender::new(name, move |directory| {
            Ok(self.cas(directory, home, &["get", &address, "out"]))
        })
        .at(home)
        .making("out", &workload.path)
    }

    /// The last of `addresses` must give what `expected` holds.
    pub fn cas_sync<'a>(
        &'a self,
        name: &str,
        home: Home<'a>,
        addresses: &'a [String],
        expected: &'a Path,
    ) -> Contender<'a> {
        let sync = Contender::new(name, move |directory| {
            write_project(directory, addresses)?;
            Ok(self.cas(directory, home, &["sync"]))
        });
        sync.at(home).making("units/0", expected)
    }

    pub fn plain<'a>(&'a self, name: &str, words: &[&str]) -> Contender<'a> {
        let words: Vec<String> = words.iter().map(|&word| word.into()).collect();
        Contender::new(name, move |directory| {
            let mut command = self.command(&words[0], directory);
            command.args(&words[1..]);
            Ok(command)
        })
    }

    pub fn git_clone(&self, workload: &Workload) -> Contender<'_> {
        self.plain(
            "git clone --depth 1",
            &["git", "clone", "--quiet", "--depth=1", "--branch=main", &self.url(workload), "out"],
        )
    }

    pub fn ls_remote(&self, workload: &Workload) -> Contender<'_> {
        self.plain("git ls-remote", &["git", "ls-remote", &self.url(workload), "main"])
    }

    /// Links the checkout in a [`Track::warm_home`].
    pub fn cp_al(&self, home: &Path) -> Contender<'_> {
        self.plain("cp -al", &["cp", "-al", &home.join("out").to_string_lossy(), "out"])
    }

    /// Git sources get `depth=1`, without which it would clone all history.
    pub fn tofu_get(&self, addresses: Vec<String>) -> Contender<'_> {
        let shallow = |address: String| {
            if address.starts_with("git::") { address + "&depth=1" } else { address }
        };
        let addresses: Vec<_> = addresses.into_iter().map(shallow).collect();
        Contender::new("tofu get", move |directory| {
            let blocks = addresses.iter().enumerate().map(|(unit, address)| {
                format!("module \"m{unit}\" {{\n  source = \"{address}\"\n}}\n")
            });
            fs::write(directory.join("main.tf"), blocks.collect::<String>())?;
            let mut command = self.command("tofu", directory);
            command.arg("get");
            Ok(command)
        })
    }

    /// One unit, with a stub in place of OpenTofu so that only the fetch is timed.
    pub fn terragrunt_run<'a>(
        &'a self,
        name: &str,
        home: Home<'a>,
        address: String,
    ) -> Contender<'a> {
        Contender::new(name, move |directory| {
            write(directory.join("unit/x.tf"), "");
            write(
                directory.join("unit/terragrunt.hcl"),
                format!("terraform {{\n  source = \"{address}\"\n}}\n"),
            );
            write_executable(directory.join("stub"), "#!/bin/sh\necho OpenTofu v1.11.5\n");
            let mut command = self.at_home("terragrunt", directory, home);
            command.args([
                "run",
                "--working-dir=unit",
                "--experiment=cas",
                "--no-auto-init",
                "--tf-path",
            ]);
            command.arg(directory.join("stub")).args(["--", "validate"]);
            Ok(command)
        })
        .at(home)
    }

    pub fn terragrunt_stack<'a>(
        &'a self,
        name: &str,
        home: Home<'a>,
        addresses: &'a [String],
    ) -> Contender<'a> {
        Contender::new(name, move |directory| {
            let block = |(unit, address)| {
                format!(
                    "unit \"u{unit}\" {{\n  source = \"{address}\"\n  path = \"u{unit}\"\n  no_validation = true\n}}\n"
                )
            };
            write(
                directory.join("stack/terragrunt.stack.hcl"),
                addresses.iter().enumerate().map(block).collect::<String>(),
            );
            let mut command = self.at_home("terragrunt", directory, home);
            command.args(["stack", "generate", "--working-dir=stack", "--experiment=cas"]);
            Ok(command)
        }).at(home)
    }
}
