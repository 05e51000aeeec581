//! Asking where one address points, or many.

use cas_getter::batch::Question;
use cas_getter::{Answer, Result, Revision, Source};

use crate::address::{Address, Target};
use crate::link::Hint;
use crate::names;
use crate::remote::Remote;

pub fn one(source: &Source, last: Option<&Revision>) -> Result<Answer> {
    let Address { url, target, .. } = Address::parse(source)?;
    if let Target::Id(id) = target {
        return Ok(Answer::Revision(Revision::stable(id.to_string())));
    }
    let mut remote = Remote::connect(&url)?;
    match answer(&mut remote, &target, last)? {
        Some(answer) => Ok(answer),
        None => Err(names::not_found(&remote.branches_and_tags()?, &target.to_string())),
    }
}

/// Lists the refs for all of the questions in one request.
pub fn many(questions: &[Question]) -> Result<Vec<Option<Answer>>> {
    let addresses = questions.iter().map(|question| Address::parse(&question.source));
    let addresses = addresses.collect::<Result<Vec<_>>>()?;
    let Some(first) = addresses.first() else { return Ok(Vec::new()) };
    let mut remote = Remote::connect(&first.url)?;
    remote.list_ahead(addresses.iter().flat_map(|it| names::prefixes(&it.target)).collect())?;
    let answers = addresses.iter().zip(questions).map(|(address, question)| {
        answer(&mut remote, &address.target, question.last.as_ref()).ok().flatten()
    });
    Ok(answers.collect())
}

/// `None` if the remote has no such name.
fn answer(remote: &mut Remote, target: &Target, last: Option<&Revision>) -> Result<Option<Answer>> {
    if let Some(found) = names::look_up(remote, target)? {
        return Ok(Some(Answer::Revision(Revision {
            id: found.choice.to_string(),
            stable: found.is_stable,
            hint: Hint::new(remote, found.tip).encode(),
        })));
    }
    let Target::Name(name) = target else { return Ok(None) };
    Ok(names::short_id(name).map(|prefix| {
        let expanded = last.filter(|last| last.id.starts_with(&prefix.to_string()));
        expanded.map_or(Answer::Unknown, |last| Answer::Revision(Revision::new(&last.id)))
    }))
}
