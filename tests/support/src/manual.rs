//! The manual's guides, whose commands are run as they are written.

use std::fs;

use crate::getters::workspace;
use crate::{Outcome, World};

/// One page of `docs/guides`.
pub struct Guide(String);

impl Guide {
    /// The page with this file name.
    pub fn read(name: &str) -> Self {
        Self::at(workspace().join("docs/guides").join(name))
    }

    /// Any other page, such as a README.
    pub fn at(path: impl AsRef<std::path::Path>) -> Self {
        Self(fs::read_to_string(path).unwrap())
    }

    /// The same page with `from`, such as an example's host, replaced everywhere.
    pub fn replacing(self, from: &str, to: &str) -> Self {
        Self(self.0.replace(from, to))
    }

    /// All the code in one language beneath a heading.
    #[track_caller]
    pub fn block(&self, heading: &str, language: &str) -> String {
        let section = self.0.split("\n## ").find(|it| it.lines().next() == Some(heading));
        let fenced = section.expect("the guide has that heading").split("```").skip(1).step_by(2);
        let code: String =
            fenced.filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n')).collect();
        assert!(!code.is_empty(), "there is no {language} under `{heading}`");
        code
    }

    /// Runs a section's commands in `directory`. It stops at the first that fails.
    #[track_caller]
    pub fn run(&self, world: &World, directory: &str, heading: &str) -> Outcome {
        let mut shell = world.command("sh");
        let script = format!("PATH=\"$0:$PATH\"\n{}", self.block(heading, "sh"));
        let cas = world.cas([""; 0]);
        let binaries = std::path::Path::new(cas.get_program()).parent().unwrap();
        Outcome::of(shell.current_dir(world.path(directory)).args(["-ec", &script]).arg(binaries))
    }
}
