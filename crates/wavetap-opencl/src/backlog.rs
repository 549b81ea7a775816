//! A queue's commands that have not been reported yet, and how they are collected.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use wavetap_engine::{in_tool, lock, lock_within};
use wavetap_model::Ticks;

use crate::api::Api;
use crate::clock::{Placed, Stamps};
use crate::command::Command;
use crate::layer::{NEXT, runtime};
use crate::queue::Queue;
use crate::sys::*;

/// Commands are placed in batches of this many, so that each gains from the stamps of the others.
const BATCH: usize = 256;

/// How far to look, in an out-of-order queue, past commands that have not finished.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// A few, so that waiting for each of many commands in turn does not take quadratic time.
    Near,
    All,
}

#[derive(Default)]
pub(crate) struct Backlog {
    /// Never held during a call to a driver or a tool, so enqueueing waits for neither.
    arrivals: Mutex<Arrivals>,
    /// Held by the one thread that collects, until it has reported what it took.
    taken: Mutex<Taken>,
    reported: AtomicU64,
}

#[derive(Default)]
struct Arrivals {
    commands: Vec<Command>,
    total: u64,
    /// The reaper has the queue on its list.
    watched: bool,
}

#[derive(Default)]
struct Taken {
    commands: VecDeque<Command>,
    previous: Option<Placed>,
}

thread_local! {
    /// Releasing an event can run the program's destructor callbacks, and those may call OpenCL.
    static COLLECTING: Cell<bool> = const { Cell::new(false) };
}

/// The right to collect from a backlog.
struct Turn<'a>(MutexGuard<'a, Taken>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        COLLECTING.set(false);
    }
}

impl Backlog {
    /// Gives whether the reaper must be told of the queue.
    pub(crate) fn push(&self, command: Command) -> bool {
        let mut arrivals = lock(&self.arrivals);
        arrivals.commands.push(command);
        arrivals.total += 1;
        !std::mem::replace(&mut arrivals.watched, true)
    }

    /// How many commands have come so far.
    pub(crate) fn total(&self) -> u64 {
        lock(&self.arrivals).total
    }

    pub(crate) fn reported(&self) -> u64 {
        self.reported.load(Relaxed)
    }

    /// If nothing is left: frees the room, and has the next command tell the reaper again.
    pub(crate) fn rest(&self) -> bool {
        let Some(mut turn) = self.turn(Some(Duration::ZERO)) else { return false };
        let mut arrivals = lock(&self.arrivals);
        let is_empty = turn.0.commands.is_empty() && arrivals.commands.is_empty();
        if is_empty {
            (turn.0.commands, arrivals.commands, arrivals.watched) = Default::default();
        }
        is_empty
    }

    /// Runs `ask`, and tells whether we held a reference to `event` meanwhile.
    pub(crate) fn holds_during<T>(
        &self,
        event: Handle,
        patience: Option<Duration>,
        ask: impl FnOnce() -> T,
    ) -> (T, bool) {
        let turn = self.turn(patience);
        let holds = |turn: &Turn<'_>| turn.0.commands.iter().rev().any(|held| held.event == event);
        (ask(), turn.as_ref().is_some_and(holds))
    }

    /// Reports what is left, without times. The events are not released: this is the exit.
    pub(crate) fn abandon(&self, patience: Duration) {
        let Some(mut turn) = self.turn(Some(patience)) else {
            if let count @ 1.. = self.total().saturating_sub(self.reported()) {
                runtime().lose(
                    "kernels and copies",
                    count,
                    "the program ended in a tool's callback",
                );
            }
            return;
        };
        for command in turn.0.commands.drain(..) {
            command.report(None);
            self.reported.fetch_add(1, Relaxed);
        }
    }

    /// Waits for the turn, at most for `patience` if there is one, and takes in the arrivals.
    /// A tool gets none: the thread that has it may be waiting for that very tool.
    fn turn(&self, patience: Option<Duration>) -> Option<Turn<'_>> {
        if in_tool() || COLLECTING.get() {
            return None;
        }
        let mut taken = match patience {
            Some(patience) => lock_within(&self.taken, patience)?,
            None => lock(&self.taken),
        };
        COLLECTING.set(true);
        taken.commands.extend(lock(&self.arrivals).commands.drain(..));
        Some(Turn(taken))
    }
}

impl Queue {
    /// Reports the commands that have finished. If another thread is at it, waits for that one, at
    /// most for `patience` if there is one.
    pub(crate) fn collect(&self, reach: Reach, patience: Option<Duration>) {
        let Some(mut turn) = self.backlog.turn(patience) else { return };
        let Taken { commands, previous } = &mut *turn.0;
        let reach = match reach {
            _ if self.in_order => 0,
            Reach::Near => 64,
            Reach::All => usize::MAX,
        };
        let (mut passed, mut finished) = (Vec::new(), Vec::new());
        while passed.len() <= reach
            && let Some(command) = commands.pop_front()
        {
            let status =
                NEXT.value(Api::clGetEventInfo, command.event, EVENT_COMMAND_EXECUTION_STATUS);
            match status {
                Some(COMPLETE) => finished.push((stamps(&command), command)),
                Some(1..) => passed.push(command),
                // It failed, or one that it waited for did.
                _ => finished.push((None, command)),
            }
            if finished.len() == BATCH {
                self.report(&mut finished, previous);
            }
        }
        passed.into_iter().rev().for_each(|command| commands.push_front(command));
        self.report(&mut finished, previous);
    }

    fn report(&self, finished: &mut Vec<(Option<Stamps>, Command)>, previous: &mut Option<Placed>) {
        let clock = || lock(&self.device.clock);
        finished.iter().flat_map(|(stamps, _)| stamps).for_each(|stamps| clock().observe(stamps));
        for (stamps, command) in finished.drain(..) {
            let placed = stamps.and_then(|stamps| clock().place(&stamps, *previous));
            *previous = placed.or(*previous);
            command.report(placed.map(|placed| (placed.start, placed.end)));
            self.backlog.reported.fetch_add(1, Relaxed);
            // SAFETY: this is the command's own reference.
            unsafe { NEXT.clReleaseEvent(command.event) };
        }
    }
}

fn stamps(&Command { event, called, returned, .. }: &Command) -> Option<Stamps> {
    let stamp = |name| NEXT.value(Api::clGetEventProfilingInfo, event, name);
    Some(Stamps {
        seen: Ticks::now(),
        queued_ns: stamp(PROFILING_COMMAND_QUEUED).unwrap_or(0),
        start_ns: stamp(PROFILING_COMMAND_START)?,
        end_ns: stamp(PROFILING_COMMAND_END)?,
        called,
        returned,
    })
}
