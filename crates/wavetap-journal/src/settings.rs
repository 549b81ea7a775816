//! What the collector tells the probe. It lies in the journal's header, as JSON.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_model::clock::Source;
use wavetap_model::ranks::RankSet;

use crate::{Naming, Only};

/// The one environment variable that the probe needs: the path of the journal.
pub const JOURNAL_VARIABLE: &str = "WAVETAP_JOURNAL";

/// With [`Counting::rerun`], the pass of this run. It is apart from the settings since the runs
/// share a journal.
pub const PASS_VARIABLE: &str = "WAVETAP_PASS";

/// How to record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// What ticks count.
    pub clock: Source,
    /// Record every call, not only those that launch, copy, allocate or wait.
    pub all_calls: bool,
    /// Recording is off until it is switched on.
    pub start_paused: bool,
    /// What switches recording from inside each process.
    pub capture_range: Option<CaptureRange>,
    /// Tool libraries to load, in order.
    pub tools: Vec<PathBuf>,
    /// Which counters to record.
    pub counting: Counting,
    /// In place of `all_calls` and of everything else being recorded.
    #[serde(default)]
    pub only: Option<Only>,
    /// What to call kernels.
    #[serde(default)]
    pub naming: Naming,
    /// What to record of where work came from.
    #[serde(default)]
    pub origins: Origins,
    /// A writer that finds no chunk waits for the collector, while there is one.
    #[serde(default)]
    pub lossless: bool,
    /// A process with another rank than these only says that it ran.
    #[serde(default)]
    pub ranks: Option<RankSet>,
    /// A pause leaves out allocations too, so that it needs no hook.
    #[serde(default)]
    pub pauses_allocations: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Source::current(),
            all_calls: false,
            start_paused: false,
            capture_range: None,
            tools: Vec::new(),
            counting: Counting::default(),
            only: None,
            naming: Naming::default(),
            origins: Origins::default(),
            lossless: false,
            ranks: None,
            pauses_allocations: false,
        }
    }
}

/// What to record of where work came from, besides markers. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origins {
    /// Native and Python stacks at launches and allocations.
    pub stacks: bool,
    /// PyTorch's operators and ranges, and Python's garbage collections.
    pub torch: bool,
    /// How often the collector samples each running thread, in a second.
    pub cpu_sample_hz: Option<u32>,
}

/// The part of a program to record, as the program itself marks it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaptureRange {
    /// From `cudaProfilerStart` to `cudaProfilerStop`.
    CudaProfilerApi,
    /// From `roctxProfilerResume` to `roctxProfilerPause`.
    Roctx,
    /// While there have been more of the former than of the latter.
    RoctxCounted,
    /// While a range of this name is open.
    Marker(String),
}

/// Which counters to record. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counting {
    /// What to count for kernels: names, presets and `NAME=EXPRESSION`.
    pub counters: Vec<String>,
    /// What to sample, likewise.
    pub samples: Vec<String>,
    /// The time between samples.
    pub sample_interval: Duration,
    /// Files of further definitions.
    pub extra_counters: Vec<PathBuf>,
    /// A regular expression that the demangled name of a counted kernel must contain.
    pub kernel_name: Option<String>,
    /// The same for the name of some range that is open at its launch.
    pub marker: Option<String>,
    /// How many matching launches to leave out first.
    pub launch_skip: u64,
    /// How many to count after those.
    pub launch_count: Option<u64>,
    /// Each run of the program counts one pass.
    pub rerun: bool,
    /// A regular expression that the name of a counted kernel must not contain.
    #[serde(default)]
    pub not_kernel_name: Option<String>,
    /// Which launches of each kernel to count, from 1; empty for all.
    #[serde(default)]
    pub iterations: Vec<RangeInclusive<u64>>,
    /// How `counters` are divided, if the user has done that.
    #[serde(default)]
    pub groups: Option<Groups>,
}

/// Counters as rocprofv3 takes them. A name that a device lacks is left out with a warning, and
/// only those that were asked for get rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    /// Names, each perhaps with the one GPU that it is for.
    pub members: Vec<Vec<(String, Option<u32>)>>,
    /// How many of a device's dispatches a group lasts for.
    pub interval: std::num::NonZeroU64,
}
