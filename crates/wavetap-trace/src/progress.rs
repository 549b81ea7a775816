//! How far long work has come. Whoever does the work reports here, and the command line shows it.

use std::sync::{Mutex, PoisonError};

/// The state of one step of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, such as `reading`.
    pub action: &'static str,
    /// What is counted, such as `kernels` or `bytes`.
    pub unit: &'static str,
    /// How many are done.
    pub done: u64,
    /// How many there are, if that is known.
    pub total: Option<u64>,
}

static LATEST: Mutex<Option<Progress>> = Mutex::new(None);

impl Progress {
    /// Replaces the last report. It takes a lock, so call it for each batch and not for each row.
    pub fn report(self) {
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some(self);
    }

    /// The last report.
    pub fn latest() -> Option<Self> {
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
