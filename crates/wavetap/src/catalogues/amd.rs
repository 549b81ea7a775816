//! AMD's catalogues, from ROCm's file of definitions and users' files.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wavetap_amd::Gpu;
use wavetap_counters::Catalogue;
use wavetap_counters::amd::{Definitions, Topology, definition_files};

use super::{Sources, Vendor};
use crate::exit::Failure;

pub(super) const VENDOR: Vendor = Vendor {
    examples: &["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"],
    named,
    present,
    find: |_, _| None,
};

fn named(architecture: &str, sources: &Sources) -> Result<Option<Catalogue>> {
    // Compilers add features to the name, as in `gfx90a:xnack-`.
    let architecture = architecture.split(':').next().unwrap_or_default().to_lowercase();
    if !architecture.starts_with("gfx") {
        return Ok(None);
    }
    let topology = Topology::typical(&architecture).unwrap_or(Topology::unknown(&architecture));
    let mut catalogue = definitions(sources)?.catalogue(&topology).map_err(|error| {
        Failure::usage(error.to_string(), "A newer ROCm may know more: see --definitions.")
    })?;
    catalogue.set_remark(match topology.product() {
        Some(product) => format!("Sizes and constants are those of the {product}."),
        None => "Sizes and constants are unknown without a device; sizes may show as 1.".into(),
    });
    Ok(Some(catalogue))
}

/// One catalogue for each kind of GPU. Those that ROCm has no counters for are left out.
fn present(sources: &Sources) -> Result<Vec<Catalogue>> {
    let mut kinds = BTreeMap::new();
    for gpu in wavetap_amd::devices() {
        if let Some(architecture) = gpu.architecture() {
            kinds.entry((architecture, gpu.get("cu_count"), gpu.get("num_xcc"))).or_insert(gpu);
        }
    }
    if kinds.is_empty() && sources.definitions.is_some() {
        let cause = "there is no AMD GPU here to apply the definitions to";
        return Err(Failure::usage(cause, "Name an architecture, as in --arch gfx942.").into());
    }
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let definitions = definitions(sources)?;
    let known = definitions.architectures();
    kinds.retain(|(architecture, ..), _| known.contains(architecture.as_str()));
    kinds.values().map(|gpu| of_gpu(&definitions, gpu)).collect()
}

impl Sources {
    /// The catalogue of one of this machine's AMD GPUs.
    pub(crate) fn of_amd(&self, gpu: &Gpu) -> Result<Catalogue> {
        of_gpu(&definitions(self)?, gpu)
    }
}

fn of_gpu(definitions: &Definitions, gpu: &Gpu) -> Result<Catalogue> {
    let topology = Topology::new(&gpu.architecture().unwrap_or_default(), gpu.properties.clone());
    let mut catalogue = definitions.catalogue(&topology)?;
    wavetap_amd::complete_catalogue(&mut catalogue);
    let node = gpu.node;
    catalogue.set_remark(format!("Sizes and constants are those of the driver's node {node}."));
    Ok(catalogue)
}

fn definitions(sources: &Sources) -> Result<Definitions> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let chosen = sources.definitions.clone().or_else(|| variable("ROCPROFILER_METRICS_PATH"));
    let places = definition_files(chosen.as_deref(), variable("ROCM_PATH").as_deref());
    let Some(path) = places.iter().find(|path| path.exists() && !path.is_dir()) else {
        let place = chosen.as_deref().or(places[0].parent()).unwrap_or(&places[0]);
        return Err(Failure::new(
            format!("AMD's counter definitions are not at {}", place.display()),
            "Install ROCm's rocprofiler-sdk, or name its config.yaml or counter_defs.yaml with \
             --definitions or ROCPROFILER_METRICS_PATH.",
        )
        .into());
    };
    let mut definitions = read(path)?;
    for extra in &sources.extra_counters {
        definitions.append(read(extra)?);
    }
    Ok(definitions)
}

pub(super) fn read(path: &Path) -> Result<Definitions> {
    let cause = || format!("cannot read counter definitions from {}", path.display());
    let mut yaml = Vec::new();
    let one_too_many = Definitions::MAX_BYTES as u64 + 1;
    File::open(path)
        .and_then(|it| it.take(one_too_many).read_to_end(&mut yaml))
        .with_context(cause)?;
    Definitions::parse(&yaml).with_context(cause)
}
