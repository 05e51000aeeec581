//! Commands, flags and variables. A command line that ends in `--help` is parsed and not run.

use std::fs;

use cas_testkit::World;
use serde::Deserialize;

use crate::{fixture, world};

/// `fixtures/commands.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grammar {
    /// Those that go before or after any command.
    flags: Vec<Flag>,
    commands: Vec<Command>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Command {
    name: String,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    flags: Vec<Flag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Flag {
    /// The long name, and then its aliases.
    names: Vec<String>,
    /// One of each form. A switch has none.
    #[serde(default)]
    values: Vec<String>,
    variable: Option<String>,
}

impl Grammar {
    fn read() -> Self {
        toml::from_slice(&fs::read(fixture("commands.toml")).unwrap()).unwrap()
    }
}

impl Command {
    fn words(&self) -> Vec<&str> {
        self.name.split(' ').chain(self.arguments.iter().map(String::as_str)).collect()
    }
}

impl Flag {
    /// Each name with each value.
    fn spellings(&self) -> Vec<Vec<&str>> {
        let spelled = self.names.iter().flat_map(|name| match self.values.as_slice() {
            [] => vec![vec![name.as_str()]],
            values => values.iter().map(|value| vec![name.as_str(), value.as_str()]).collect(),
        });
        spelled.collect()
    }
}

#[track_caller]
fn help(world: &World, words: &[&[&str]]) -> String {
    world.run(words.concat().into_iter().chain(["--help"])).success().stdout.clone()
}

#[test]
fn every_command_takes_its_arguments_and_flags() {
    let (world, grammar) = (world(), Grammar::read());
    for command in &grammar.commands {
        help(&world, &[&command.words()]);
        for flag in command.flags.iter().flat_map(Flag::spellings) {
            help(&world, &[&command.words(), &flag]);
        }
        for flag in &grammar.flags {
            help(&world, &[&command.words(), &flag.spellings()[0]]);
        }
    }
    for flag in grammar.flags.iter().flat_map(Flag::spellings) {
        help(&world, &[&flag, &["sync"]]);
    }
}

#[test]
fn help_does_not_excuse_what_comes_before_it() {
    let world = world();
    for line in ["no-such", "sync --no-such", "store info extra", "sync --link-mode no-such"] {
        world.run(line.split(' ').chain(["--help"])).failure(2);
    }
}

#[test]
fn every_flag_keeps_its_variable() {
    let (world, grammar) = (world(), Grammar::read());
    let own = grammar.commands.iter().map(|command| (command.words(), &command.flags));
    for (words, flags) in own.chain([(Vec::new(), &grammar.flags)]) {
        let help = help(&world, &[&words]);
        let mut entries: Vec<Vec<&str>> = vec![Vec::new()];
        for line in help.lines() {
            if line.starts_with("  -") || line.starts_with("      --") {
                entries.push(Vec::new());
            }
            entries.last_mut().unwrap().extend(line.split([' ', '=', ']']));
        }
        for Flag { names, variable, .. } in flags {
            let Some(variable) = variable else { continue };
            let names_both = |entry: &Vec<&str>| {
                entry.iter().find(|word| word.starts_with("--")) == Some(&names[0].as_str())
                    && entry.contains(&variable.as_str())
            };
            assert!(entries.iter().any(names_both), "{} lacks {variable} in\n{help}", names[0]);
        }
    }
}

#[test]
fn it_tells_its_version_and_completes_in_every_shell() {
    let world = world();
    for flag in ["--version", "-V"] {
        world.run([flag]).success().stdout_has(concat!("cas ", env!("CARGO_PKG_VERSION")));
    }
    for words in [&["-h"][..], &["help"], &["help", "store", "gc"]] {
        world.run(words).success().stdout_has("Usage: cas");
    }
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        world.run(["completions", shell]).success().stdout_has("probe-ttl");
    }
}
