//! What a writer does when it needs a chunk: `--lossless` waits here.

use std::io::ErrorKind;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use wavetap_model::clock::Anchor;

use super::{Claim, Journal, Process};
use crate::presence::Party;
use crate::slot::Slot;
use crate::switch::futex;

/// How soon a waiting writer notices that the collector has died, or that the disk has room.
const NAP: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 50_000_000 };

impl Process {
    /// `None` if the record must be dropped.
    pub(super) fn obtain(self) -> Option<Claim> {
        let (journal, header) = (self.journal, self.journal.header());
        loop {
            let freed = header.freed.load(Acquire);
            match self.claim(header.slots()) {
                Err(_) if journal.settings.lossless && journal.has_collector() => {}
                claimed => return claimed.ok(),
            }
            // Threads hold all the chunks, and may be waiting for this one. With nothing for the
            // collector to free, the limit must give way.
            if !header.used_slots().iter().any(Slot::is_sealed) {
                match self.claim(header.all_slots()) {
                    Err(cause) if is_short_of_room(cause.kind()) => {}
                    claimed => return claimed.ok(),
                }
            }
            header.waits.fetch_add(1, Relaxed);
            futex(&header.freed, libc::FUTEX_WAIT, freed, Some(&NAP));
        }
    }
}

fn is_short_of_room(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

impl Journal {
    fn has_collector(&self) -> bool {
        let Ok(file) = self.reopen() else { return false };
        let is_due = || Anchor::now().boot_ns < self.header().successor_due_ns.load(Acquire);
        // Asked before and after, as one collector may leave or the next arrive just now.
        is_due() || Party::Collector.is_present(&file) || is_due()
    }
}
