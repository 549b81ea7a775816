//! Everything that reads counter values from a trace. `docs/counters.md` defines each figure.

mod derive;
mod info;
mod instances;
mod moments;
mod readings;
mod samples;
mod store;

pub use derive::{Derivation, Derived, Refusal};
pub use info::{CounterId, CounterInfo};
pub use instances::Instances;
pub use moments::Moments;
pub use readings::{Dispatch, Dispatches, Reading, Readings};
pub use samples::{Sample, Series, for_each_sample};
pub use store::{Store, Summary};
