//! Counters: what agents have, sets of them, and the two services that read those.
//!
//! Tools choose counters while they start, before AMD's runtime has declared its devices. So a
//! `config` only remembers its formulas, and becomes a set of the engine's when it is first used.

mod catalogue;
mod config;
mod device;
mod dispatch;
mod info;

pub(crate) use self::device::Sampled;
