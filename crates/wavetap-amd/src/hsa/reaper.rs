//! Reports finished work: on a thread of its own, for a tool's flush, and at the exit.

use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use wavetap_engine::{Backend, ExitPatience, ForkOnce, contain, in_tool, lock, lock_within, spawn};

use super::backlog::Pending;
use super::{Session, open};
use crate::api;

const PERIOD: Duration = Duration::from_millis(10);
static PATIENCE: ExitPatience = ExitPatience::new();
/// How long the exit waits for a thread that is reporting to a tool.
const TOOL_PATIENCE: Duration = Duration::from_secs(1);

/// Held by whoever reports, who uses HSA meanwhile. The vector is kept for its room.
static REPORTING: Mutex<Vec<Pending>> = Mutex::new(Vec::new());
static REAPER: OnceLock<Thread> = OnceLock::new();
/// There may be work to report, and the thread has been woken for it.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);

struct Amd;

impl Backend for Amd {
    fn drain(&self) {
        report_now();
    }

    fn finish(&self) {
        open().map(finish);
    }

    fn go_on(&self) {
        PATIENCE.renew();
    }

    /// HSA does not work in a child, and the locks may be held.
    fn forked(&self) {
        if let Some(session) = open() {
            session.is_over.store(true, Release);
        }
    }
}

pub(super) fn attach() {
    static ATTACHED: ForkOnce<()> = ForkOnce::new();
    ATTACHED.get_or_init(|| api::HSA.runtime().attach(&Amd));
}

/// Call after work has joined a backlog.
#[inline]
pub(super) fn submitted() {
    if !IS_BUSY.load(SeqCst) || !WATCHES_EXIT.load(Relaxed) {
        wake();
    }
}

/// Handlers run newest first, so one that is added this late finds HIP and ROCr still whole.
fn watch_exit() {
    extern "C" fn at_exit() {
        // Work from a later exit handler registers this again, and it then runs next.
        WATCHES_EXIT.store(false, Relaxed);
        contain(|| Amd.finish());
    }
    if !WATCHES_EXIT.swap(true, Relaxed) {
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

#[cold]
fn wake() {
    watch_exit();
    IS_BUSY.store(true, SeqCst);
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Relaxed) && spawn("wavetap-amd", reap).is_err() {
        STARTED.store(false, Relaxed);
    }
    REAPER.get().map(Thread::unpark);
}

fn reap() {
    REAPER.get_or_init(thread::current);
    loop {
        thread::sleep(PERIOD);
        report_now();
        // Work that comes after this finds the flag down, and work before it is seen below.
        IS_BUSY.store(false, SeqCst);
        match open().is_some_and(|session| session.is_busy() || !lock(&session.finished).is_empty())
        {
            true => IS_BUSY.store(true, SeqCst),
            false => thread::park(),
        }
    }
}

pub(super) fn report_now() {
    if open().is_some() {
        let mut reporting = lock(&REPORTING);
        // It may have been closed while we waited.
        if let Some(session) = open() {
            session.settle();
            report(session, &mut reporting);
        }
    }
}

fn report(session: &Session, batch: &mut Vec<Pending>) {
    std::mem::swap(batch, &mut lock(&session.finished));
    let clock = session.clock.conversion();
    batch.drain(..).for_each(|pending| pending.report(session, &clock));
}

/// Waits for the work that is out, while patience lasts, and reports the rest without times.
fn finish(session: &Session) -> Option<MutexGuard<'static, Vec<Pending>>> {
    if in_tool() {
        return None;
    }
    session.settle();
    while session.is_busy() && PATIENCE.nap() {
        session.settle();
    }
    let queues = session.queues().clone();
    queues.iter().for_each(|queue| queue.backlog.abandon(session));
    session.copies.abandon(session);
    if queues.iter().filter(|queue| queue.forget_unseen_packets()).count() > 0 {
        api::HSA.runtime().lose("kernels", 0, "their queue was still full when the process exited");
    }

    let Some(mut reporting) = lock_within(&REPORTING, TOOL_PATIENCE) else {
        api::HSA.runtime().lose("kernels", 0, "a tool's callback held them up at the exit");
        return None;
    };
    report(session, &mut reporting);
    Some(reporting)
}

/// Ends the session, after which no thread of ours uses HSA.
pub(super) fn close(session: &Session) {
    let _reporting = finish(session);
    session.agents.iter().for_each(|agent| agent.counting.close());
    session.is_over.store(true, Release);
}

impl Session {
    fn is_busy(&self) -> bool {
        let queues = self.queues();
        !self.copies.is_empty()
            || queues.iter().any(|queue| queue.has_unseen_packets() || !queue.backlog.is_empty())
    }
}
