//! Telling the user of a trap: the getter's own message, and where it was.

use bytesize::ByteSize;
use wasmtime::{Trap, WasmBacktrace};

use super::bindings::guest_text;
use super::engine::tight_address_space;
use super::verdict::{Blame, Failure};
use crate::error::ErrorKind;

/// `log` is what the getter wrote to its standard output and error.
pub(super) fn crashed(trap: &wasmtime::Error, log: &str) -> Failure {
    trap.downcast_ref().into_iter().for_each(trace);
    let reason = trap.root_cause().to_string();
    // Every language aborts with this instruction, after saying why. Other traps come unannounced.
    let has_aborted = trap.downcast_ref() == Some(&Trap::UnreachableCodeReached);
    let cause = guest_text(&match last_words(log) {
        Some(words) if has_aborted => words,
        Some(words) => format!("{reason}, after it said: {words}"),
        None => reason,
    });
    if let Some(limit) = tight_address_space().filter(|_| !trap.is::<Trap>()) {
        let error = ErrorKind::Other.error(format!(
            "the getter cannot run in {} of address space (ulimit -v): {cause}",
            ByteSize(limit)
        ));
        return error.with_help("raise that limit, or lower --jobs").into();
    }
    let error = ErrorKind::Other.error(format!("the getter crashed: {cause}"));
    Failure {
        error: error.with_help("this is a fault in the getter; -v shows its log and a backtrace"),
        blame: Blame::State,
    }
}

fn trace(backtrace: &WasmBacktrace) {
    tracing::debug!("backtrace of the getter:");
    for (depth, frame) in backtrace.frames().iter().enumerate() {
        let name = match frame.func_name() {
            Some(name) => guest_text(&format!("{:#}", rustc_demangle::demangle(name))),
            None => format!("function {}, whose name was stripped", frame.func_index()),
        };
        tracing::debug!("{depth:>4}: {name}");
    }
}

fn last_words(log: &str) -> Option<String> {
    let is_said = |line: &&str| !line.trim().is_empty() && !line.starts_with("note: ");
    let lines: Vec<_> = log.lines().filter(is_said).collect();
    // Python's runtime panics in its turn, so the exception is looked for first.
    python_exception(&lines).or_else(|| rust_panic(&lines)).or(lines.last().map(|&it| it.into()))
}

fn python_exception(lines: &[&str]) -> Option<String> {
    let start = lines.iter().rposition(|&line| line == "Traceback (most recent call last):")?;
    let lines = &lines[start + 1..];
    let end = lines.iter().position(|line| !line.starts_with(' '))?;
    let place = lines[..end].iter().rev().find_map(|line| line.strip_prefix("  File "))?;
    Some(format!("{} (at {})", lines[end], place.replace('"', "")))
}

fn rust_panic(lines: &[&str]) -> Option<String> {
    let start =
        lines.iter().rposition(|it| it.starts_with("thread ") && it.contains(" panicked at "))?;
    let (_, place) = lines[start].split_once(" panicked at ")?;
    let message: Vec<_> = lines[start + 1..].iter().map(|line| line.trim()).collect();
    Some(format!("{} (at {})", message.join("; "), place.trim_end_matches(':')))
}

#[cfg(test)]
mod tests {
    use super::last_words;

    #[test]
    fn the_message_is_found_among_what_a_runtime_prints() {
        let panic = "\nthread '<unnamed>' (1) panicked at src/lib.rs:9:5:\nnot equal\n  left: 1\n\
                     note: run with `RUST_BACKTRACE=1`\n";
        let traceback = "Traceback (most recent call last):\n  File \"/0/app.py\", line 3, in key\n\
                         KeyError: 'x'\n";
        for (log, expected) in [
            (format!("earlier\n{panic}"), Some("not equal; left: 1 (at src/lib.rs:9:5)")),
            (format!("{traceback}{panic}"), Some("KeyError: 'x' (at /0/app.py, line 3, in key)")),
            ("one\ntwo\n\n".into(), Some("two")),
            (String::new(), None),
        ] {
            assert_eq!(last_words(&log).as_deref(), expected);
        }
    }
}
