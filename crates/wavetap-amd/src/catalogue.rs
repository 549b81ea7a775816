//! What can be counted on a GPU: ROCm's counters, the driver's sensors, and presets of them.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use wavetap_counters::Catalogue;
use wavetap_counters::amd::{Definitions, definition_files};
use wavetap_engine::loaded;

use crate::{installation, sensors};

/// An architecture has those members that ROCm defines for it.
const PRESETS: [(&str, &str); 4] = [
    ("memory", "FETCH_SIZE WRITE_SIZE L2CacheHit MemUnitBusy MemUnitStalled LDSBankConflict"),
    ("compute", "GPU_UTIL SQ_INSTS_VALU VALUBusy SALUBusy VALUUtilization MfmaUtil"),
    ("occupancy", "SQ_WAVES MeanOccupancyPerCU OccupancyPercent"),
    ("roofline", "TOTAL_16_OPS TOTAL_32_OPS TOTAL_64_OPS FETCH_SIZE WRITE_SIZE"),
];

/// Adds the sensors and the presets to a catalogue from ROCm's definitions.
pub fn complete_catalogue(catalogue: &mut Catalogue) {
    for (name, members) in PRESETS {
        let members: Vec<_> =
            members.split(' ').filter(|it| catalogue.formula(it).is_ok()).collect();
        if !members.is_empty() {
            catalogue.set_preset(name, members);
        }
    }
    sensors::add_to(catalogue);
}

/// ROCm's definitions, as a profiled program finds them. The error can follow "because".
pub(crate) fn definitions() -> Result<Definitions, String> {
    let chosen = env::var_os("ROCPROFILER_METRICS_PATH").filter(|path| !path.is_empty());
    let own = loaded::named("libhsa-runtime64").and_then(|it| Some(it.parent()?.join("..")));
    let roots = [Some(installation::root()), own];
    let chosen = chosen.map(PathBuf::from);
    let mut places =
        roots.iter().flat_map(|root| definition_files(chosen.as_deref(), root.as_deref()));
    let path = places.find(|path| path.is_file()).ok_or(
        "AMD's counter definitions were not found; install ROCm's rocprofiler-sdk, or name its \
         config.yaml or counter_defs.yaml with --definitions",
    )?;
    let read = || -> Result<_, Box<dyn std::error::Error>> {
        let mut yaml = Vec::new();
        File::open(&path)?.take(Definitions::MAX_BYTES as u64 + 1).read_to_end(&mut yaml)?;
        Ok(Definitions::parse(&yaml)?)
    };
    read().map_err(|cause| format!("{} cannot be used: {cause}", path.display()))
}
