//! One line on a terminal that says how far long work has come.
//!
//! The thread that works draws it, and takes it away as each step ends. So it is gone before that
//! thread prints a result.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use wavetap_trace::Progress;

/// A command that takes less shows nothing.
const QUIET: Duration = Duration::from_millis(500);
const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// When the next drawing is due, and whether the line is there.
static LINE: Mutex<Option<(Instant, bool)>> = Mutex::new(None);

/// Shows progress from now on, if stderr is a terminal that can take it back.
pub(crate) fn show_progress() {
    if io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb") {
        *LINE.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((Instant::now() + QUIET, false));
        Progress::watch(draw);
    }
}

/// Shows no more of it, for a command that prints to the terminal while it reads.
pub(crate) fn hide_progress() {
    clear_progress();
    *LINE.lock().unwrap_or_else(PoisonError::into_inner) = None;
}

/// Takes the line away.
pub(crate) fn clear_progress() {
    draw(None);
}

fn draw(progress: Option<Progress>) {
    let mut line = LINE.lock().unwrap_or_else(PoisonError::into_inner);
    let Some((due, is_shown)) = line.as_mut() else { return };
    let text = match progress {
        Some(progress) if Instant::now() >= *due => {
            *due = Instant::now() + REDRAW_EVERY;
            describe(progress)
        }
        None if *is_shown => String::new(),
        _ => return,
    };
    *is_shown = !text.is_empty();
    let _ = io::stderr().write_all(format!("\r\x1b[K{text}").as_bytes());
}

fn describe(Progress { action, unit, done, total }: Progress) -> String {
    match total.filter(|&total| total > 0) {
        Some(total) => format!("{action} {unit}: {}%", u128::from(done) * 100 / u128::from(total)),
        None => format!("{action} {unit}: {done}"),
    }
}
