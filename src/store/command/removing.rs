//! What erasing and pruning share. Each commits its intent, which hides the content, and then has
//! the back end remove it.

use std::sync::Arc;

use super::Commands;
use crate::error::Result;

impl Commands {
    /// Runs `intend`, which commits an intent, and then removes what that has hidden.
    pub(super) fn removing<T>(self: &Arc<Self>, intend: impl FnOnce() -> Result<T>) -> Result<T> {
        let _alone = self.removing.lock();
        // This is how a full disk is freed, so it works on a store that a full disk has stopped.
        let reopen_if_full = || {
            if self.storage.health().is_err_and(|cause| cause.is_disk_full()) {
                let _ = self.reopen_alone();
            }
        };
        reopen_if_full();
        let forks_wait = self.forking.write();
        let intended = intend();
        drop(forks_wait);
        // After a refusal too: a prune that is sent again without a key finds its sessions gone,
        // though they may still be in the log.
        let removed = self.storage.remove();
        if intended.is_ok() {
            reopen_if_full();
        }
        intended.and_then(|it| removed.map(|()| it))
    }
}
