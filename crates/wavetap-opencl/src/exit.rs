//! Reports the commands that are still out when the program exits.
//!
//! The driver must still be whole while we wait. Exit handlers run newest first, so ours, added at
//! the first command, precedes the driver's. But a compiler inside the driver adds more as it goes,
//! and would be torn down under a kernel that it is compiling. So the wait begins earlier where it
//! can: the destructors of the main thread's variables run before any exit handler.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use wavetap_engine::{ExitPatience, contain, current_thread, in_tool};

use crate::backlog::Reach;
use crate::{layer, reaper};

static PATIENCE: ExitPatience = ExitPatience::new();
/// How long to wait for a thread that is reporting to a tool.
const TOOL_PATIENCE: Duration = Duration::from_secs(1);

static FINISHED: AtomicBool = AtomicBool::new(false);

struct ThreadEnd;

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        contain(|| {
            if current_thread().0 == std::process::id() {
                wait();
            }
        });
    }
}

/// Call on any thread that might be the main one.
pub(crate) fn watch_thread() {
    thread_local!(static END: ThreadEnd = const { ThreadEnd });
    let _ = END.try_with(|_| ());
}

/// Call after a command has joined a backlog.
pub(crate) fn submitted() {
    extern "C" fn at_exit() {
        contain(finish);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    // One of the program's own exit handlers may enqueue after ours, and then nobody comes later.
    if FINISHED.load(SeqCst) { finish() } else { watch_thread() }
}

/// Waits for the commands that are out now, while patience lasts.
fn wait() {
    if layer::is_forked() || in_tool() {
        return;
    }
    for queue in reaper::busy_queues() {
        let total = queue.backlog.total();
        let is_done = || {
            queue.collect(Reach::All, Some(Duration::ZERO));
            queue.backlog.reported() >= total
        };
        if !is_done() {
            queue.flush();
            while PATIENCE.nap() && !is_done() {}
        }
    }
}

/// Undoes [`finish`], which was not for an exit.
pub(crate) fn go_on() {
    FINISHED.store(false, SeqCst);
    PATIENCE.renew();
}

/// Waits, and then reports the rest without times.
pub(crate) fn finish() {
    if layer::is_forked() {
        return;
    }
    FINISHED.store(true, SeqCst);
    wait();
    reaper::busy_queues().iter().for_each(|queue| queue.backlog.abandon(TOOL_PATIENCE));
    if !in_tool() {
        reaper::report_deferred();
    }
}
