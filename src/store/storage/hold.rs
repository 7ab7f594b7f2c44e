//! Keeping other processes from changing what a command decides on.

use std::any::Any;

use crate::ids::SessionKey;

/// Why a command must have more than its own session stand still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guarded {
    /// No erase or prune may come between its reading of the source and its commit.
    Fork,
    /// No other session may get a parent, since the two could together close a circle.
    Adoption,
    /// No fork may appear that it has not taken into account, and no other removal may run.
    Removal,
}

/// What a command wants to have to itself.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) struct Claim<'a> {
    pub sessions: &'a [SessionKey],
    pub guarded: Option<Guarded>,
}

/// A claim that has been granted. It lasts until it is dropped, or until the end of the commit that
/// it is given to. If it is lost before then, that commit fails.
#[derive(Default)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) struct Hold(pub(super) Option<Box<dyn Any + Send + Sync>>);
