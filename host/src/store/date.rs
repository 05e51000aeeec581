//! The dates that `cas` gives to files. `docs/targets.md` says what tools make of them.
//!
//! A blob's date comes from its digest. So different content has different dates, a write through a
//! link shows, and a file whose date fits its content is one that `cas` placed.
//!
//! Below the millisecond, every date holds a checksum of the rest. That shows that nobody has written
//! to a file even when its content is lost, as after a power cut.

use std::time::{Duration, SystemTime};

use crate::digest::Digest;

/// 2000-01-01 in seconds, which version 0.1 gave to every blob. Later ones lie in the 17 years after
/// it: in the past, but not before 1980, which zip could not hold.
const FIRST: u64 = 946_684_800;
const SPAN: u64 = 1 << 29;

pub(crate) fn of(digest: Digest) -> SystemTime {
    signed(second_of(digest) * 1000)
}

/// At most two milliseconds from now, and not before.
pub(crate) fn now() -> SystemTime {
    signed(since_1970(SystemTime::now()).as_millis() as u64 + 1)
}

pub(crate) fn second(date: SystemTime) -> u64 {
    since_1970(date).as_secs()
}

/// In whole seconds, which is all that some filesystems and archives keep.
pub(crate) fn fits(date: SystemTime, digest: Digest) -> bool {
    second(date) == second_of(digest)
}

/// Whether it could [fit](fits) some content.
pub(crate) fn may_fit(date: SystemTime) -> bool {
    (FIRST + 1..=FIRST + SPAN).contains(&second(date))
}

pub(crate) fn is_from_version_0_1(date: SystemTime) -> bool {
    second(date) == FIRST
}

/// True of one in a million dates that `cas` did not give, or one in 10,000 on Windows.
pub(crate) fn is_signed(date: SystemTime) -> bool {
    date == signed(since_1970(date).as_millis() as u64)
}

fn second_of(digest: Digest) -> u64 {
    FIRST + 1 + u64::from_le_bytes(*digest.0.first_chunk().expect("8 of 32")) % SPAN
}

/// The checksum is never 0, which is what a filesystem with a coarse clock would show.
fn signed(millis: u64) -> SystemTime {
    let nanos = 1 + (millis.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % 999_999;
    // Windows counts in steps of 100 ns.
    let nanos = if cfg!(windows) { nanos.max(100) } else { nanos };
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis) + Duration::from_nanos(nanos)
}

fn since_1970(date: SystemTime) -> Duration {
    date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Targets outlive releases, so these values may never change.
    #[test]
    fn a_blobs_date_is_fixed_by_its_digest() {
        let (digest, mut last) = (Digest([0; 32]), Digest([0xff; 32]));
        assert_eq!(since_1970(of(digest)), Duration::new(946_684_801, 226_659));
        assert_eq!(second(of(last)), 1_483_555_712);
        assert!(fits(of(last), last) && may_fit(of(last)) && is_signed(of(last)));
        last.0[0] = 0;
        assert!(!fits(of(digest), last) && !is_from_version_0_1(of(digest)));
    }

    #[test]
    fn only_a_date_that_cas_gave_is_signed() {
        let (before, date) = (SystemTime::now(), now());
        assert!(date > before && is_signed(date));
        assert!(!is_signed(date + Duration::from_nanos(1)));
        assert!(!is_signed(SystemTime::UNIX_EPOCH + Duration::from_secs(second(date))));
    }
}
