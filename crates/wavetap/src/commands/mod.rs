//! One module per command or pair of commands, as a rule with `Args` and `run`. The stand-ins for
//! ROCm's programs are in [`crate::rocprofv3`].

pub(crate) mod check;
pub(crate) mod collect;
pub(crate) mod counters;
pub(crate) mod demo;
pub(crate) mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod export;
pub(crate) mod finish;
pub(crate) mod import;
pub(crate) mod manual;
pub(crate) mod merge;
pub(crate) mod parts;
pub(crate) mod query;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod sdk;
pub(crate) mod switch;
pub(crate) mod view;
