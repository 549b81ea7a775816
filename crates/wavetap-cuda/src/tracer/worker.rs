//! The one thread that flushes CUPTI and reports what it hands back.
//!
//! CUPTI's own periodic flush delivers nothing before a buffer is full. A forced flush would
//! deliver a running kernel without its end, and never again. So this makes plain flushes, and
//! forces one only at exit, or when work that does not finish holds up a stop or nearly all buffers.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use wavetap_engine::{as_tool, contain};
use wavetap_model::Kind;

use super::Tracer;
use super::buffers::Filled;
use super::lane::LaneEnd;
use super::launches::Launches;
use crate::library::call;

/// Work that has just finished may have to wait for the next flush but one.
const FLUSH_EVERY: Duration = Duration::from_millis(90);
/// How long an exit waits for work that is still running.
pub(super) const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub(super) enum Request {
    Read(Filled),
    /// The sender is dropped when it is done.
    Flush(Flush, Sender<()>),
    /// Recording has stopped. The sender is dropped when its kernels have all been reported.
    Settle(Sender<()>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    /// Work that has finished, unless it is behind work that has not.
    Finished,
    /// All work, after a bounded wait.
    Everything,
}

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_current() -> bool {
    IS_WORKER.get()
}

pub(super) fn has_failed() -> bool {
    HAS_FAILED.load(Relaxed)
}

pub(super) fn run(tracer: &'static Tracer, requests: &Receiver<Request>, lanes: Receiver<LaneEnd>) {
    IS_WORKER.set(true);
    let (launches, (asked, settling, named)) = (Launches::new(lanes), Default::default());
    let mut worker = Worker { tracer, requests, launches, asked, settling, named };
    as_tool(|| contain(|| worker.serve()));
    HAS_FAILED.store(true, Relaxed);
    tracer.runtime.lose("device work", 0, "wavetap's CUDA thread failed; please report this");
}

struct Worker<'a> {
    tracer: &'static Tracer,
    requests: &'a Receiver<Request>,
    launches: Launches,
    asked: Vec<(Flush, Sender<()>)>,
    settling: Option<Settling>,
    /// What the recorder was last told of awaited kernels.
    named: (Vec<u8>, bool),
}

/// The wait for the kernels of a recording that has stopped.
struct Settling {
    /// How many were due when that last changed.
    due: u64,
    since: Instant,
    _done: Sender<()>,
}

impl Worker<'_> {
    fn serve(&mut self) {
        let mut next_flush = Instant::now() + FLUSH_EVERY;
        loop {
            let timeout = next_flush.saturating_duration_since(Instant::now());
            self.requests.recv_timeout(timeout).into_iter().for_each(|request| self.take(request));
            if Instant::now() >= next_flush {
                next_flush = Instant::now() + FLUSH_EVERY;
                if !self.tracer.is_closed.load(Relaxed) {
                    self.tracer.settle_counting(None);
                    self.flush(false);
                    self.settle();
                    self.clear_jam();
                    self.tracer.sweep_hooks(|| self.launches.open_calls());
                    self.tracer.buffers.top_up();
                }
            }
            while let Some((what, _done)) = self.asked.pop() {
                self.tracer.settle_counting(Some(what));
                self.flush(false);
                if what == Flush::Everything {
                    self.flush_the_rest();
                }
            }
        }
    }

    fn take(&mut self, request: Request) {
        match request {
            Request::Flush(what, done) => self.asked.push((what, done)),
            Request::Settle(_done) => {
                self.settling = Some(Settling { due: u64::MAX, since: Instant::now(), _done });
            }
            Request::Read(filled) => {
                self.launches.catch_up();
                self.tracer.report_records(&filled, &self.launches);
                self.tracer.buffers.recycle(&filled);
            }
        }
    }

    /// Gives up on kernels that have stopped coming, to get at the finished ones in their buffers.
    /// That would also spoil them for a tool or a guest that still records.
    fn settle(&mut self) {
        let Some(settling) = &mut self.settling else { return };
        let (Tracer { runtime, guest, .. }, due) = (self.tracer, self.launches.due());
        if due == 0 || runtime.site(Kind::KERNEL).is_wanted() || guest.is_recording() {
            self.settling = None;
        } else if due != settling.due {
            (settling.due, settling.since) = (due, Instant::now());
        } else if settling.since.elapsed() >= EXIT_PATIENCE {
            self.flush(true);
            self.settling = None;
        }
    }

    /// Gives up the ends of running kernels, before CUPTI has to drop all work behind them.
    fn clear_jam(&mut self) {
        let Tracer { buffers, cupti, guest, hooks, .. } = self.tracer;
        if buffers.are_jammed() && !guest.is_recording() {
            hooks.in_lull(|| self.launches.open_calls(), || _ = cupti.flush(true));
        }
    }

    fn flush(&mut self, forced: bool) {
        let Tracer { cupti, buffers, runtime, guest, .. } = self.tracer;
        let is_ours = forced || !guest.is_recording();
        // If it fails the buffers stay out, and their launches are counted at exit.
        self.launches.around_flush(|| buffers.lent(), || is_ours && cupti.flush(forced).is_ok());
        // Bounded, since a busy program may fill buffers as fast as they are read.
        let requests: Vec<_> = self.requests.try_iter().collect();
        requests.into_iter().for_each(|request| self.take(request));

        let mut dropped = 0;
        // SAFETY: null and 0 ask for the count of the whole process, which the call resets.
        let _ = unsafe {
            call!(cupti, cuptiActivityGetNumDroppedRecords(std::ptr::null_mut(), 0, &mut dropped))
        };
        if dropped > 0 {
            runtime.lose("device records", dropped as u64, "CUPTI had no room for them");
        }
        let missing = self.launches.expire(|numbers| !forced && buffers.any_out(numbers));
        if missing.recorded > 0 {
            runtime.announce_kernels(-i32::try_from(missing.recorded).unwrap_or(i32::MAX));
        }
        if missing.all > 0 {
            let reason = "CUPTI gave no record of them; another profiler in the process may have \
                          taken it over";
            runtime.lose("kernels", missing.all, reason);
        }
        let (names, are_overdue) = self.launches.awaited();
        let awaited = (names, are_overdue && is_ours);
        if awaited != self.named {
            runtime.name_awaited_kernels(&awaited.0, awaited.1);
            self.named = awaited;
        }
    }

    fn flush_the_rest(&mut self) {
        let (buffers, began) = (&self.tracer.buffers, Instant::now());
        let lent = buffers.lent();
        while buffers.any_out(0..lent) && began.elapsed() < EXIT_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
            self.flush(false);
        }
        self.flush(true);
        self.tracer.sweep_hooks(|| self.launches.open_calls());
    }
}
