//! What is known of a process while it runs, and the rows that its end leaves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_journal::ProcessId;
use wavetap_model::Ticks;

use super::counting;
use super::state::State;
use super::tables::Tables;
use super::unseen::Unseen;
use crate::Name;
use crate::schema::{ApiCallRow, MarkerRow, ProcessRow, RecordingSpanRow};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It exited with this status.
    Exited(i32),
    /// It was killed by this signal.
    Killed(i32),
}

/// The command that `record` started.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Program {
    pub(super) pid: u32,
    /// Whether a process with its pid has joined the journal.
    pub(super) seen: bool,
    /// The latest such process that was found gone while its pid ran on: it called `exec`.
    pub(super) replaced: Option<ProcessId>,
    pub(super) outcome: Option<(Outcome, Ticks)>,
}

/// A call or range that has begun.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Open {
    pub(super) token: u32,
    pub(super) tid: u32,
    pub(super) start_ns: i64,
    pub(super) runtime: Option<Name>,
    pub(super) name: Option<Name>,
    pub(super) external_id: Option<i64>,
    pub(super) rest: Rest,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rest {
    Call { correlation_id: Option<i64>, ancestor_id: Option<i64>, kernel: Option<Name> },
    Marker { kind: Option<Name>, domain: Option<Name>, depth: u16 },
}

/// The columns that say whose a row is.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) host: Option<Name>,
    pub(super) pid: i64,
    pub(super) process: i64,
}

impl Open {
    /// Writes its row. Without an end, it was still open when its thread was last seen.
    pub(super) fn close(
        self,
        to: &mut Tables,
        of: Owner,
        end_ns: Option<i64>,
        result: Option<i64>,
    ) {
        let (Owner { host, pid, process }, tid) = (of, Some(self.tid.into()));
        let Self { start_ns, runtime, name, external_id, .. } = self;
        // Two cores' counters may differ by a few ticks.
        let end_ns = end_ns.map(|end_ns| end_ns.max(start_ns));
        match self.rest {
            Rest::Call { correlation_id, ancestor_id, kernel } => to.push(&ApiCallRow {
                host,
                pid,
                process,
                tid,
                runtime,
                name,
                start_ns,
                end_ns,
                correlation_id,
                ancestor_id,
                external_id,
                result,
                kernel,
            }),
            Rest::Marker { kind, domain, depth } => to.push(&MarkerRow {
                host,
                pid,
                process,
                tid,
                runtime,
                domain,
                kind,
                name,
                start_ns,
                end_ns,
                depth: Some(depth.into()),
                external_id,
                ..Default::default()
            }),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Process {
    pub(super) id: i64,
    pub(super) pid: u32,
    pub(super) parent_pid: Option<i64>,
    pub(super) rank: Option<i64>,
    #[serde(default)]
    pub(super) world_size: Option<i64>,
    #[serde(default)]
    pub(super) is_omitted: bool,
    /// Whether a recorded launcher started it as its rank; `None` until that has been asked.
    #[serde(default)]
    is_leader: Option<bool>,
    pub(super) command: Option<String>,
    pub(super) start_ns: Option<i64>,
    /// When it exited in order.
    pub(super) exit_ns: Option<i64>,
    pub(super) has_device: bool,
    #[serde(default)]
    pub(super) unseen: Unseen,
    pub(super) counting: counting::Own,
    /// The open calls and push/pop ranges of each live thread, innermost last.
    pub(super) threads: BTreeMap<u32, Vec<Open>>,
    /// Start/end ranges by token. Either half may be read first, being another thread's.
    pub(super) started: BTreeMap<u32, Open>,
    pub(super) stopped_ns: BTreeMap<u32, i64>,
    /// The starts of the latest recording span that began, and of the latest that ended.
    pub(super) span_began_ns: Option<i64>,
    pub(super) span_ended_ns: Option<i64>,
    /// When its first runtime came up, if recording was paused then.
    pub(super) paused_ns: Option<i64>,
    /// Kind and reason to count, summed within an epoch so that a flood makes few rows.
    #[serde(skip)]
    pub(super) losses: BTreeMap<(String, String), Option<u64>>,
}

impl Process {
    pub(super) fn new(id: i64, pid: u32) -> Self {
        Self { id, pid, ..Self::default() }
    }

    pub(super) fn owner(&self, host: &str, tables: &mut Tables) -> Owner {
        Owner { host: tables.name(host), pid: self.pid.into(), process: self.id }
    }

    pub(super) fn lose(&mut self, kind: &str, count: Option<u64>, reason: &str) {
        let total = self.losses.entry((kind.into(), reason.into())).or_insert(Some(0));
        *total = total.zip(count).map(|(total, count)| total.saturating_add(count));
    }

    pub(super) fn for_each_name(&mut self, visit: &mut impl FnMut(&mut Name)) {
        self.unseen.for_each_name(visit);
        for open in self.threads.values_mut().flatten().chain(self.started.values_mut()) {
            [&mut open.runtime, &mut open.name].into_iter().flatten().for_each(&mut *visit);
            match &mut open.rest {
                Rest::Call { kernel, .. } => kernel.iter_mut().for_each(&mut *visit),
                Rest::Marker { kind, domain, .. } => {
                    [kind, domain].into_iter().flatten().for_each(&mut *visit);
                }
            }
        }
    }

    fn flush_losses(&mut self, host: &str, tables: &mut Tables) {
        for ((kind, reason), count) in std::mem::take(&mut self.losses) {
            tables.loss(host, Some(self), &kind, count, &reason);
        }
    }

    /// Writes the process's own row, and one for everything that is still open in it.
    fn close(mut self, host: &str, to: &mut Tables, end_ns: Option<i64>, outcome: Option<Outcome>) {
        self.flush_losses(host, to);
        let owner @ Owner { host, pid, process } = self.owner(host, to);
        for open in self.threads.into_values().flatten().chain(self.started.into_values()) {
            open.close(to, owner, None, None);
        }
        if let Some(start_ns) = self.span_began_ns.filter(|&it| Some(it) > self.span_ended_ns) {
            to.push(&RecordingSpanRow { host, pid, process, start_ns, end_ns });
        }
        // An empty span tells a process that was paused throughout from one that never was.
        if let (Some(start_ns), None) = (self.paused_ns, self.span_began_ns) {
            to.push(&RecordingSpanRow { host, pid, process, start_ns, end_ns: Some(start_ns) });
        }
        let (exit_code, signal) = match outcome {
            Some(Outcome::Exited(code)) => (Some(code.into()), None),
            Some(Outcome::Killed(signal)) => (None, Some(signal.into())),
            None => (None, None),
        };
        let Self { parent_pid, rank, start_ns, world_size, is_omitted, .. } = self;
        let command = self.command.and_then(|command| to.name(&command));
        to.push(&ProcessRow {
            host,
            pid,
            process,
            parent_pid,
            rank,
            command,
            start_ns,
            end_ns,
            exit_code,
            signal,
            world_size,
            omitted: is_omitted.then_some(1),
        });
    }
}

/// Asked as soon as a process has introduced itself, while its parent is still known.
pub(super) fn note_leader(state: &mut State, id: ProcessId) {
    let is_new = |process: &&mut Process| process.rank.is_some() && process.is_leader.is_none();
    let Some(process) = state.processes.get_mut(&id).filter(is_new) else { return };
    // A recording that one rank makes of itself, as Python's does, is not meant to have the others.
    let lone_rank = state.lone_rank.map(|(rank, size)| (Some(rank.into()), size.map(i64::from)));
    if lone_rank == Some((process.rank, process.world_size)) {
        process.world_size = None;
    }
    let (place, parent_pid) = ((process.rank, process.world_size), process.parent_pid);
    let mut earlier = state.processes.range(..id).rev().map(|(_, earlier)| earlier);
    let parent = earlier.find(|it| Some(it.pid.into()) == parent_pid);
    let is_leader = parent.is_some_and(|it| (it.rank, it.world_size) != place);
    state.processes.entry(id).and_modify(|process| process.is_leader = Some(is_leader));
}

pub(super) fn flush_losses(state: &mut State, tables: &mut Tables) {
    state.processes.values_mut().for_each(|process| process.flush_losses(&state.host, tables));
}

/// Writes the rows of a process that is gone, which was `noticed` at that time. Gives false, and
/// does nothing, if it may be the program and its outcome is still to come.
pub(super) fn ended(
    state: &mut State,
    tables: &mut Tables,
    id: ProcessId,
    noticed: Option<Ticks>,
) -> bool {
    let Some(pid) = state.processes.get(&id).map(|process| process.pid) else { return false };
    // An exec keeps the pid, and the outcome is that of the last image.
    let successor = state.processes.range(id..).skip(1).find(|(_, later)| later.pid == pid);
    let exec_ns = successor.map(|(_, later)| later.start_ns);
    let (mut outcome, mut was_replaced) = (None, false);
    if let Some(program) = state.program.as_mut().filter(|program| program.pid == pid) {
        program.seen = true;
        if exec_ns.is_none() {
            was_replaced = program.replaced == Some(id);
            if program.outcome.is_none() {
                // A process that exits has lost this link by the time that it lets go of its lock.
                if !was_replaced && std::fs::read_link(format!("/proc/{pid}/exe")).is_ok() {
                    program.replaced = Some(id);
                }
                return false;
            }
            outcome = state.program.take().and_then(|program| program.outcome);
        }
    }
    let Some(mut process) = state.processes.remove(&id) else { return false };

    if let Some((Outcome::Killed(signal), _)) = outcome {
        let who = process.rank.filter(|_| process.world_size.is_some());
        let who = who.map_or("the program".into(), |rank| format!("rank {rank}"));
        let reason = format!("{who} was killed by signal {signal}");
        process.lose("the end of the run", None, &reason);
    }
    if was_replaced && process.exit_ns.is_none() {
        let reason = "it went on as a program that the probe did not load into, such as a static \
                      one or one with a cleared environment";
        process.lose("the program", None, reason);
    }
    if process.has_device && process.exit_ns.is_none() {
        let reason = "the process ended without running its exit handlers, so work that was \
                      running or had just finished was never reported";
        process.lose("device work", None, reason);
        if let Some((count, reason)) = process.unseen.at_death() {
            // A record that found no room is missing from one side of the account.
            let is_exact = state.dropped.iter().all(|&dropped| dropped == 0);
            process.lose("kernels", is_exact.then_some(count), &reason);
        }
    }
    // Only the program's status reaches us. Many a child leaves by `_exit`, but not in mid-work.
    let is_unexplained = outcome.is_none() && exec_ns.is_none() && process.exit_ns.is_none();
    let has_died = || {
        is_unexplained
            && !(noticed.is_some() && std::fs::read_link(format!("/proc/{pid}/exe")).is_ok())
    };
    if let (Some(rank), Some(true)) = (process.rank, process.is_leader)
        && has_died()
    {
        let reason = format!("rank {rank} died without running its exit handlers");
        process.lose("the end of a rank", None, &reason);
    } else if process.threads.values().any(|open| !open.is_empty()) && has_died() {
        let reason = "it died inside a call or range, without running its exit handlers";
        process.lose("the end of a process", None, reason);
    }
    let seen_ns = outcome.map(|(_, at)| at).or(noticed).map(|at| state.timeline.unix_ns(at));
    let end_ns = match outcome {
        Some(_) => seen_ns,
        None => process.exit_ns.or(exec_ns.flatten()).or(seen_ns),
    };
    process.close(&state.host, tables, end_ns, outcome.map(|(outcome, _)| outcome));
    true
}

/// Writes the rows of every process that is left. If the trace `is_final`, what the living do from
/// now on is lost.
pub(super) fn close_all(
    state: &mut State,
    tables: &mut Tables,
    is_final: bool,
    is_alive: impl Fn(ProcessId) -> bool,
) {
    match state.program.take() {
        Some(Program { seen: false, outcome: Some(_), .. }) => {
            let reason = "the probe did not load into it; it may be statically linked or setuid";
            tables.loss(&state.host, None, "the program", None, reason);
        }
        Some(Program { pid, outcome: None, .. }) if is_final => {
            let has_exited = |process: &Process| process.pid == pid && process.exit_ns.is_some();
            if !state.processes.values().any(has_exited) {
                let reason = "the collector died, and the program was not seen to exit";
                tables.loss(&state.host, None, "the end of the run", None, reason);
            }
        }
        _ => {}
    }
    for id in state.processes.keys().copied().collect::<Vec<_>>() {
        if !is_alive(id) {
            ended(state, tables, id, None);
        } else if let Some(mut process) = state.processes.remove(&id) {
            if is_final {
                process.lose("the end of the run", None, "the trace was finished while it ran");
            }
            if let Some((count, reason)) = process.unseen.so_far() {
                process.lose("kernels", Some(count), &reason);
            }
            process.close(&state.host, tables, None, None);
        }
    }
}
