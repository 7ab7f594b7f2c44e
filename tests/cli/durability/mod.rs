//! The real command, killed, starved of disk, and pushed to its limits.

mod crashes;
mod limits;
mod replies;
