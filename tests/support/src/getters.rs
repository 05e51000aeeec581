//! The getters whose compiled form is committed, and the hash that ties each to its sources.
//!
//! `cargo xtask plugins --compare` compares the compiled bytes too. `cargo test` cannot: they differ
//! between Rust releases, and building them needs a target that it does without.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};
use walkdir::WalkDir;

use crate::read;

/// Each directory of getter crates, and where their components go.
const HOMES: [(&str, &str); 2] = [("plugins", "host/builtin"), ("tests/getters", "tests/getters")];

/// The parts of a crate's directory that decide what it compiles to.
const INPUTS: [&str; 3] = ["Cargo.toml", "build.rs", "src"];

/// The root of the workspace.
pub fn workspace() -> PathBuf {
    canonical(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
}

/// A workspace member that compiles to a component.
#[derive(Debug)]
pub struct Getter {
    /// The name of its directory.
    pub name: String,
    /// The name of its Cargo package.
    pub package: String,
    /// The committed component.
    pub component: PathBuf,
    root: PathBuf,
    directory: PathBuf,
}

impl Getter {
    /// The getters of the workspace at `root`, built-in ones first.
    pub fn all(root: &Path) -> Vec<Self> {
        let root = canonical(root);
        let mut getters = Vec::new();
        for (crates, components) in HOMES {
            let entries = WalkDir::new(root.join(crates)).min_depth(1).max_depth(1);
            for entry in entries.sort_by_file_name().into_iter().flatten() {
                let Some(package) = cdylib_package(entry.path()) else { continue };
                let name = entry.file_name().to_string_lossy().into_owned();
                let component = root.join(components).join(format!("{name}.wasm"));
                let (root, directory) = (root.clone(), entry.into_path());
                getters.push(Self { name, package, component, root, directory });
            }
        }
        getters
    }

    /// The file that holds the [`Self::source_hash`] from which the component was built.
    pub fn hash_file(&self) -> PathBuf {
        self.component.with_extension("hash")
    }

    /// Whether the component was built from the sources as they are now.
    pub fn is_current(&self) -> bool {
        self.component.is_file()
            && fs::read_to_string(self.hash_file()).is_ok_and(|hash| hash == self.source_hash())
    }

    /// One line that names the crate, its path dependencies, the locked versions of what those ask
    /// for, the WIT package and the build profile.
    ///
    /// Indirect dependencies are left out, since `Cargo.lock` lists them for the features of the
    /// whole workspace, and a change to the host would then outdate every getter.
    pub fn source_hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let mut add = |name: &str, content: &[u8]| {
            hasher.update(format!("{name}\0{}\0", content.len()).as_bytes()).update(content);
        };

        let mut crates = BTreeSet::new();
        collect_path_dependencies(self.directory.clone(), &mut crates);
        let inputs = crates.iter().flat_map(|directory| INPUTS.map(|input| directory.join(input)));
        for file in inputs.chain([self.root.join("wit")]).flat_map(files_under) {
            let name = file.strip_prefix(&self.root).unwrap_or(&file);
            add(&name.to_string_lossy(), &read(&file));
        }

        let lock = read_toml(&self.root.join("Cargo.lock"));
        for directory in &crates {
            let manifest = read_toml(&directory.join("Cargo.toml"));
            add(
                "locked",
                locked_dependencies(&lock, text(&manifest["package"]["name"])).as_bytes(),
            );
        }
        let manifest = read_toml(&self.root.join("Cargo.toml"));
        add("profile", manifest["profile"]["getter"].to_string().as_bytes());
        add("version", text(&manifest["workspace"]["package"]["version"]).as_bytes());
        format!("blake3:{}\n", hasher.finalize())
    }
}

fn cdylib_package(directory: &Path) -> Option<String> {
    let manifest = read_toml(Some(&directory.join("Cargo.toml")).filter(|path| path.is_file())?);
    let types = manifest.get("lib")?.get("crate-type")?.as_array()?;
    types.contains(&"cdylib".into()).then(|| text(&manifest["package"]["name"]).into())
}

fn collect_path_dependencies(directory: PathBuf, found: &mut BTreeSet<PathBuf>) {
    if !found.insert(directory.clone()) {
        return;
    }
    let manifest = Value::from(read_toml(&directory.join("Cargo.toml")));
    for section in children(manifest.get("target")).chain([&manifest]) {
        let dependencies = children(section.get("dependencies"))
            .chain(children(section.get("build-dependencies")));
        for path in dependencies.filter_map(|dependency| dependency.get("path")) {
            collect_path_dependencies(canonical(&directory.join(text(path))), found);
        }
    }
}

/// `name version` for each direct dependency. The lock file gives the version in that place only
/// while it holds two of that name, which may be the host's doing.
fn locked_dependencies(lock: &Table, package: &str) -> String {
    let find = |name: &str| {
        let found = children(lock.get("package")).find(|entry| text(&entry["name"]) == name);
        found.unwrap_or_else(|| panic!("Cargo.lock has no `{name}`: is it a workspace member?"))
    };
    let line = |dependency| match text(dependency) {
        versioned if versioned.contains(' ') => format!("{versioned}\n"),
        name => format!("{name} {}\n", text(&find(name)["version"])),
    };
    children(find(package).get("dependencies")).map(line).collect()
}

/// The files at or beneath `path`, less the hidden ones that editors and file managers leave.
fn files_under(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let visible =
        entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    visible.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

/// The values in a table or an array.
fn children(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    let table = value.and_then(Value::as_table).into_iter().flat_map(Table::values);
    table.chain(value.and_then(Value::as_array).into_iter().flatten())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn read_toml(path: &Path) -> Table {
    toml::from_slice(&read(path)).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|error| panic!("cannot find {}: {error}", path.display()))
}
