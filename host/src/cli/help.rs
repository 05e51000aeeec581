//! What `--help` shows beside the grammar: each command's examples, and its own options first.

use clap::Command;

const OVERVIEW: &str = "\
Examples:
  cas get 'github.com/terraform-aws-modules/terraform-aws-vpc?ref=v5.21.0' vendor/vpc
  cas modules && tofu init
  cas add 'github.com/org/protos?version=~> 1.4'
  cas sync --locked --offline

Exit codes:
  0 done, 1 failed, 2 wrong usage or address, 3 not available offline,
  4 refused by policy or a limit, 5 checksum, lock or store mismatch";

/// Each is shown by the command that it starts with.
const EXAMPLES: &[&str] = &[
    "get 'github.com/org/repo//modules/vpc?ref=v1.2.3' vpc",
    "get 'git::ssh://git@example.com/repo.git?ref=main' repo",
    "get 'https://example.com/tool.zip?checksum=sha256:9f86d0...' tool",
    "get 'tfr:///terraform-aws-modules/vpc/aws?version=5.21.0' vpc",
    "get 'oci://registry.example.com/modules/vpc?tag=v1' vpc",
    "get --mutable ./template new-project",
    "probe git@github.com:org/repo.git",
    "modules && tofu init",
    "modules --locked --tool terraform live/prod live/test",
    "init",
    "add 'github.com/org/vpc?version=~> 5.0'",
    "add 'https://example.com/lint.tar.gz//*' tools/lint",
    "remove vendor/vpc",
    "sync",
    "sync --locked --exact vendor",
    "update --dry-run",
    "update vendor/vpc",
    "outdated",
    "status --exact",
    "store info",
    "store verify --repair",
    "store gc --max-size 10GiB --max-age 30d",
    "store gc --keep-locked",
    "store export sources.cas",
    "store export --since old.lock - | ssh inside cas store import -",
    "store import sources.cas",
    "plugin list",
    "plugin add getter.wasm",
    "plugin add 'oci://registry.example.com/getters/demo?tag=1.0' --digest blake3:5f1d84...",
    "plugin add --dry-run 'https://example.com/getters.tar.gz//demo.wasm'",
    "plugin trust demo",
    "plugin remove NAME",
    "plugin check getter.wasm 'demo://example.com/thing'",
    "plugin new demo",
    "plugin new --lang python demo",
    "policy check 'github.com/org/vpc?ref=v1.2.3'",
    "policy check --policy draft.toml",
    "policy show",
    "completions bash > ~/.local/share/bash-completion/completions/cas",
];

pub fn with_examples(root: Command) -> Command {
    // The examples come before the options that every command has, which fill a screen.
    adding(root, &|command, examples| {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        command.help_template(format!(
            "{about}\n\n{{usage-heading}} {{usage}}\n\n{examples}\n\n{{all-args}}"
        ))
    })
}

/// A man page has no template, and takes the examples at its end.
pub fn for_manual(root: Command) -> Command {
    adding(root, &|command, examples| command.after_help(examples))
}

type Add<'a> = &'a dyn Fn(Command, String) -> Command;

fn adding(root: Command, add: Add<'_>) -> Command {
    root.after_help(OVERVIEW).mut_subcommands(|command| beneath("", command, add))
}

fn beneath(above: &str, command: Command, add: Add<'_>) -> Command {
    let path = format!("{above}{} ", command.get_name());
    let own = EXAMPLES.iter().filter(|example| format!("{example} ").starts_with(&path));
    let examples: String = own.map(|example| format!("\n  cas {example}")).collect();
    add(command, format!("Examples:{examples}"))
        .mut_subcommands(|command| beneath(&path, command, add))
}
