//! Turns recording on and off in every process of a job.
//!
//! The switch is one word of the header. Each process that has a runtime waits on it with a futex,
//! and writes back the position that it has reached, so that `wavetap start` can return once all
//! have.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use crate::layout::Header;
use crate::{ProcessId, Reader};

/// The state of the switch: on or off in the lowest bit, and above it how often it was moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(u32);

impl Position {
    /// Whether recording is asked for.
    pub fn is_on(self) -> bool {
        self.0 & 1 != 0
    }

    /// Whether the switch is as it was when the journal was made.
    pub fn is_initial(self) -> bool {
        self.0 >> 1 == 0
    }
}

/// The switch, from outside the processes.
#[derive(Clone, Copy)]
pub struct Switch<'a>(pub(crate) &'a Reader);

impl Switch<'_> {
    pub(crate) fn reset(self, on: bool) {
        self.0.header().switch.store(on.into(), SeqCst);
    }

    /// Where it stands.
    pub fn position(self) -> Position {
        Position(self.0.header().switch.load(SeqCst))
    }

    /// Tells every process to record or to pause, whatever a capture range has done there.
    pub fn set(self, on: bool) {
        let word = &self.0.header().switch;
        let _ =
            word.fetch_update(SeqCst, SeqCst, |old| Some((old | 1).wrapping_add(1) | on as u32));
        futex(word, libc::FUTEX_WAKE, i32::MAX as u32, None);
    }

    /// How many live processes have yet to follow.
    pub fn laggards(self) -> usize {
        let position = self.position();
        let entries = self.0.header().listeners.iter().map(|entry| entry.load(Acquire));
        let behind = entries.filter(|&entry| entry != 0 && Position(entry as u32) != position);
        behind.filter(|&entry| self.0.is_alive(ProcessId((entry >> 32) as u32))).count()
    }

    /// Frees the entry of a process that has ended.
    pub fn forget(self, process: ProcessId) {
        let is_its = |entry: &&AtomicU64| entry.load(Relaxed) >> 32 == u64::from(process.0);
        if let Some(entry) = self.0.header().listeners.iter().find(is_its) {
            entry.store(0, Relaxed);
        }
    }
}

/// The switch, from inside a process.
#[derive(Clone, Copy)]
pub struct Listener {
    word: &'static AtomicU32,
    process: u64,
    /// The process in the high half and its position in the low. With the table full there is
    /// none: the process still follows, but nobody waits for it.
    entry: Option<&'static AtomicU64>,
}

impl Listener {
    pub(crate) fn new(header: &'static Header, process: ProcessId) -> Self {
        let process = u64::from(process.0) << 32;
        let no_position = process | u64::from(u32::MAX);
        let take =
            |entry: &&AtomicU64| entry.compare_exchange(0, no_position, SeqCst, Relaxed).is_ok();
        Self { word: &header.switch, process, entry: header.listeners.iter().find(take) }
    }

    /// Where the switch stands.
    pub fn position(&self) -> Position {
        Position(self.word.load(SeqCst))
    }

    /// Says that the process has done what `position` asks.
    pub fn confirm(&self, position: Position) {
        if let Some(entry) = self.entry {
            entry.store(self.process | u64::from(position.0), Release);
        }
    }

    /// Sleeps while the switch stays at `position`, for at most `timeout`.
    pub fn wait(&self, position: Position, timeout: Duration) {
        let (tv_sec, tv_nsec) = (timeout.as_secs() as i64, timeout.subsec_nanos().into());
        futex(self.word, libc::FUTEX_WAIT, position.0, Some(&libc::timespec { tv_sec, tv_nsec }));
    }
}

pub(crate) fn futex(
    word: &AtomicU32,
    operation: i32,
    value: u32,
    timeout: Option<&libc::timespec>,
) {
    let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are valid or null, and the kernel only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
