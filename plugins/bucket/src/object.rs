//! Fetching one object.

use cas_archive::Checksum;
use cas_getter::Result;
use cas_getter::http::Response;

use crate::wanted::Wanted;
use crate::{Bucket, Object, Outcome};

pub fn fetch<B: Bucket>(
    wanted: &Wanted<B>,
    object: &Object,
    checksum: Option<&Checksum>,
) -> Result<Outcome> {
    let download = wanted.download().expect("only such a source is found as an object");
    download.check_size(object.size)?;
    let Some(body) = body(&wanted.bucket, object, wanted.bucket.get(object).send()?)? else {
        return Ok(Outcome::Changed);
    };
    download.receive(body.with_progress("downloading"), checksum)?;
    Ok(Outcome::Whole)
}

/// The answer to [`Bucket::get`], or `None` if the object has changed or gone. The tag is compared
/// here too, since not every server heeds a request's condition.
pub fn body<B: Bucket>(
    bucket: &B,
    object: &Object,
    response: Response,
) -> Result<Option<Response>> {
    match response.status() {
        200 if B::tag_in(&response).is_none_or(|tag| tag == object.tag) => Ok(Some(response)),
        200 | 404 | 412 => Ok(None),
        _ => Err(bucket.refusal(response)),
    }
}
