//! Finds the descendants that run without the probe, and so cannot report that themselves.
//!
//! The probe replaces no function of the C library, and sees no exec. So the collector looks
//! through `/proc`. It judges a process by its state and never by its age, since one may take
//! minutes to load its libraries. One that ends between two looks is missed.

mod diagnosis;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use wavetap_trace::collect::Collector;

use self::diagnosis::{Cause, Identity, Status, diagnose};
use super::launchers::Launcher;
use crate::exit::note;

/// The pause after a look is this many times what it took, within the bounds below.
const THRIFT: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// After this many, only the trace is told.
const MOST_NOTES: usize = 3;

/// It is static and uses no device, and Python runs it to find a library.
const HARMLESS: &str = "ldconfig";

/// What is known of the processes that are not recorded.
#[derive(serde::Serialize, serde::Deserialize, Clone, Default)]
pub(crate) struct Reported {
    /// Children of `record` that are not the program's, as the `tee` of `2> >(tee log)` is.
    pub(crate) strangers: Vec<u32>,
    /// All that the last look found.
    alive: BTreeSet<Identity>,
    /// Those that are losses already.
    lost: BTreeSet<Identity>,
    /// Those that become losses, with these reasons, unless they join before they end.
    expected: Vec<(Identity, String)>,
}

impl Reported {
    /// Nothing yet, beside these strangers.
    pub(super) fn beside(strangers: Vec<u32>) -> Self {
        Self { strangers, ..Self::default() }
    }
}

/// Keeps watch over a tree of processes.
pub(crate) struct Census {
    reported: Reported,
    /// A cause counts when it is found twice, since `/proc` is not read in one instant.
    suspects: BTreeMap<Identity, Cause>,
    /// The name that each recorded process had when its command was last read.
    named: BTreeMap<Identity, String>,
    next_look: Instant,
    notes: usize,
}

impl Census {
    /// It goes on from what an earlier one has `reported`.
    pub(crate) fn new(reported: Reported) -> Self {
        let next_look = Instant::now() + SHORTEST_PAUSE;
        Self { reported, suspects: BTreeMap::new(), named: BTreeMap::new(), next_look, notes: 0 }
    }

    /// For the one that takes over.
    pub(super) fn reported(&self) -> Reported {
        // It goes into a command line, so it holds only the processes that matter.
        let Reported { lost, expected, alive, .. } = &self.reported;
        let matter = lost.iter().chain(expected.iter().map(|(identity, _)| identity));
        let alive = matter.filter(|identity| alive.contains(identity)).copied().collect();
        Reported { alive, ..self.reported.clone() }
    }

    /// Looks at the `tree` without the strangers, if that is due. Call it after a poll. The
    /// collector itself reports what becomes of the `program`, as far as it can see.
    pub(crate) fn tick(
        &mut self,
        collector: &mut Collector,
        program: Option<u32>,
        tree: impl FnOnce(&[u32]) -> BTreeSet<u32>,
    ) {
        // Each time, since the collector soon forgets a process that has ended.
        self.reported.expected.retain(|((pid, _), _)| !collector.has_met(*pid));
        let began = Instant::now();
        if began < self.next_look {
            return;
        }
        let (recorded, journal) = (collector.recorded_pids(), collector.journal_path());
        let (earlier, named) =
            (std::mem::take(&mut self.suspects), std::mem::take(&mut self.named));
        // By the last look, so that a poll has had the chance to find them.
        let alive = &mut self.reported.alive;
        self.reported.lost.retain(|identity| alive.contains(identity));
        let ended =
            self.reported.expected.extract_if(.., |(identity, _)| !alive.contains(identity));
        ended.for_each(|(_, reason)| collector.lose_process(&reason));
        alive.clear();
        for status in tree(&self.reported.strangers).into_iter().filter_map(Status::of) {
            let (identity @ (pid, _), name) = (status.identity, status.name);
            self.reported.alive.insert(identity);
            // A fork runs what its parent does.
            if !status.has_own_program || self.reported.lost.contains(&identity) {
                continue;
            }
            if Some(pid) != program && named.get(&identity) != Some(&name) {
                let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
                let command = String::from_utf8_lossy(&command);
                let launcher = Launcher::of(&Vec::from_iter(command.split('\0')));
                if let Some(launcher) = launcher.filter(|launcher| launcher.is_remote) {
                    self.tell(launcher.warning());
                    collector.lose("processes", &launcher.loss());
                    self.reported.lost.insert(identity);
                    continue;
                }
            }
            self.named.insert(identity, name.clone());
            let is_expected = self.reported.expected.iter().any(|(it, _)| *it == identity);
            if recorded.contains(&pid) || is_expected || name == HARMLESS {
                continue;
            }
            let Some(cause) = diagnose(pid, &journal) else { continue };
            let reason = format!("{name} {}", cause.text());
            if Some(pid) == program && (cause != Cause::Privileged || !collector.has_met(pid)) {
                continue;
            }
            if earlier.get(&identity) != Some(&cause) {
                self.suspects.insert(identity, cause);
            } else if cause == Cause::NotPreloaded {
                self.tell(format!(
                    "{reason}, so it is recorded only once a GPU runtime or NVTX comes up\n\
                     Add to the variable instead: LD_PRELOAD=\"yours.so:$LD_PRELOAD\""
                ));
                self.reported.expected.push((identity, reason));
            } else {
                self.tell(format!("process {pid} is not being recorded: {reason}"));
                collector.lose_process(&reason);
                self.reported.lost.insert(identity);
            }
        }
        let pause = (began.elapsed() * THRIFT).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.next_look = began + if self.suspects.is_empty() { pause } else { pause / 4 };
    }

    /// Nobody will look again.
    pub(crate) fn close(&mut self, collector: &mut Collector) {
        if self.reported.expected.is_empty() {
            return;
        }
        // If it fails, so will the commit that follows.
        let _ = collector.poll();
        for ((pid, _), reason) in self.reported.expected.drain(..) {
            if !collector.has_met(pid) {
                collector.lose_process(&reason);
            }
        }
    }

    fn tell(&mut self, message: String) {
        self.notes += 1;
        if self.notes <= MOST_NOTES {
            note(message);
        }
    }
}
