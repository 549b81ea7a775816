//! Why the time went where it did: steps, the wall time by cause, who launched the work, and findings.
//!
//! Device work and host calls are each read in order of host and time, and then swept together, one host
//! after another. Nothing here compares hosts, so explanations of different hosts merge.

mod breakdown;
mod device;
mod events;
mod findings;
mod hosts;
mod idle_samples;
mod launches;
mod on_host;
mod sequence;
mod step_markers;
mod steps;
mod timely;
mod tree;
mod work;

use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;

pub use self::breakdown::{Breakdown, Cause};
pub use self::events::is_communication;
pub use self::findings::{Figure, Finding, Rule};
pub use self::idle_samples::IdleFunction;
pub(crate) use self::step_markers::without_step_number;
pub use self::steps::{Step, StepSource, Steps};
pub use self::tree::{Node, NodeKind, Tree};
use crate::{Error, Text, parallel};

/// What explains the time of a trace, or of some of its hosts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// The devices that did timed work, by host and number.
    pub devices: Vec<Timeline>,
    /// Device time by marker path, then operator, then kernel or copy.
    pub by_marker: Tree,
    /// Device time by the stack of the launch. It is empty if no row has a stack.
    pub by_stack: Tree,
    /// Those of each device, the most time at stake first.
    pub findings: Vec<Finding>,
}

/// One device, from the start of its first work to the end of its last. Times are its host's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The host that it is part of.
    pub host: Text,
    /// Its number on that host.
    pub device: i64,
    /// The process with the most kernels and copies on it, whose steps these are.
    pub process: i64,
    /// The start of its first work.
    pub start_ns: i64,
    /// The end of its last work.
    pub end_ns: i64,
    /// All of that time.
    pub wall: Breakdown,
    /// The repeating iteration, if there is one.
    pub steps: Option<Steps>,
    /// Where launching threads were sampled while it was idle, the most time first.
    pub idle_functions: Vec<IdleFunction>,
}

impl Explanation {
    /// Reads the trace on several threads.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let sweep = || {
            let swept = hosts::sweep(trace)?;
            let findings = findings::of(trace, &swept)?;
            Ok::<_, Error>((swept.into_iter().map(|it| it.timeline).collect(), findings))
        };
        let (swept, trees) = parallel::both(sweep, || tree::both(trace));
        let ((devices, findings), (by_marker, by_stack)) = (swept?, trees?);
        Ok(Self { devices, by_marker, by_stack, findings })
    }

    /// Takes in the explanation of other hosts.
    pub fn merge(&mut self, other: Self) {
        self.devices.extend(other.devices);
        self.devices.sort_by(|a, b| (&a.host, a.device).cmp(&(&b.host, b.device)));
        self.by_marker.merge(&other.by_marker);
        self.by_stack.merge(&other.by_stack);
        self.findings.extend(other.findings);
        findings::rank(&mut self.findings);
    }

    /// Each fault once, from the device with the most at stake, and on how many devices it is.
    pub fn distinct_findings(&self) -> Vec<(&Finding, usize)> {
        findings::distinct(&self.findings)
    }
}

/// Quicker than an [`Explanation`]. They are good only for how long each device was busy and idle.
pub(crate) fn rough_timelines(trace: &Trace) -> Result<Vec<Timeline>, Error> {
    Ok(hosts::sweep_work(trace)?.into_iter().map(|it| it.timeline).collect())
}
