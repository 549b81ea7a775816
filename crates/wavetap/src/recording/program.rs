//! Runs the recorded command so that it does not notice us: it has our standard streams and
//! process group, and gets the signals that are meant for it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use wavetap_trace::collect::{Collector, Outcome};

use super::census::{Census, Reported};
use super::family::{Family, children};
use super::inherited;
use super::witness::Witness;

/// A flood of signals must not keep us from collecting.
const MOST_AT_ONCE: usize = 64;

/// Whether Ctrl-C has ended the program.
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Signals that someone who knows only our pid means for the program.
fn passed_on() -> impl Iterator<Item = i32> {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPWR,
        SIGWINCH,
    ]
    .into_iter()
    .chain(SIGRTMIN()..=SIGRTMAX())
}

/// Dies of Ctrl-C if the program did. A shell goes on with its script if we merely exit with 130.
pub(crate) fn follow_interrupt() {
    if WAS_INTERRUPTED.load(Relaxed) {
        // SAFETY: the call takes no pointers.
        unsafe { libc::raise(libc::SIGINT) };
    }
}

/// The recorded command and its descendants.
pub(super) struct Program {
    pid: i32,
    outcome: Option<Outcome>,
    has_descendants: bool,
    /// Only while the command itself runs.
    witness: Option<Witness>,
    had_ctrl_c: bool,
    pub(super) census: Census,
    awaited: libc::sigset_t,
    mask_before: libc::sigset_t,
}

impl Program {
    /// Starts it. Until this is dropped, the signals above wait for [`wait`](Self::wait).
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        // SAFETY: all zeros is the empty set, each call gets valid pointers, and those in the child
        // are safe after a fork.
        unsafe {
            let (mut awaited, mut mask_before) = (std::mem::zeroed(), std::mem::zeroed());
            for signal in passed_on().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut awaited, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut mask_before);
            // If it were ignored, the kernel would throw the program's status away.
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            // Orphans become ours, so we know when the last descendant has gone.
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            command.pre_exec(move || {
                inherited::restore();
                libc::signal(libc::SIGCHLD, on_child);
                libc::sigprocmask(libc::SIG_SETMASK, &mask_before, std::ptr::null_mut());
                Ok(())
            });
            let mut program = Self {
                pid: 0,
                outcome: None,
                has_descendants: true,
                witness: None,
                had_ctrl_c: false,
                census: Census::new(Reported::beside(children(std::process::id()))),
                awaited,
                mask_before,
            };
            program.pid = command.spawn()?.id() as i32;
            // Second, so that it has no signal that the program lacks.
            program.witness = Witness::start();
            Ok(program)
        }
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// How the command itself ended, once it has.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    /// Whether the command or anything that it started is still running.
    pub(super) fn has_descendants(&self) -> bool {
        self.has_descendants
    }

    /// Looks for descendants that are not being recorded, if that is due.
    pub(super) fn take_census(&mut self, collector: &mut Collector) {
        let witness = self.witness.as_ref().map(Witness::pid);
        self.census.tick(collector, Some(self.pid as u32), |strangers| {
            let others = [strangers, witness.as_slice()].concat();
            Family::under(std::process::id(), &others).members().clone()
        });
    }

    /// Sleeps until a process ends or a signal comes, for at most `timeout`.
    pub(super) fn wait(&mut self, timeout: Duration) {
        match self.next_signal(timeout) {
            Some(first) if first.si_signo != libc::SIGCHLD && self.outcome.is_none() => {
                self.pass_on(first);
            }
            _ => self.witness.iter_mut().for_each(Witness::tidy),
        }
        self.reap();
    }

    fn next_signal(&self, timeout: Duration) -> Option<libc::siginfo_t> {
        let (tv_sec, tv_nsec) = (timeout.as_secs() as i64, timeout.subsec_nanos().into());
        // SAFETY: all zeros is a valid `siginfo_t`, and the call gets valid pointers.
        unsafe {
            let (mut info, timeout) = (std::mem::zeroed(), libc::timespec { tv_sec, tv_nsec });
            (libc::sigtimedwait(&self.awaited, &mut info, &timeout) > 0).then_some(info)
        }
    }

    /// Sends the program those of our pending signals that it lacks, and would have without us.
    fn pass_on(&mut self, first: libc::siginfo_t) {
        if let (Some(witness), false) = (&self.witness, first.si_code == libc::SI_KERNEL) {
            witness.await_signal(first.si_signo);
        }
        let rest = std::iter::from_fn(|| self.next_signal(Duration::ZERO)).take(MOST_AT_ONCE);
        let signals: Vec<_> = [first].into_iter().chain(rest).collect();
        let witnessed = self.witness.as_mut().map(Witness::take_signals);
        for info in signals.iter().filter(|info| info.si_signo != libc::SIGCHLD) {
            let (signal, is_the_kernels) = (info.si_signo, info.si_code == libc::SI_KERNEL);
            let is_the_terminals =
                is_the_kernels && [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH].contains(&signal);
            let is_for_the_group =
                is_the_terminals || witnessed.as_ref().is_some_and(|has_seen| has_seen(signal));
            self.had_ctrl_c |= is_the_terminals && signal == libc::SIGINT;
            // SAFETY: the calls take no pointers, and a signal that a process sent has its pid.
            unsafe {
                let (us, our_group) = (libc::getpid(), libc::getpgrp());
                if !is_the_kernels && info.si_pid() == self.pid {
                    // Its own was meant for its parent, or for its group.
                } else if is_for_the_group {
                    // It has made a group, as `timeout` does. In our place, it would lead this one.
                    if our_group == us && libc::getpgid(self.pid) == self.pid {
                        libc::killpg(self.pid, signal);
                    }
                } else if !is_the_kernels {
                    libc::kill(self.pid, signal);
                } else if signal == libc::SIGHUP && libc::getsid(0) == us {
                    // A terminal tells only the session's leader that it is gone, and wakes it.
                    libc::kill(self.pid, signal);
                    libc::kill(self.pid, libc::SIGCONT);
                }
            }
        }
    }

    fn reap(&mut self) {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place for the result.
            let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
            if pid <= 0 {
                self.has_descendants = pid == 0;
                return;
            }
            if pid == self.pid && self.outcome.is_none() {
                self.outcome = Some(match libc::WIFSIGNALED(status) {
                    true => Outcome::Killed(libc::WTERMSIG(status)),
                    false => Outcome::Exited(libc::WEXITSTATUS(status)),
                });
                self.witness = None;
                // Ours may still be pending.
                while let Some(info) = self.next_signal(Duration::ZERO) {
                    self.had_ctrl_c |=
                        (info.si_signo, info.si_code) == (libc::SIGINT, libc::SI_KERNEL);
                }
                let is_interrupted = self.outcome == Some(Outcome::Killed(libc::SIGINT));
                WAS_INTERRUPTED.store(is_interrupted && self.had_ctrl_c, Relaxed);
            }
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Those that are pending were meant for the program.
        while self.next_signal(Duration::ZERO).is_some() {}
        // SAFETY: the call gets a valid pointer and null.
        unsafe {
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask_before, std::ptr::null_mut());
        }
    }
}
