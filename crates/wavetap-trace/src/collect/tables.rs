//! The rows of the epoch that is being collected.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::counting::Program;
use super::decode::RuntimeUp;
use super::process::Process;
use super::state::State;
use crate::schema::{ClockRow, LossRow, TABLES};
use crate::{Batch, Error, Name, Names, PartId, Row, layout};

pub(super) struct Tables {
    pub(super) names: Names,
    pub(super) batches: Vec<Batch>,
    /// While the trace is at its cap, the kind, count and reason of each loss go here.
    pub(super) held_losses: Option<Vec<(String, Option<u64>, String)>>,
    /// What has been worked out from a name, for as long as the names last.
    pub(super) demangled: HashMap<Name, Name>,
    pub(super) symbolised: HashMap<Name, Option<Name>>,
    pub(super) device_numbers: HashMap<Name, Option<i64>>,
    /// By process and plan.
    pub(super) programs: HashMap<(i64, u32), Option<Arc<Program>>>,
    pub(super) runtimes: Vec<RuntimeUp>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            names: Names::default(),
            batches: TABLES.iter().map(|table| Batch::new(table)).collect(),
            held_losses: None,
            demangled: HashMap::default(),
            symbolised: HashMap::default(),
            device_numbers: HashMap::default(),
            programs: HashMap::default(),
            runtimes: Vec::new(),
        }
    }
}

impl Tables {
    #[inline(always)]
    pub(super) fn push<R: Row>(&mut self, row: &R) {
        self.batches[R::TABLE.index].push(row);
    }

    pub(super) fn name(&mut self, text: &str) -> Option<Name> {
        Some(self.names.intern(text))
    }

    pub(super) fn rows(&self) -> usize {
        self.batches.iter().map(Batch::len).sum()
    }

    pub(super) fn loss(
        &mut self,
        host: &str,
        process: Option<&Process>,
        kind: &str,
        count: Option<u64>,
        reason: &str,
    ) {
        if let Some(held) = &mut self.held_losses {
            return held.push((kind.into(), count, reason.into()));
        }
        let row = LossRow {
            host: self.name(host).filter(|_| !host.is_empty()),
            pid: process.map(|process| process.pid.into()),
            process: process.map(|process| process.id),
            kind: self.name(kind),
            count: count.map(|count| count.min(i64::MAX as u64) as i64),
            reason: self.name(reason),
        };
        self.push(&row);
    }

    /// A host's own times need no offset, and nothing is known of how far off its clock is.
    pub(super) fn clock_once(&mut self, state: &mut State) {
        if !std::mem::replace(&mut state.clock_is_listed, true) {
            let row = ClockRow { host: self.name(&state.host), offset_ns: 0, uncertainty_ns: None };
            self.push(&row);
        }
    }

    pub(super) fn write(&self, root: &Path, staging: &Path, part: PartId) -> Result<(), Error> {
        let write = |batch| layout::write_part(root, staging, part, batch, &self.names);
        self.batches.iter().try_for_each(write)
    }

    /// Begins the epoch that follows `state`, with these names.
    pub(super) fn restart(&mut self, state: &State, names: Names) {
        self.names = names;
        self.held_losses = state.retention.is_full.then(Vec::new);
        self.batches.iter_mut().for_each(Batch::clear);
        self.demangled.clear();
        self.symbolised.clear();
        self.device_numbers.clear();
        self.programs.clear();
    }
}
