//! Tells a signal for our whole process group, which the program gets too, from one for us alone.
//!
//! The kernel does not say which it was. So an idle process in the group blocks the signals, and
//! those that it has pending went to the group. It is `cat` and no fork of ours, since
//! `pkill wavetap` and `kill $(pidof wavetap)` must not reach it.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A service manager signals the processes of a job one by one.
const PATIENCE: Duration = Duration::from_millis(20);
const TIDY_EVERY: Duration = Duration::from_millis(100);

/// It ends when this is dropped, or when we die.
pub(super) struct Witness {
    process: Child,
    /// Signals that it had pending at that time, and we did not.
    unclaimed: (u64, Instant),
}

impl Witness {
    /// It blocks the signals that the caller does.
    pub(super) fn start() -> Option<Self> {
        let mut cat = Command::new("/bin/cat");
        cat.env_clear().current_dir("/");
        cat.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Some(Self { process: cat.spawn().ok()?, unclaimed: (0, Instant::now()) })
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Gives `signal` a moment to reach it.
    pub(super) fn await_signal(&self, signal: i32) {
        let began = Instant::now();
        while self.pending() & bit(signal) == 0 && began.elapsed() < PATIENCE {
            std::thread::sleep(PATIENCE / 10);
        }
    }

    /// Gives the test of whether it got a signal since the last call.
    pub(super) fn take_signals(&mut self) -> impl Fn(i32) -> bool + use<> {
        let pending = self.pending();
        if pending != 0 {
            // Nothing else clears them. One that has ended has none, so signals are passed on.
            self.end();
            Self::start().into_iter().for_each(|fresh| *self = fresh);
        }
        move |signal| pending & bit(signal) != 0
    }

    /// Forgets signals that never came to us, as from `pkill -P`.
    pub(super) fn tidy(&mut self) {
        let (before, at) = self.unclaimed;
        if at.elapsed() >= TIDY_EVERY {
            self.unclaimed = (self.pending(), Instant::now());
            if self.unclaimed.0 & before != 0 {
                let _ = self.take_signals();
            }
        }
    }

    fn pending(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid()));
        let status = status.unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
    }

    fn end(&mut self) {
        // If it has been reaped with our other children, its pid may be another's by now.
        if let Ok(None) = self.process.try_wait() {
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
    }
}

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.end();
    }
}
