//! Where OpenTofu and Terraform differ.

use serde::Deserialize;

use crate::source::Source;

/// The program whose modules are installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tool {
    /// It also reads `.tofu` files, and its registry is `registry.opentofu.org`.
    #[default]
    #[serde(alias = "tofu")]
    OpenTofu,
    /// Its registry is `registry.terraform.io`.
    Terraform,
}

/// What a file in a module's directory is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Primary,
    /// It is read last, and replaces arguments of the others' blocks.
    Override,
    Test,
}

/// Each ending that both tools read, with the one that OpenTofu reads in its place.
const ENDINGS: [(&str, &str); 4] = [
    (".tf", ".tofu"),
    (".tf.json", ".tofu.json"),
    (".tftest.hcl", ".tofutest.hcl"),
    (".tftest.json", ".tofutest.json"),
];

impl Tool {
    pub(crate) fn registry(self) -> &'static str {
        match self {
            Self::OpenTofu => "registry.opentofu.org",
            Self::Terraform => "registry.terraform.io",
        }
    }

    /// The source, to be fetched with this tool's logins.
    pub(crate) fn calling(self, source: Source) -> Source {
        source.for_terraform(self == Self::Terraform)
    }

    /// Which of a directory's files it reads, in order of name.
    pub(super) fn files(self, mut names: Vec<String>) -> Vec<(String, Role)> {
        names.sort();
        let read = names.iter().filter_map(|name| Some((name.clone(), self.role(name, &names)?)));
        read.collect()
    }

    fn role(self, name: &str, sorted: &[String]) -> Option<Role> {
        let (stem, ending) = ENDINGS.into_iter().find_map(|(shared, own)| {
            let stem = match (self, name.strip_suffix(shared)) {
                (Self::Terraform, stem) => stem,
                (Self::OpenTofu, None) => name.strip_suffix(own),
                (Self::OpenTofu, Some(stem)) => {
                    sorted.binary_search(&format!("{stem}{own}")).is_err().then_some(stem)
                }
            };
            Some((stem?, shared))
        })?;
        match stem {
            // Editors' other leftovers, such as `main.tf~` and `#main.tf#`, have no such ending.
            _ if name.starts_with('.') => None,
            _ if ending.contains("test") => Some(Role::Test),
            _ if stem == "override" || stem.ends_with("_override") => Some(Role::Override),
            _ => Some(Role::Primary),
        }
    }
}
