//! rocprofv3's records, which its formats share. A number that is not known is 0.

use super::Domain;
use super::agents::Agent;
use super::counters::Counter;
use super::kernels::{Dispatch, Symbol};

/// What most records have.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    pub(super) tid: i64,
    pub(super) correlation: i64,
    pub(super) external: i64,
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
}

pub(super) struct Record<'a> {
    /// A place in [`Source::processes`](super::source::Source::processes).
    pub(super) process: usize,
    pub(super) domain: Domain,
    /// The function, message, kernel or operation, which statistics group by.
    pub(super) name: &'a str,
    pub(super) stamp: Stamp,
    pub(super) body: Body<'a>,
}

pub(super) enum Body<'a> {
    Call { kind: &'a str, ancestor: i64 },
    Marker(Marker),
    Kernel(Kernel<'a>),
    Counters(Kernel<'a>, &'a [Reading<'a>]),
    Copy(Transfer<'a>),
    Allocation(Allocation<'a>),
    PcSample(PcSample<'a>),
}

/// In the order of the operations of `MARKER_CORE_RANGE_API`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Mark,
    ThreadRange,
    ProcessRange,
}

pub(super) struct Kernel<'a> {
    pub(super) agent: Option<&'a Agent>,
    pub(super) symbol: &'a Symbol,
    pub(super) dispatch: &'a Dispatch,
}

/// The values of a counter's instances in one dispatch. NaN is unavailable.
pub(super) struct Reading<'a> {
    pub(super) counter: &'a Counter,
    pub(super) values: Vec<f64>,
}

pub(super) struct Transfer<'a> {
    pub(super) stream: i64,
    pub(super) bytes: i64,
    /// The source, then the destination.
    pub(super) agents: [Option<&'a Agent>; 2],
    pub(super) addresses: [i64; 2],
}

pub(super) struct Allocation<'a> {
    pub(super) agent: Option<&'a Agent>,
    pub(super) address: i64,
    pub(super) bytes: i64,
    pub(super) stream: i64,
    pub(super) queue: i64,
    pub(super) flags: i64,
}

/// The record's name is the instruction.
pub(super) struct PcSample<'a> {
    pub(super) dispatch: i64,
    pub(super) exec_mask: i64,
    pub(super) comment: &'a str,
    pub(super) issued: i64,
    pub(super) instruction_type: &'a str,
    pub(super) stall_reason: &'a str,
    pub(super) waves: i64,
}
