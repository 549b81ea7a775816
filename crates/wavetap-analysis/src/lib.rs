//! What a trace shows: statistics, the verdict, steps, findings, memory, ranks and comparisons.
//!
//! Internal to wavetap: nothing here is a stable interface. `docs/report.md` defines each figure.
//!
//! Tables are streamed. Memory grows with the number of distinct names, devices and processes,
//! and not with the number of rows. [`memory`] and [`ranks`] say what more they hold.

#![forbid(unsafe_code)]

mod analysis;
mod clocks;
pub mod counters;
pub mod diff;
pub mod explain;
pub mod floors;
mod loose_ends;
mod measures;
pub mod memory;
mod numbering;
pub mod overview;
mod parallel;
mod quantiles;
pub mod ranks;
mod recording;
mod row;
pub mod sorter;
mod spans;
mod statistics;
mod tally;
mod usage;
mod verdict;

pub use analysis::{Analysis, Device};
pub use clocks::Clocks;
pub use loose_ends::{LooseEnds, OpenRow, OpenThread, Unseen};
pub use measures::Measures;
pub use quantiles::EXACT_QUANTILES_UP_TO;
pub use recording::Coverage;
pub use row::{Row, Text, for_each_row};
pub use statistics::Statistics;
pub use tally::{Group, Kind};
pub use usage::Usage;
pub use verdict::{CUT_EVENTS, Loss, Omission, PAUSED_ALLOCATIONS, Verdict};

/// A failure to analyse a trace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The trace cannot be read.
    #[error(transparent)]
    Trace(#[from] wavetap_trace::Error),
    /// The rows cannot be sorted.
    #[error(transparent)]
    Sort(#[from] std::io::Error),
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
