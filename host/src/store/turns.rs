//! Taking turns on the store: all work shares it, and cleaning needs it alone.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::event::Events;
use crate::os::{Access, Lock, Wait};

/// How long a cleaner first holds new work back.
const FIRST_HOLD: Duration = Duration::from_secs(2);

/// Long enough for each run that was held back to try again.
const OPENING: Duration = Duration::from_millis(250);

/// Takes the store's lock. The kernel would let sharers overtake a cleaner for ever, so everyone
/// first passes a gate, the lock on the directory, which a cleaner shuts while it waits.
///
/// The gate opens again after a while, each time twice as long, so that one stalled fetch does not
/// stop all others.
pub(super) async fn take(root: &Path, access: Access, events: &Events) -> io::Result<Lock> {
    let holder = if access == Access::Shared { "cleaning" } else { "using" };
    let mut wait =
        Wait::new(|| events.waiting(format_args!("another process that is {holder} the store")));
    let mut hold = if access == Access::Shared { Duration::MAX } else { FIRST_HOLD };
    loop {
        // Some network filesystems cannot lock a directory.
        let gate = Lock::open(root, access)?.take(access, &mut wait).await;
        let lock = Lock::open(&root.join("lock"), access)?.take(access, &mut wait);
        if let Ok(taken) = tokio::time::timeout(hold, lock).await {
            return taken;
        }
        drop(gate);
        tokio::time::sleep(OPENING).await;
        hold = hold.saturating_mul(2);
    }
}
