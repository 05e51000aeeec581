//! Making up for the parser, which ends a heredoc at any line that starts with its delimiter.

use std::borrow::Cow;
use std::collections::HashMap;

/// Puts `_` before each line of a heredoc that only starts like its end, such as `END;` in `<<-END`.
pub(super) fn defuse(text: &str) -> Cow<'_, str> {
    if !text.contains("<<") {
        return text.into();
    }
    // A `<<` in a comment opens nothing, and shows that by never being closed.
    let last_alone: HashMap<_, _> = text.lines().map(str::trim).zip(0..).collect();
    let (mut defused, mut open) = (String::with_capacity(text.len()), None);
    for (line, number) in text.split_inclusive('\n').zip(0usize..) {
        match open {
            Some(delimiter) if line.trim() == delimiter => open = None,
            Some(delimiter) => {
                defused.extend(line.trim_start().starts_with(delimiter).then_some('_'))
            }
            None => {
                let opened =
                    line.trim_end().rsplit_once("<<").map(|(_, it)| it.trim_start_matches('-'));
                let is_name = |name: &&str| hcl_edit::Ident::try_new(name.to_string()).is_ok();
                let is_closed = |name: &&str| last_alone.get(name).is_some_and(|&at| at > number);
                let is_comment = line.trim_start().starts_with(['#', '/']);
                open = opened.filter(|_| !is_comment).filter(is_name).filter(is_closed);
            }
        }
        defused += line;
    }
    defused.into()
}
