//! Getting a file's bytes, from the kept body if that will do.

use cas_archive::{Checksum, Download, Tee};
use cas_getter::http::{Request, Response};
use cas_getter::{Answer, ErrorKind, Result, Revision, Source};

use crate::kept::{self, Keeper, Kept};
use crate::validator::Validator;
use crate::{answer, identity, pointer};

pub fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
    let download = Download::parse(source)?;
    let job = Job { source, checksum: download.checksum(revision)?, download };
    let url = job.download.url();
    let get = || identity(Request::get(url));

    let mut changed = None;
    if let Some(mut kept) = Kept::open() {
        if job.is_met_by(&mut kept, revision)? {
            return job.reuse(kept);
        }
        // A 304 cannot outweigh a checksum. By date it says only that the file is no newer, which
        // also holds for the older one that another revision may name.
        if let Some(validator) = &kept.validator
            && job.checksum.is_none()
            && !(validator.is_date() && revision.is_some())
        {
            let response = validator.condition(get()).send()?;
            if validator.is_confirmed_by(url, &response) {
                return job.reuse(kept);
            }
            changed = Some(response).filter(|response| response.status() != 304);
        }
    }
    let mut response = changed.map_or_else(|| get().send(), Ok)?;

    if pointer::is_possible(source, &job.download)? {
        if let Some(redirect) = pointer::in_header(&response)? {
            return Ok(redirect);
        }
        if pointer::is_likely(url, &response) {
            // This ends the response, which would hold one of the host's few connections.
            let status = response.error_for_status().map(drop);
            if let Ok(Some(redirect)) = pointer::ask(url) {
                return Ok(redirect);
            }
            status?;
            response = get().send()?;
        }
    }
    job.download(response)
}

struct Job<'a> {
    source: &'a Source,
    download: Download,
    checksum: Option<Checksum>,
}

impl Job<'_> {
    /// Whether the kept body is the one that is wanted, with no need to ask the server.
    fn is_met_by(&self, kept: &mut Kept, revision: Option<&Revision>) -> Result<bool> {
        Ok(match &self.checksum {
            Some(checksum) => checksum.verify(kept.body()?, |_| Ok(())).is_ok(),
            None => {
                kept.validator.is_some() && kept.validator == Validator::from_revision(revision)
            }
        })
    }

    fn reuse(&self, mut kept: Kept) -> Result<Answer> {
        self.download.receive(kept.body()?, self.checksum.as_ref())?;
        Ok(self.answer(kept.validator))
    }

    fn download(&self, response: Response) -> Result<Answer> {
        let response = response.error_for_status()?.with_progress("downloading");
        if response.status() == 206 {
            return Err(ErrorKind::Malformed
                .error("the server sent a part of the file (HTTP 206) when asked for all of it")
                .with_help("check for a proxy or a configured `Range` header on the way"));
        }
        let validator = Validator::of(self.download.url(), &response);
        let length = response.content_length();
        self.download.check_size(length.unwrap_or(0))?;

        // The limit holds for the state directory too, where the old body may still be.
        let room = self.source.setting("max-bytes").map_or(u64::MAX, |limit| limit / 2);
        let mut keeper = Keeper::new(validator.as_ref(), length, room.min(kept::MAX_SIZE));
        let mut received = 0;
        let body = Tee::new(response, |bytes| {
            received += bytes.len() as u64;
            keeper.write(bytes);
        });
        self.download.receive(body, self.checksum.as_ref())?;
        // The content may vouch for its own end only where the server gave none.
        if length.is_some_and(|length| received < length) {
            return Err(ErrorKind::Unavailable.error("the download was cut short"));
        }
        keeper.publish();
        Ok(self.answer(validator))
    }

    fn answer(&self, validator: Option<Validator>) -> Answer {
        match &self.checksum {
            Some(checksum) => answer(Some(checksum)),
            None => answer(validator),
        }
    }
}
