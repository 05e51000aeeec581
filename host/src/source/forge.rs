//! Addresses on the public forges, which need no scheme or `git::`.

use crate::error::{ErrorKind, Result};

const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];

/// A repository on a forge, and the path that followed its name.
pub(super) struct Repository {
    pub(super) url: String,
    pub(super) subdir: String,
}

/// Expands `github.com/owner/name[/dir]`. `None` if `location` is not on a forge.
pub(super) fn expand(location: &str, has_subdir: bool) -> Result<Option<Repository>> {
    let Some((host, names)) = split(location) else { return Ok(None) };
    refuse_page(location)?;
    if names.len() < 2 {
        let error = ErrorKind::Invalid.error(format!("`{location}` names no repository"));
        return Err(error.with_help(format!("write it as {host}/OWNER/REPOSITORY")));
    }
    // Only GitLab has subgroups; there `.git` or `//` says where the repository's name ends.
    let length = match names.iter().position(|name| name.ends_with(".git")) {
        Some(last) => last + 1,
        None if has_subdir && host == "gitlab.com" => names.len(),
        None => 2,
    };
    let (repository, subdir) = names.split_at(length);
    let repository = repository.join("/");
    let url =
        format!("https://{host}/{}.git", repository.strip_suffix(".git").unwrap_or(&repository));
    Ok(Some(Repository { url, subdir: subdir.join("/") }))
}

/// Whether `location`, which has no scheme, is a repository's front page.
pub(super) fn is_repository(location: &str) -> bool {
    split(location).is_some_and(|(_, names)| names.len() == 2)
}

/// Whether `query` turns a file's page into the file, as GitHub's `?raw=true` does.
pub(super) fn asks_for_file(query: &str) -> bool {
    query.split(['&', '#']).any(|pair| pair.split('=').next() == Some("raw"))
}

/// Refuses the address of a page that shows a directory, naming the address that fetches it.
pub(super) fn refuse_page(location: &str) -> Result<()> {
    let Some((host, names)) = split(location) else { return Ok(()) };
    let (repository, rest) = match (host, names.iter().position(|&name| name == "-")) {
        ("gitlab.com", Some(dash)) => (&names[..dash], &names[dash + 1..]),
        _ => names.split_at(names.len().min(2)),
    };
    let (reference, directory) = match (host, rest) {
        ("bitbucket.org", ["src", reference, directory @ ..])
        | ("github.com" | "gitlab.com", ["tree" | "blob", reference, directory @ ..]) => {
            (reference, directory)
        }
        _ => return Ok(()),
    };
    let suffix = if repository.len() > 2 { ".git" } else { "" };
    let subdir =
        if directory.is_empty() { String::new() } else { format!("//{}", directory.join("/")) };
    Err(ErrorKind::Invalid.error(format!("`{location}` is a web page, not a source")).with_help(
        format!("use `{host}/{}{suffix}{subdir}?ref={reference}`", repository.join("/")),
    ))
}

fn split(location: &str) -> Option<(&'static str, Vec<&str>)> {
    let mut names = location.split('/').filter(|name| !name.is_empty());
    let host = names.next()?;
    let host = FORGES.into_iter().find(|forge| forge.eq_ignore_ascii_case(host))?;
    Some((host, names.collect()))
}
