//! Finds the descendants that run without the probe, and so cannot report that themselves.
//!
//! The probe replaces no function of the C library, and sees no exec. So the collector looks through
//! `/proc`. It judges a process by its state and never by its age, since one may take minutes to
//! load its libraries. One that ends between two looks is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use wavetap_journal::JOURNAL_VARIABLE;
use wavetap_trace::collect::Collector;

use super::launchers::Launcher;
use crate::exit::note;

/// The pause after a look is this many times what it took, within the bounds below.
const THRIFT: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// After this many, only the trace is told.
const MOST_NOTES: usize = 3;

/// The kernel's `PF_FORKNOEXEC`.
const HAS_NOT_CALLED_EXEC: u64 = 0x40;
/// It is static and uses no device, and Python runs it to find a library.
const HARMLESS: &str = "ldconfig";

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Static,
    Environment,
    Privileged,
    Unreachable,
    /// A runtime's own variable may still bring the probe in.
    NotPreloaded,
}

impl Cause {
    fn text(self) -> &'static str {
        match self {
            Self::Static => "is statically linked",
            Self::Environment => "has a cleared environment",
            Self::Privileged => "is setuid or runs as another user",
            Self::Unreachable => "cannot reach the probe or the journal",
            Self::NotPreloaded => "was given another LD_PRELOAD",
        }
    }
}

/// A process, told from others of its pid by when it started.
type Identity = (u32, u64);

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

    /// Looks at the `tree` without the strangers, if that is due. Call it after a poll. The collector itself reports what
    /// becomes of the `program`, as far as it can see.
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
                self.tell(format!("{reason}, so it is recorded only once a GPU runtime or NVTX comes up\nAdd to the variable instead: LD_PRELOAD=\"yours.so:$LD_PRELOAD\""));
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

struct Status {
    identity: Identity,
    name: String,
    /// It has been through an exec, and is neither in one nor dead.
    has_own_program: bool,
}

impl Status {
    fn of(pid: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
        // Numbered as in proc(5).
        let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse::<u64>().ok();
        // An exec sets the start of the code last.
        let (flags, start_time, memory, start_of_code) =
            (field(9)?, field(22)?, field(23)?, field(26)?);
        let has_own_program = flags & HAS_NOT_CALLED_EXEC == 0 && memory != 0 && start_of_code != 0;
        Some(Self { identity: (pid, start_time), name: name.into(), has_own_program })
    }
}

/// Why the process will not join `journal`. `None` if it may, or is another recording's.
fn diagnose(pid: u32, journal: &Path) -> Option<Cause> {
    let read = |file| fs::read(format!("/proc/{pid}/{file}"));
    let (environment, maps) = match (read("environ"), read("maps")) {
        (Ok(environment), Ok(maps)) if !maps.is_empty() => (environment, maps),
        (Err(cause), _) if cause.kind() == ErrorKind::PermissionDenied => {
            return Some(Cause::Privileged);
        }
        _ => return None,
    };
    let maps = String::from_utf8_lossy(&maps);
    let variable = |name: &str| {
        let mut entries = environment.split(|&byte| byte == 0);
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    };
    // It has got that far, whatever has become of its environment since.
    if maps.lines().any(|line| line.ends_with("/journal") || line.ends_with("/journal (deleted)")) {
        return None;
    }
    let Some(its_journal) = variable(JOURNAL_VARIABLE) else { return Some(Cause::Environment) };
    if its_journal != journal.as_os_str().as_bytes() {
        return None;
    }
    if !maps.contains("/ld-") {
        return Some(Cause::Static);
    }
    if maps.contains("/libwavetap") {
        let root = Path::new("/proc").join(pid.to_string()).join("root");
        let seen = root.join(journal.strip_prefix("/").ok()?);
        return (!seen.exists()).then_some(Cause::Unreachable);
    }
    // The loader maps what is preloaded before the C library.
    if !maps.contains("/libc.") && !maps.contains("/libc-") && !maps.contains("/ld-musl") {
        return None;
    }
    let preloaded = String::from_utf8_lossy(variable("LD_PRELOAD").unwrap_or_default());
    Some(match (has_other_user(pid), preloaded.contains("/libwavetap")) {
        (true, _) => Cause::Privileged,
        (false, true) => Cause::Unreachable,
        (false, false) => Cause::NotPreloaded,
    })
}

fn has_other_user(pid: u32) -> bool {
    let ids = |of: &str| {
        let status = fs::read(format!("/proc/{of}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let is_id = |line: &&str| line.starts_with("Uid:") || line.starts_with("Gid:");
        status.lines().filter(is_id).collect::<String>()
    };
    ids(&pid.to_string()) != ids("self")
}
