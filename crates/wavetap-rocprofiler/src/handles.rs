//! Numbers for things that are never freed, so that a wrong handle is an error and no crash.

use std::sync::{PoisonError, RwLock};

use crate::status::Status;

pub(crate) struct Handles<T: 'static> {
    /// What an unknown handle gives.
    missing: Status,
    all: RwLock<Vec<&'static T>>,
}

impl<T> Handles<T> {
    pub(crate) const fn new(missing: Status) -> Self {
        Self { missing, all: RwLock::new(Vec::new()) }
    }

    /// Keeps what `make` builds for the next handle. They count from 1, since 0 is null.
    pub(crate) fn add(&self, make: impl FnOnce(u64) -> T) -> &'static T {
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        let new = Box::leak(Box::new(make(all.len() as u64 + 1)));
        all.push(new);
        new
    }

    pub(crate) fn get(&self, handle: u64) -> Result<&'static T, Status> {
        let all = self.all.read().unwrap_or_else(PoisonError::into_inner);
        all.get((handle as usize).wrapping_sub(1)).copied().ok_or(self.missing)
    }

    pub(crate) fn all(&self) -> Vec<&'static T> {
        self.all.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
