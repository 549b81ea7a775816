//! Lets other threads read the main thread's ranges, without slowing it or waiting for it.
//!
//! This is a sequence lock. The main thread shows where the name of each pushed range lies, and a
//! state that never repeats. A name is overwritten only after the pop that changed the state, and
//! its memory is never freed. So a reader that sees one state before and after has a true copy.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*, fence};

use super::path::Path;
use crate::marker::{self, MAX_DEPTH};

/// A main thread that changes its ranges during so many readings is not waiting for the reader.
const TRIES: usize = 4;

struct Slot {
    name: AtomicPtr<u8>,
    /// The range's order, above 16 bits for the length of its name.
    order_and_len: AtomicU64,
}

/// As `Markers::state` gives it, with the depth in the low 16 bits.
static STATE: AtomicU64 = AtomicU64::new(0);
static SLOTS: [Slot; MAX_DEPTH] =
    [const { Slot { name: AtomicPtr::new(ptr::null_mut()), order_and_len: AtomicU64::new(0) } }; _];

#[inline]
pub(super) fn state() -> u64 {
    STATE.load(Acquire)
}

/// Shows the range at `position`, which must be beyond the depth of the present state.
///
/// # Safety
/// `name` must lie at the start of `MAX_NAME_BYTES` that are never freed.
#[inline]
pub(crate) unsafe fn show(position: usize, order: u64, name: &[u8]) {
    let slot = &SLOTS[position % MAX_DEPTH];
    slot.name.store(name.as_ptr().cast_mut(), Relaxed);
    slot.order_and_len.store(order << 16 | name.len() as u64, Relaxed);
}

#[inline]
pub(crate) fn set_state(state: u64) {
    STATE.store(state, Release);
    // What is overwritten from now on must not be seen before the new state.
    fence(Release);
}

/// Adds the main thread's open ranges to `path`, and gives the state in which they were read.
pub(super) fn read(path: &mut Path) -> u64 {
    let (mut ranges, mut before) = (Vec::new(), 0);
    for _ in 0..TRIES {
        before = state();
        ranges.extend(SLOTS.iter().take(usize::from(before as u16)).map(copy));
        fence(Acquire);
        if STATE.load(Relaxed) == before {
            marker::for_each_start_end_of_main(|order, name| ranges.push((order, name.to_vec())));
            break;
        }
        ranges.clear();
    }
    ranges.sort_unstable_by_key(|&(order, _)| order);
    ranges.iter().for_each(|(_, name)| path.push(name));
    before
}

fn copy(slot: &Slot) -> (u64, Vec<u8>) {
    let (name, word) = (slot.name.load(Relaxed), slot.order_and_len.load(Relaxed));
    // SAFETY: a slot within the depth has been shown, so any length is within memory that is never
    // freed. If the main thread writes meanwhile, the copy is thrown away.
    let byte = |at| unsafe { name.add(at).read_volatile() };
    (word >> 16, (0..usize::from(word as u16)).map(byte).collect())
}
