//! rocprofv3's CSV and JSON files. `docs/export.md` says what becomes of what.
//!
//! One pass makes the trace's rows into rocprofv3's records. Their texts wait on disk, since a
//! table mixes processes that the files keep apart, and the JSON's names precede its records.

mod agents;
mod counters;
mod csv;
mod domain;
mod json;
mod kernels;
mod processes;
mod records;
mod source;
mod spool;
mod statistics;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub(crate) use self::agents::PROPERTIES;
pub use self::csv::{scientific, write_csv};
pub use self::domain::Domain;
pub use self::json::write_json;
pub use self::processes::Process;
pub use self::statistics::{DomainStatistics, Durations, statistics};

/// What to write. The default is everything, spelled as rocprofv3 does by default.
#[derive(Clone, Debug)]
pub struct Options {
    /// Rows of other domains are passed over.
    pub domains: BTreeSet<Domain>,
    /// Also write the `_stats` files, or the JSON's `summary`.
    pub statistics: bool,
    /// How CSV spells an agent.
    pub agent_index: AgentIndex,
    /// How kernels are named.
    pub kernel_names: KernelNames,
    /// Name a kernel after the range around its launch, if there is one.
    pub kernel_rename: bool,
    /// Write instance 3 of `X` as the counter `X[3]`, where that is its only dimension.
    pub counter_instances: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            domains: Domain::ALL.into(),
            statistics: true,
            agent_index: AgentIndex::Relative,
            kernel_names: KernelNames::Demangled,
            kernel_rename: false,
            counter_instances: false,
        }
    }
}

/// rocprofv3's `--agent-index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentIndex {
    /// `Agent 2`, by the driver's node.
    Absolute,
    /// `Agent 2`, by the logical node.
    Relative,
    /// `GPU 0`.
    TypeRelative,
}

/// The forms of a kernel's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelNames {
    /// In full.
    Demangled,
    /// The symbol, where the trace has it.
    Mangled,
    /// The function's bare name.
    Truncated,
}

/// What a writer did.
#[derive(Debug, Default)]
pub struct Written {
    /// The files, if it made them itself.
    pub files: Vec<PathBuf>,
    /// Events that these formats cannot hold: those with no end, and failed allocations.
    pub left_out: u64,
}
