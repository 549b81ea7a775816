//! Remembers launches until no more records can come for them.
//!
//! A call may lead to any number of records: a graph to thousands, a captured launch to none. But
//! CUPTI makes each record during its call, in a buffer that we lent. So a launch is over when its
//! call has returned, and every buffer that was out at that time has come back.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use wavetap_engine::Launch;
use wavetap_model::Kind;

use super::lane::{LaneEnd, Notice, OpenCall};
use crate::calls::Class;

/// A kernel that never ends keeps its buffer for ever. With this many launches waiting, they stop
/// waiting for buffers that a flush had closed before they began.
const CROWD: usize = 200_000;

/// Past this many names of kernels, new ones go unnamed while they are awaited.
const MOST_NAMES: usize = 1 << 16;
/// So many names tell what is awaited, and so many launches are looked at to find them.
const NAMES_SHOWN: usize = 8;
const LAUNCHES_SEARCHED: usize = 50_000;
/// Kernels that are awaited for this long are more than the usual lag.
const OVERDUE: Duration = Duration::from_secs(1);

struct Pending {
    class: Class,
    launch: Option<Launch>,
    /// How many kernels the call launched that someone wants, and whose records have not come.
    due: Cell<u32>,
    /// The key of their name.
    name: u64,
}

/// Calls that had returned at one flush.
struct Batch {
    /// The buffers that can hold their records.
    buffers: Range<u64>,
    ids: Vec<u32>,
    since: Instant,
}

/// Kernels of which no record came.
#[derive(Default)]
pub(super) struct Missing {
    pub(super) all: u64,
    /// Those that the recorder was told to expect.
    pub(super) recorded: u64,
}

pub(super) struct Launches {
    new_lanes: Receiver<LaneEnd>,
    /// Oldest first, so that a thread's notices keep their order when its lane is replaced.
    lanes: Vec<LaneEnd>,
    by_id: HashMap<u32, Pending>,
    /// Those whose calls may not have returned, with the first buffer that could hold their records.
    calling: Vec<(u32, u64)>,
    /// Those that wait for buffers, oldest first.
    waiting: VecDeque<Batch>,
    names: HashMap<u64, Box<[u8]>>,
    /// The sum of all that is due.
    due: Cell<u64>,
    /// The first buffer that the latest flush cannot have closed.
    open_from: u64,
}

impl Launches {
    pub(super) fn new(new_lanes: Receiver<LaneEnd>) -> Self {
        let (lanes, by_id, calling, waiting, names, due) = Default::default();
        Self { new_lanes, lanes, by_id, calling, waiting, names, due, open_from: 0 }
    }

    /// Takes in what the program's threads have sent. A launch is sent before it has any record.
    pub(super) fn catch_up(&mut self) {
        let mut take = |notice| match notice {
            Notice::Launch(id, class, launch) => {
                self.by_id.insert(id, Pending { class, launch, due: 0.into(), name: 0 });
                self.calling.push((id, self.open_from));
            }
            // A counted kernel has none, since its row does not come from a record.
            Notice::Expect(id, kernels, name) => {
                if let Some(pending) = self.by_id.get_mut(&id) {
                    let before =
                        pending.due.replace(pending.due.get().saturating_add_signed(kernels));
                    self.due.update(|due| due + u64::from(pending.due.get()) - u64::from(before));
                    pending.name = name;
                }
            }
            Notice::Name(key, name) if self.names.len() < MOST_NAMES => {
                self.names.insert(key, name);
            }
            Notice::Name(..) => {}
        };
        self.lanes.extend(self.new_lanes.try_iter());
        self.lanes.retain_mut(|lane| lane.drain(&mut take));
    }

    /// The calls that are open now, on all threads.
    pub(super) fn open_calls(&mut self) -> Vec<OpenCall> {
        self.lanes.extend(self.new_lanes.try_iter());
        self.lanes.iter().flat_map(LaneEnd::open_calls).collect()
    }

    /// Where a record goes: to its launch, or to nobody. `None` if no call is known to have made it.
    pub(super) fn find(&self, id: u32, kind: Kind) -> Option<Option<&Launch>> {
        let pending = self.by_id.get(&id).filter(|it| it.class.kinds().contains(&kind))?;
        Some(pending.launch.as_ref())
    }

    /// Notes that a kernel of this call has come. False if it was not expected.
    pub(super) fn tick_off(&self, id: u32) -> bool {
        let Some(pending) = self.by_id.get(&id).filter(|it| it.due.get() > 0) else { return false };
        pending.due.update(|due| due - 1);
        self.due.update(|due| due - 1);
        true
    }

    /// How many kernels have yet to come.
    pub(super) fn due(&self) -> u64 {
        self.due.get()
    }

    /// The names of some that a flush did not bring, one to a line, and whether they are overdue.
    /// What holds the others up is in the oldest batch, and most likely near its end.
    pub(super) fn awaited(&self) -> (Vec<u8>, bool) {
        let (mut names, mut is_overdue) = (Vec::<&[u8]>::new(), false);
        let batches = self.waiting.iter().filter(|_| self.due() > 0);
        let launches = batches.flat_map(|batch| batch.ids.iter().rev().map(move |id| (batch, id)));
        for (batch, id) in launches.take(LAUNCHES_SEARCHED) {
            let Some(pending) = self.by_id.get(id).filter(|it| it.due.get() > 0) else { continue };
            is_overdue = is_overdue || batch.since.elapsed() >= OVERDUE;
            let name = self.names.get(&pending.name).map(|name| &**name);
            names.extend(name.filter(|name| !names.contains(name)));
            if names.len() == NAMES_SHOWN {
                break;
            }
        }
        (names.join(&b'\n'), is_overdue)
    }

    /// Runs `flush`, and makes the calls that had returned before it wait for the buffers lent up to
    /// its end. `lent` tells how many buffers have been lent so far, and `flush` whether it ran.
    pub(super) fn around_flush(&mut self, lent: impl Fn() -> u64, flush: impl FnOnce() -> bool) {
        self.catch_up();
        let open = self.open_calls();
        let has_returned = |(id, _): &mut (u32, u64)| open.iter().all(|call| call.id != *id);
        let (ids, firsts): (Vec<_>, Vec<_>) = self.calling.extract_if(.., has_returned).unzip();
        let lent_before = lent();
        let open_from = if flush() { lent_before } else { self.open_from };
        // What was sent during the flush may be in buffers that it closed.
        self.catch_up();
        self.open_from = open_from;
        if let Some(first) = firsts.into_iter().min() {
            self.waiting.push_back(Batch { buffers: first..lent(), ids, since: Instant::now() });
        }
    }

    /// Forgets the launches that are over, which retires their ids.
    pub(super) fn expire(&mut self, any_out: impl Fn(Range<u64>) -> bool) -> Missing {
        let (is_crowded, mut missing) = (self.by_id.len() > CROWD, Missing::default());
        self.waiting.retain(|Batch { buffers, ids, .. }| {
            let keep = any_out(if is_crowded { buffers.start } else { 0 }..buffers.end);
            for pending in ids.iter().filter(|_| !keep).filter_map(|id| self.by_id.remove(id)) {
                let due = u64::from(pending.due.get());
                missing.all += due;
                if due > 0 && pending.launch.is_some_and(|it| it.is_recorded()) {
                    missing.recorded += due;
                }
            }
            keep
        });
        self.due.update(|due| due - missing.all);
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::super::lane::Lane;
    use super::*;

    fn connected() -> (Lane, Launches) {
        let (sender, lanes) = std::sync::mpsc::channel();
        (Lane::new(sender), Launches::new(lanes))
    }

    fn knows(launches: &Launches, id: u32) -> bool {
        launches.find(id, Kind::KERNEL).is_some()
    }

    #[test]
    fn a_launch_outlives_its_call_and_every_buffer_that_was_out() {
        let (mut lane, mut launches) = connected();
        lane.set_open(0, Some(OpenCall { id: 7, hook: 1 }));
        lane.send(Notice::Launch(7, Class::Graph, None));
        launches.around_flush(|| 1, || true);
        launches.expire(|_| false);
        assert!(knows(&launches, 7), "its call has not returned");

        lane.set_open(0, None);
        launches.around_flush(|| 2, || true);
        launches.expire(|buffers| buffers.contains(&1));
        assert!(knows(&launches, 7), "buffer 1 is out");
        launches.expire(|buffers| buffers.contains(&2));
        assert!(!knows(&launches, 7), "buffer 2 was lent after it");
    }

    #[test]
    fn a_kernel_that_never_ends_holds_up_only_its_neighbours() {
        let (mut lane, mut launches) = connected();
        for round in 0..30 {
            let ids = round * 10_000..(round + 1) * 10_000;
            ids.clone().for_each(|id| lane.send(Notice::Launch(id, Class::Graph, None)));
            launches.around_flush(|| u64::from(round) + 1, || true);
            assert!(ids.into_iter().all(|id| knows(&launches, id)));
            launches.expire(|buffers| buffers.contains(&0));
            assert!(launches.by_id.len() <= CROWD);
        }
        assert!(knows(&launches, 0));
        drop(lane);
        launches.catch_up();
        assert!(launches.lanes.is_empty());
    }
}
