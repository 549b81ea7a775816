//! Which processes are the ranks of a job, and which ranks are not there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wavetap_model::ranks::RankSet;
use wavetap_trace::schema::PROCESSES;
use wavetap_trace::{Error, Trace};

use crate::row::{Text, text_at};

/// A row of `processes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) host: Text,
    pub(super) pid: Option<i64>,
    rank: Option<i64>,
    world_size: Option<i64>,
    is_omitted: bool,
}

/// The processes of a trace, however it is narrowed.
///
/// Launchers nest: under `srun torchrun`, each `torchrun` has a rank in Slurm's smaller world. So
/// the job's ranks are those of the largest world.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub(super) processes: BTreeMap<i64, Entry>,
    world_size: Option<i64>,
}

impl Roster {
    /// Reads only `processes`.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let mut roster = Self::default();
        let columns = ["host", "process", "pid", "rank", "world_size", "omitted"];
        for rows in trace.read_whole(PROCESSES, &columns)? {
            for row in 0..rows.len() {
                let [process, pid, rank, world_size, omitted] =
                    [1, 2, 3, 4, 5].map(|column| rows.ints(column)[row]);
                let host = text_at(rows.texts(0), row);
                let entry = Entry { host, pid, rank, world_size, is_omitted: omitted == Some(1) };
                roster.processes.insert(process.unwrap_or(0), entry);
                roster.world_size = roster.world_size.max(world_size);
            }
        }
        Ok(roster)
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.processes.extend(other.processes);
        self.world_size = self.world_size.max(other.world_size);
    }

    /// How many ranks the launcher started, if it said so.
    pub fn world_size(&self) -> Option<i64> {
        self.world_size
    }

    /// The rank in the job that a process belongs to.
    pub fn rank_of(&self, process: i64) -> Option<i64> {
        self.processes.get(&process).filter(|it| it.world_size == self.world_size)?.rank
    }

    /// Each process, with its rank in the job.
    pub fn processes(&self) -> impl Iterator<Item = (i64, Option<i64>)> {
        self.processes.keys().map(|&process| (process, self.rank_of(process)))
    }

    /// The hosts, that of the lowest rank first.
    pub fn hosts(&self) -> Vec<Arc<str>> {
        let hosts = self.processes.iter().filter_map(|(&process, entry)| {
            Some((self.rank_of(process).unwrap_or(i64::MAX), entry.host.clone()?))
        });
        let mut seen = BTreeSet::new();
        let hosts = BTreeSet::from_iter(hosts).into_iter().map(|(_, host)| host);
        hosts.filter(|host| seen.insert(host.clone())).collect()
    }

    /// The ranks whose events are in the trace.
    pub fn recorded(&self) -> RankSet {
        let recorded = self.processes.iter().filter(|(_, entry)| !entry.is_omitted);
        recorded.filter_map(|(&process, _)| self.rank_of(process)).collect()
    }

    /// The ranks that ran and were left out on purpose.
    pub fn omitted(&self) -> RankSet {
        let recorded = self.recorded();
        self.processes().filter_map(|(_, rank)| rank.filter(|&it| !recorded.contains(it))).collect()
    }

    /// The ranks of which the trace has no process.
    pub fn missing(&self) -> RankSet {
        let present: RankSet = self.processes().filter_map(|(_, rank)| rank).collect();
        present.others(self.world_size.unwrap_or(0))
    }
}
