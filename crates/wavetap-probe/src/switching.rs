//! Starts and stops the recorder's context, and writes down when.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use wavetap_engine::counting::SAMPLING_THREAD;
use wavetap_engine::{Context, ForkLock, warn};
use wavetap_journal::record::RecordingSpan;
use wavetap_journal::{Dropped, Journal, Listener, Position};
use wavetap_model::Ticks;

use crate::{counting, recorder, writers};

pub(crate) struct State {
    context: Option<&'static Context>,
    wanted: bool,
    /// Whether `wanted` is as it was when the process began.
    is_initial: bool,
    /// The position of the job's switch that was last acted on.
    followed: Option<Position>,
    /// When the open span began.
    span: Option<Ticks>,
    /// How many ranges are open that `--capture-range marker:NAME` names.
    open_ranges: usize,
}

pub(crate) static STATE: ForkLock<State> = ForkLock::new(State {
    context: None,
    wanted: false,
    is_initial: true,
    followed: None,
    span: None,
    open_ranges: 0,
});

/// This is a forked child whose parent followed the switch, and it does not yet.
static IS_BEHIND: AtomicBool = AtomicBool::new(false);

pub(crate) fn begin(context: &'static Context, journal: &Journal) {
    let mut state = STATE.lock();
    (state.context, state.wanted) = (Some(context), !journal.settings().start_paused);
    if state.wanted {
        let _ = context.start();
        counting::switch(true);
    }
}

/// Undoes [`begin`] and [`follow`], before the process leaves its journal.
pub(crate) fn end() {
    let mut state = STATE.lock();
    IS_BEHIND.store(false, Relaxed);
    let _ = state.context.take().map(Context::stop);
    (state.followed, state.span, state.is_initial) = (None, None, true);
}

pub(crate) fn is_following() -> bool {
    STATE.lock().followed.is_some()
}

/// Switches recording from inside the process.
pub(crate) fn set(on: bool) {
    admits();
    let mut state = STATE.lock();
    state.want(on);
    state.apply();
}

/// Counts a capture range that opens or closes, and records while any is open.
pub(crate) fn count_range(opens: bool) {
    admits();
    let mut state = STATE.lock();
    let open = state.open_ranges.saturating_add_signed(if opens { 1 } else { -1 });
    state.open_ranges = open;
    state.want(open > 0);
    state.apply();
}

/// Whether to record something that begins now. It nearly always is, since the recorder hears of
/// nothing while it is stopped; see [`forked`] for the exception.
#[inline]
pub(crate) fn admits() -> bool {
    !IS_BEHIND.load(Relaxed) || catch_up()
}

#[cold]
fn catch_up() -> bool {
    if IS_BEHIND.swap(false, Relaxed) {
        follow();
    }
    STATE.lock().wanted
}

/// Follows the job's switch from now on, on a thread of its own.
pub(crate) fn follow() {
    let Some((process, _)) = writers::process() else { return };
    let listener = process.listen();
    let mut position = obey(&listener);
    if !STATE.lock().wanted {
        // Says that the process could have been recorded, and was paused.
        let now = Ticks::now();
        write_span(now, now);
    }
    let watch = move || {
        while !is_last_thread() {
            listener.wait(position, Duration::from_secs(1));
            if process.has_left() {
                return;
            }
            position = obey(&listener);
        }
        // The samplers' threads must not keep the process alive either.
        counting::switch(false);
    };
    if let Err(cause) = wavetap_engine::spawn("wavetap-switch", watch) {
        warn(format_args!("`wavetap start` and `stop` will not reach this process: {cause}"));
    }
}

fn obey(listener: &Listener) -> Position {
    let mut state = STATE.lock();
    let (position, was_wanted) = (listener.position(), state.wanted);
    // A switch that nobody has moved must not undo what a capture range did.
    if state.followed.replace(position) != Some(position) && !position.is_initial() {
        state.want(position.is_on());
    }
    state.apply();
    let has_stopped = was_wanted && !state.wanted;
    drop(state);
    if has_stopped {
        wavetap_engine::settle_backends();
    }
    listener.confirm(position);
    position
}

/// A process whose main thread called `pthread_exit` ends with its last other thread, which must
/// not be ours. The main thread then lingers as a zombie, and is still counted.
fn is_last_thread() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let is_other = |task: &std::fs::DirEntry| {
        let name = std::fs::read_to_string(task.path().join("comm")).unwrap_or_default();
        name.trim_end() != SAMPLING_THREAD
    };
    let others =
        || Some(std::fs::read_dir("/proc/self/task").ok()?.flatten().filter(is_other).count());
    status.contains("\nState:\tZ") && others() == Some(2)
}

impl State {
    fn want(&mut self, on: bool) {
        self.is_initial &= self.wanted == on;
        self.wanted = on;
    }

    /// A span covers all that was recorded in it: it begins before the start and ends after the stop.
    fn apply(&mut self) {
        let Some(context) = self.context else { return };
        if self.wanted && self.span.is_none() {
            let began = writers::process().filter(|_| self.is_initial).map(|(_, began)| began);
            let start = began.unwrap_or_else(Ticks::now);
            self.span = Some(start);
            write_span(start, Ticks::UNKNOWN);
            let _ = context.start();
            counting::switch(true);
        } else if !self.wanted && context.is_running() {
            counting::switch(false);
            let _ = context.stop();
            if let Some(start) = self.span.take() {
                write_span(start, Ticks::now());
            }
        }
    }
}

fn write_span(start: Ticks, end: Ticks) {
    let span = RecordingSpan { start: start.0, end: end.0 };
    recorder::write(Dropped::Other, |chunk| chunk.put(0, &span, None));
}

/// In a forked child, the watching thread is gone. Starting another here would surprise a child
/// that is about to exec or to enter a namespace. So the context runs, paused or not, and the first
/// event that it hears of makes the child catch up.
pub(crate) fn forked() {
    let mut state = STATE.lock();
    (state.span, state.is_initial) = (None, true);
    if let (Some(context), Some(_)) = (state.context, state.followed) {
        IS_BEHIND.store(true, Relaxed);
        let _ = context.start();
    }
}
