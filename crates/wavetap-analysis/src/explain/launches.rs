//! A host's latest calls, for its work to find its launch among.

use crate::numbering::Numbering;

/// At least so many are remembered, which is far more than queues hold.
const REMEMBERED_CALLS: usize = 1 << 15;
/// Ids mostly follow each other. Indexing them a page at a time keeps the index in the cache.
const PAGE: usize = 64;

/// A thread's waits for a device, with no other call between them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub(super) end_ns: i64,
    pub(super) time_ns: u64,
    /// Of the longest call.
    pub(super) name: u32,
}

/// A call that may have launched work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launch {
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
    pub(super) thread: u32,
    pub(super) name: u32,
    /// The latest of its thread.
    pub(super) wait: Wait,
}

/// The latest calls, and those before them.
#[derive(Default)]
pub(super) struct Launches([Generation; 2]);

#[derive(Default)]
struct Generation {
    calls: Vec<Launch>,
    /// By process and page, for places in `slots`.
    pages: Numbering<(i64, u64)>,
    /// For each id of a page, its place in `calls` from 1, or else 0.
    slots: Vec<[u16; PAGE]>,
}

impl Launches {
    #[inline(always)]
    pub(super) fn insert(&mut self, process: i64, correlation: i64, launch: Launch) {
        if self.0[0].calls.len() >= REMEMBERED_CALLS {
            self.0.swap(0, 1);
            self.0[0].calls.clear();
            (self.0[0].pages, self.0[0].slots) = Default::default();
        }
        let (Generation { calls, pages, slots }, (page, slot)) =
            (&mut self.0[0], locate(correlation));
        let place = pages.number((process, page));
        if place == slots.len() {
            slots.push([0; PAGE]);
        }
        calls.push(launch);
        slots[place][slot] = calls.len() as u16;
    }

    #[inline(always)]
    pub(super) fn get(&self, process: i64, correlation: i64) -> Option<&Launch> {
        let (page, slot) = locate(correlation);
        self.0.iter().find_map(|Generation { calls, pages, slots }| {
            calls.get(usize::from(slots[pages.find(&(process, page))?][slot]).checked_sub(1)?)
        })
    }
}

fn locate(id: i64) -> (u64, usize) {
    (id as u64 / PAGE as u64, id as usize % PAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_calls_are_found_and_no_others() {
        let (mut launches, count) = (Launches::default(), 3 * REMEMBERED_CALLS as i64 + 5);
        let wait = Wait { end_ns: 0, time_ns: 0, name: 0 };
        let id = |call: i64| (call % 2, 3 * call - 1000);
        for call in 0..count {
            let launch = Launch { start_ns: call, end_ns: call, thread: 0, name: 0, wait };
            launches.insert(id(call).0, id(call).1, launch);
        }
        let found = |(process, id)| launches.get(process, id).map(|launch| launch.start_ns);
        for call in count - REMEMBERED_CALLS as i64..count {
            let (process, id) = id(call);
            let others = [found((1 - process, id)), found((process, id + 1))];
            assert_eq!((found((process, id)), others), (Some(call), [None; 2]));
        }
        assert_eq!(found(id(0)), None);
    }
}
