//! Walks native and Python stacks, and writes them down [without symbols](raw).
//!
//! Internal to wavetap. The probe takes the stack of a launch with [`append_own`], and the collector
//! walks those that the kernel copied for it with an [`AddressSpace`]. Native stacks are x86-64's.

mod mapped;
mod modules;
mod own;
mod python;
pub mod raw;

pub use mapped::{AddressSpace, Walker};
pub use own::{append_own, prepare};
