//! The long version of the fault test.

use std::ops::Range;

use anyhow::Result;

use crate::shell::{self, cargo};

pub(crate) fn run(seeds: Range<u64>) -> Result<()> {
    let mut test = cargo("test -p wavetap --test survive faults -- --nocapture");
    // Without a C compiler the test would be skipped, and pass.
    shell::run(test.env("WAVETAP_FAULT_SEEDS", format!("{seeds:?}")).env("CI", "true"))
}
