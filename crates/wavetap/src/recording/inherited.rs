//! What Rust's start-up changes in our process, and the program must find as our caller left it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IGNORED_PIPES: AtomicBool = AtomicBool::new(false);
/// By descriptor. Rust opens `/dev/null` in their place.
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: all zeros is a valid `sigaction`, and the calls only ask.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        IGNORED_PIPES.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        for (stream, was_closed) in (0..).zip(&WAS_CLOSED) {
            was_closed.store(libc::fcntl(stream, libc::F_GETFD) < 0, Relaxed);
        }
    }
}

/// Puts it back, between a fork and an exec.
pub(super) fn restore() {
    // SAFETY: the calls are safe after a fork, and nothing uses the streams before the exec.
    unsafe {
        if IGNORED_PIPES.load(Relaxed) {
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        }
        for (stream, was_closed) in (0..).zip(&WAS_CLOSED) {
            if was_closed.load(Relaxed) {
                libc::close(stream);
            }
        }
    }
}
