//! Follows a command from the call that enqueues it to its report, and the calls that wait.

use std::sync::Arc;

use wavetap_engine::Launch;
use wavetap_model::{Allocation, Kernel, Kind, Ticks, Transfer};

use crate::backlog::Reach;
use crate::layer::{NEXT, runtime};
use crate::queue::Queue;
use crate::sys::*;
use crate::{exit, reaper};

/// What a command does.
pub(crate) enum Work {
    Kernel(String, Kernel),
    Copy(Transfer),
    Free(Vec<Allocation>),
}

/// A command that has not been reported yet.
pub(crate) struct Command {
    /// We hold one reference to it.
    pub(crate) event: Handle,
    pub(crate) called: Ticks,
    pub(crate) returned: Ticks,
    launch: Launch,
    work: Work,
}

impl Command {
    /// Without `times`, the device gave none.
    pub(crate) fn report(&self, times: Option<(Ticks, Ticks)>) {
        let (start, end) = times.unwrap_or((Ticks::UNKNOWN, Ticks::UNKNOWN));
        match &self.work {
            Work::Kernel(name, kernel) => self.launch.kernel(name.as_bytes(), start, end, kernel),
            Work::Copy(copy) => self.launch.copy(start, end, copy),
            Work::Free(allocations) => {
                let time = end.known().unwrap_or_else(Ticks::now);
                allocations.iter().for_each(|freed| self.launch.allocation(time, freed));
            }
        }
    }
}

/// The parts of an enqueue call that all have.
#[derive(Clone, Copy)]
pub(crate) struct Enqueue {
    pub(crate) queue: Handle,
    /// Where the program wants the command's event; null if it wants none.
    pub(crate) event: *mut Handle,
    /// Not zero if the call returns only once the command has finished.
    pub(crate) blocking: u32,
}

impl Enqueue {
    /// Makes the call, and follows its command if anyone listens to `kind`. `describe` runs only
    /// once the driver has accepted the call's arguments, so it may rely on them.
    ///
    /// # Safety
    /// `self.event` is null or a place for an event.
    pub(crate) unsafe fn run<R: Outcome>(
        self,
        kind: Kind,
        describe: impl FnOnce(&Queue) -> Option<Work>,
        next: impl Fn(*mut Handle) -> R,
    ) -> R {
        let result = match runtime().launch(&[kind]) {
            // SAFETY: as for this function.
            Some(launch) => unsafe { self.follow(launch, describe, next) },
            None => next(self.event),
        };
        if self.blocking != 0 {
            waited(Queue::find(self.queue));
        }
        result
    }

    unsafe fn follow<R: Outcome>(
        self,
        launch: Launch,
        describe: impl FnOnce(&Queue) -> Option<Work>,
        next: impl Fn(*mut Handle) -> R,
    ) -> R {
        let (mut own, is_own) = (Handle::NULL, self.event.is_null());
        let place = if is_own { &raw mut own } else { self.event };
        let (called, result, returned) = (Ticks::now(), next(place), Ticks::now());
        if !result.succeeded() {
            return result;
        }
        // SAFETY: the place is valid, as for `run`, and the driver has put a live event there.
        unsafe {
            let Some(event) = place.read().non_null() else { return result };
            match Queue::in_use(self.queue).and_then(|queue| Some((describe(&queue)?, queue))) {
                Some((work, queue)) => {
                    if !is_own {
                        NEXT.clRetainEvent(event);
                    }
                    if let Work::Kernel(name, _) = &work {
                        launch.name_kernel(name.as_bytes());
                    }
                    submit(&queue, Command { event, called, returned, launch, work });
                }
                None if is_own => _ = NEXT.clReleaseEvent(event),
                None => {}
            }
        }
        result
    }
}

fn submit(queue: &Arc<Queue>, command: Command) {
    if queue.backlog.push(command) {
        reaper::watch(queue.clone());
    }
    exit::submitted();
}

/// Collects before the wait returns, so that its commands are seen to end before it does, and are
/// recorded even if the program dies next.
fn waited(queue: Option<Arc<Queue>>) {
    if let Some(queue) = queue {
        queue.collect(Reach::Near, None);
    }
}

pub(crate) fn finish(queue: Handle, next: impl Fn() -> Status) -> Status {
    let status = next();
    waited(Queue::find(queue));
    status
}

/// # Safety
/// `events` is null or holds `count` events.
pub(crate) unsafe fn wait_for_events(
    count: u32,
    events: *const Handle,
    next: impl Fn() -> Status,
) -> Status {
    let status = next();
    if status.succeeded() && !events.is_null() {
        // SAFETY: as for this function.
        let events = unsafe { std::slice::from_raw_parts(events, count as usize) };
        events.iter().for_each(|&event| waited(Queue::of_event(event)));
    }
    status
}
