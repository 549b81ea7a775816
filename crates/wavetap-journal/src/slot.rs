//! The state of one chunk, and the protocol by which it changes hands.
//!
//! ```text
//! free --writer--> claimed --writer--> open --writer--> sealed --collector--> free
//! ```
//!
//! Only the owner writes to an open chunk, and only beyond `published`. The collector also frees
//! the claimed and open chunks of a process that has died.

#[cfg(loom)]
use loom::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use serde::{Deserialize, Serialize};
use wavetap_model::Ticks;
use wavetap_model::clock::Anchor;

/// Numbers the process images that join a journal, from 1. Unlike a pid, it never repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId(pub u32);

const FREE: u64 = 0;
const CLAIMED: u64 = 1;
const OPEN: u64 = 2;
const SEALED: u64 = 3;
/// Added to those two if the slot has `length` and `identity`, which the first journals lack.
const CHECKED: u64 = 1 << 8;

// Aligned, so that two writers share no cache line, nor a pair that is prefetched together.
#[repr(C, align(128))]
#[derive(Default)]
pub(crate) struct Slot {
    /// The stage in the low half and the owner in the high, so that no claim is ever anonymous.
    state: AtomicU64,
    serial: AtomicU64,
    /// The clocks at the claim, for a reader that has no anchors of its own.
    anchor_ticks: AtomicU64,
    anchor_boot_ns: AtomicI64,
    pid: AtomicU32,
    /// Stands for `length` in a slot without [`CHECKED`].
    unchecked_length: AtomicU32,
    /// Non-zero once the file has space for the chunk.
    reserved: AtomicU32,
    /// How many bytes of the chunk hold whole records, and in the high half its complement.
    length: AtomicU64,
    /// A checksum of all that is fixed while the chunk is open.
    identity: AtomicU64,
}

/// A chunk that holds records, at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkView {
    /// Its position in the journal.
    pub index: usize,
    /// Counts claims through the whole journal, so a thread's chunks are in this order.
    pub serial: u64,
    /// The process that writes it.
    pub process: ProcessId,
    /// That process's pid.
    pub pid: u32,
    /// The clocks when it was claimed.
    pub anchor: Anchor,
    /// How many bytes hold whole records.
    pub published: usize,
    /// Whether `published` is final.
    pub sealed: bool,
}

fn state(stage: u64, owner: ProcessId) -> u64 {
    u64::from(owner.0) << 32 | stage
}

fn split(state: u64) -> (u64, ProcessId) {
    (state & 0xffff_ffff, ProcessId((state >> 32) as u32))
}

impl ChunkView {
    fn identity(&self) -> u64 {
        let Anchor { ticks, boot_ns } = self.anchor;
        let words = [state(self.pid.into(), self.process), self.serial, ticks.0, boot_ns as u64];
        // Each step can be undone, so a change to any one word changes the result.
        let mix =
            |sum: u64, word: u64| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        words.into_iter().fold(1, mix)
    }
}

impl Slot {
    pub(crate) fn is_sealed(&self) -> bool {
        split(self.state.load(Relaxed)).0 == SEALED | CHECKED
    }

    /// Notes that the claimed chunk is about to lose its space.
    pub(crate) fn unback(&self) {
        self.reserved.store(0, Relaxed);
    }

    pub(crate) fn is_free(&self) -> bool {
        self.state.load(Relaxed) == FREE
    }

    pub(crate) fn is_backed(&self) -> bool {
        self.reserved.load(Relaxed) != 0
    }

    pub(crate) fn claim(&self, owner: ProcessId) -> bool {
        self.is_free()
            && self.state.compare_exchange(FREE, state(CLAIMED, owner), Acquire, Relaxed).is_ok()
    }

    /// Makes sure that the file has space for the claimed chunk, or else gives the chunk up.
    pub(crate) fn back(&self, reserve: impl FnOnce() -> bool) -> bool {
        let backed = self.is_backed() || reserve();
        if backed {
            self.reserved.store(1, Relaxed)
        } else {
            self.free()
        }
        backed
    }

    pub(crate) fn open(&self, owner: ProcessId, pid: u32, serial: u64, anchor: Anchor) {
        self.serial.store(serial, Relaxed);
        self.anchor_ticks.store(anchor.ticks.0, Relaxed);
        self.anchor_boot_ns.store(anchor.boot_ns, Relaxed);
        self.pid.store(pid, Relaxed);
        let view = ChunkView {
            index: 0,
            serial,
            process: owner,
            pid,
            anchor,
            published: 0,
            sealed: false,
        };
        self.identity.store(view.identity(), Relaxed);
        self.unchecked_length.store(u32::MAX, Relaxed);
        self.publish(0);
        self.state.store(state(OPEN | CHECKED, owner), Release);
    }

    #[inline]
    pub(crate) fn publish(&self, bytes: usize) {
        self.length.store((!bytes << 32 | bytes) as u64, Release);
    }

    pub(crate) fn seal(&self, owner: ProcessId) {
        self.state.store(state(SEALED | CHECKED, owner), Release);
    }

    pub(crate) fn free(&self) {
        self.state.store(FREE, Release);
    }

    /// The process that has claimed the chunk and not yet opened it.
    pub(crate) fn claimant(&self) -> Option<ProcessId> {
        let (stage, owner) = split(self.state.load(Acquire));
        (stage == CLAIMED).then_some(owner)
    }

    /// `None` if the chunk holds no records, or if the slot is damaged.
    pub(crate) fn view(&self, index: usize) -> Option<ChunkView> {
        // The state first: once it says sealed, the length is final.
        let (stage, process) = split(self.state.load(Acquire));
        let (is_checked, stage) = (stage & CHECKED != 0, stage & !CHECKED);
        if !matches!(stage, OPEN | SEALED) {
            return None;
        }
        let length = self.length.load(Acquire);
        let published =
            if is_checked { length as u32 } else { self.unchecked_length.load(Acquire) };
        let view = ChunkView {
            index,
            serial: self.serial.load(Relaxed),
            process,
            pid: self.pid.load(Relaxed),
            anchor: Anchor {
                ticks: Ticks(self.anchor_ticks.load(Relaxed)),
                boot_ns: self.anchor_boot_ns.load(Relaxed),
            },
            published: published as usize,
            sealed: stage == SEALED,
        };
        let agrees = || {
            (length >> 32) as u32 == !published && self.identity.load(Relaxed) == view.identity()
        };
        (view.published <= crate::CHUNK_BYTES && (!is_checked || agrees())).then_some(view)
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;

    use super::*;

    /// A slot and a chunk of two one-byte records. loom fails a test on any race for the bytes.
    #[derive(Default)]
    struct Model(Slot, [UnsafeCell<u8>; 2]);

    impl Model {
        fn write(&self, owner: u8) -> bool {
            let process = ProcessId(owner.into());
            if !self.0.claim(process) {
                return false;
            }
            self.0.open(process, 0, owner.into(), Anchor { ticks: Ticks(0), boot_ns: 0 });
            for (index, record) in self.1.iter().enumerate() {
                // SAFETY: this is what the test checks.
                record.with_mut(|byte| unsafe { *byte = owner });
                self.0.publish(index + 1);
            }
            self.0.seal(process);
            true
        }

        fn collect(&self) {
            let Some(view) = self.0.view(0) else { return };
            for record in &self.1[..view.published] {
                // SAFETY: this is what the test checks.
                assert_eq!(u64::from(record.with(|byte| unsafe { *byte })), view.serial);
            }
            if view.sealed {
                assert_eq!(view.published, 2);
                self.0.free();
            }
        }
    }

    #[test]
    fn the_collector_sees_whole_records_while_a_chunk_is_recycled() {
        loom::model(|| {
            let model = Arc::new(Model::default());
            let other = model.clone();
            let writer = loom::thread::spawn(move || [other.write(1), other.write(2)]);
            model.collect();
            model.collect();
            assert!(writer.join().unwrap()[0]);
        });
    }

    #[test]
    fn a_chunk_has_one_writer() {
        loom::model(|| {
            let model = Arc::new(Model::default());
            let other = model.clone();
            let writer = loom::thread::spawn(move || other.write(1));
            assert_ne!(model.write(2), writer.join().unwrap());
        });
    }
}
