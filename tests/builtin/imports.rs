//! The host's imports run one way, down the rows that `docs/development.md` lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use cas_testkit::getters::workspace;
use regex_lite::Regex;
use walkdir::WalkDir;

/// Each top-level module, and those that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_module_imports_from_its_own_row_or_one_above() {
    let manual = fs::read_to_string(workspace().join("docs/development.md")).unwrap();
    let imports = imports_in(&workspace().join("host/src"));
    assert!(imports["install"].contains("resolve"), "{imports:#?}");
    assert_eq!(faults(&rows_in(&manual), &imports), [] as [String; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    let source = tempfile::tempdir().unwrap();
    for (file, code) in [
        ("top.rs", "use crate::left::Thing; // crate::nothing"),
        ("left/mod.rs", "use crate::{a::{One, Two}, right};"),
        ("right/inner.rs", "use super::Own; fn f() { super::super::top::g() }"),
        ("a.rs", "use crate::b;"),
        ("b.rs", "use super::a; use crate::Exported;"),
        ("new.rs", ""),
    ] {
        cas_testkit::write(source.path().join(file), code);
    }
    let rows =
        rows_in("| Row | Modules |\n| 1 | `top` |\n| 2 | `left`, `right` |\n| 3 | `a`, `b` |");
    let expected = [
        "a is in a circle",
        "b imports Exported",
        "b is in a circle",
        "left imports right",
        "left is in a circle",
        "new is in no row",
        "right imports top",
        "right is in a circle",
        "top is in a circle",
    ];
    assert_eq!(faults(&rows, &imports_in(source.path())), expected);
}

/// The row of each module, from the table whose rows start with a number.
fn rows_in(manual: &str) -> BTreeMap<String, usize> {
    let rows = manual.lines().filter_map(|line| {
        let mut cells = line.strip_prefix('|')?.split('|');
        Some((cells.next()?.trim().parse().ok()?, cells.next()?))
    });
    let modules = |(row, cell): (usize, &str)| {
        Vec::from_iter(cell.split('`').skip(1).step_by(2).map(|name| (name.to_owned(), row)))
    };
    rows.flat_map(modules).collect()
}

/// The helpers in the last row may use one another, if not in a circle.
fn faults(rows: &BTreeMap<String, usize>, imports: &Imports) -> Vec<String> {
    let (last, mut faults) = (rows.values().max(), Vec::new());
    for (module, imported) in imports {
        let Some(row) = rows.get(module) else {
            faults.push(format!("{module} is in no row"));
            continue;
        };
        let is_below = |other| rows.get(other).is_some_and(|it| it > row || Some(it) == last);
        let wrong = imported.iter().filter(|&other| !is_below(other));
        faults.extend(wrong.map(|other| format!("{module} imports {other}")));

        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(imported));
        while let Some(other) = next.pop() {
            next.extend(imports.get(other).filter(|_| reached.insert(other)).into_iter().flatten());
        }
        faults.extend(reached.contains(module).then(|| format!("{module} is in a circle")));
    }
    faults
}

fn imports_in(source: &Path) -> Imports {
    let [comment, path, inner_group] =
        [r"(?m)(^|\s)//.*", r"\b(crate::|(?:super::)+)(\w+|\{[^;]*\};)", r"::\{[^{}]*\}"]
            .map(|pattern| Regex::new(pattern).unwrap());
    let mut imports = Imports::new();
    let files = WalkDir::new(source).into_iter().map(Result::unwrap);
    for file in files.filter(|file| file.file_type().is_file() && file.file_name() != "lib.rs") {
        let relative = file.path().strip_prefix(source).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap().to_owned();
        let depth = file.depth() - usize::from(file.file_name() == "mod.rs");
        let code = fs::read_to_string(file.path()).unwrap();
        let code = comment.replace_all(&code, "");
        // In a file's own tests, `super` starts one level further down.
        let tests = code.find("mod tests {").unwrap_or(code.len());
        let imported = imports.entry(module.clone()).or_default();
        for found in path.captures_iter(&code) {
            let depth = depth + usize::from(found.get(0).unwrap().start() > tests);
            if &found[1] == "crate::" || found[1].matches("super").count() == depth {
                let names = inner_group.replace_all(&found[2], "");
                let names = names.trim_matches(['{', '}', ';']).split(',');
                imported.extend(names.map(|name| name.split("::").next().unwrap().trim().into()));
            }
        }
        imported.retain(|other| *other != module && !other.is_empty());
    }
    // The command is a crate of its own, and sees only what the library exports.
    imports.remove("cli");
    imports
}
