//! Finds a moment in which no thread is launching, by holding new launches back.
//!
//! CUPTI can crash when records go off in the middle of a call that makes one.

use std::sync::atomic::{AtomicBool, Ordering::*, compiler_fence};
use std::time::{Duration, Instant};

/// Far longer than a store takes to reach other processors, so a launch needs no fence.
const STEP: Duration = Duration::from_micros(100);
/// A launch that takes longer waits for room in its queue, and the others should not wait with it.
const MOST_WAIT: Duration = Duration::from_millis(2);
/// Should CUPTI need a held thread in order to act, that thread goes on after this long.
const MOST_HELD: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Lull(AtomicBool);

impl Lull {
    /// A thread asks after it has marked its call as open. Either it finds the lull, or the lull
    /// finds the call.
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        compiler_fence(SeqCst);
        self.0.load(Acquire)
    }

    /// For a thread that found the lull. It takes the `mark` off its call meanwhile.
    pub(super) fn wait(&self, mark: impl Fn(bool)) {
        loop {
            mark(false);
            let has_ended = wait_while(MOST_HELD, || self.is_on());
            mark(true);
            // The next lull may have begun, and missed the mark.
            if !has_ended || !self.is_on() {
                return;
            }
        }
    }

    /// Runs `act` once nobody `is_launching`, unless that does not come about soon.
    pub(super) fn run(&self, is_launching: impl FnMut() -> bool, act: impl FnOnce()) {
        self.0.store(true, SeqCst);
        if wait_while(MOST_WAIT, is_launching) {
            act();
        }
        self.0.store(false, Release);
    }
}

/// Sleeps before it first asks. False if the time ran out.
fn wait_while(most: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    loop {
        std::thread::sleep(STEP);
        if !holds() {
            return true;
        }
        if began.elapsed() >= most {
            return false;
        }
    }
}
