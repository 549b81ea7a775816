//! How far long work has come. Whoever does the work reports here, and the command line shows it.

use std::sync::OnceLock;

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

static WATCHER: OnceLock<fn(Option<Progress>)> = OnceLock::new();

impl Progress {
    /// Has `watcher` called, by the thread that works, with each report and with `None` as a step ends.
    pub fn watch(watcher: fn(Option<Self>)) {
        WATCHER.get_or_init(|| watcher);
    }
}

/// A step that is under way, until this is dropped.
#[derive(Debug)]
pub struct Step(Progress);

impl Step {
    /// See [`Progress`].
    pub fn new(action: &'static str, unit: &'static str, total: Option<u64>) -> Self {
        Self(Progress { action, unit, done: 0, total })
    }

    /// Reports that `count` more are done. Call it for each batch, and not for each row.
    pub fn advance(&mut self, count: u64) {
        self.0.done += count;
        WATCHER.get().inspect(|watcher| watcher(Some(self.0)));
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        WATCHER.get().inspect(|watcher| watcher(None));
    }
}
