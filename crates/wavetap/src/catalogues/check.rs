//! Refuses a request for counters before the program starts.

use std::env;
use std::path::Path;

use anyhow::Result;
use wavetap_counters::{Catalogue, Counter, Metric};

use super::{Sources, VENDORS, amd, host};
use crate::exit::Failure;

impl Sources {
    /// Adds the counters of `--extra-counters` that are for this catalogue.
    pub(super) fn add_extra(&self, catalogue: &mut Catalogue) -> Result<()> {
        for path in &self.extra_counters {
            amd::read(path)?.add_to(catalogue).map_err(|cause| {
                Failure::usage(cause.to_string(), format!("Correct {}.", path.display()))
            })?;
        }
        Ok(())
    }

    /// Fails if a file of `--extra-counters` cannot be read.
    pub(crate) fn check_extra(&self) -> Result<()> {
        self.extra_counters.iter().try_for_each(|path| amd::read(path).map(drop))
    }

    /// Fails if no device of this machine understands one of the `requests`. Which device the
    /// program will use is not known, so nothing is refused while any catalogue is unknown.
    pub(crate) fn check(&self, requests: &[&[String]]) -> Result<()> {
        if requests.iter().all(|request| request.is_empty()) {
            return Ok(());
        }
        self.check_extra()?;
        let vendors_own = Self { definitions: self.definitions.clone(), ..Self::default() };
        let mut known = Vec::new();
        for vendor in VENDORS {
            let Ok(catalogues) = (vendor.present)(&vendors_own) else { return Ok(()) };
            for mut catalogue in catalogues {
                self.add_extra(&mut catalogue)?;
                known.push((catalogue, vendor.find));
            }
        }
        let knows_a_gpu = known.iter().any(|(catalogue, _)| catalogue.name() != host::NAME);
        if known.is_empty() || (!knows_a_gpu && may_have_a_gpu()) {
            return Ok(());
        }
        for request in requests.iter().filter(|request| !request.is_empty()) {
            let refusals = known.iter().map(|(catalogue, find)| refusal(catalogue, *find, request));
            if let Some(refusals) = refusals.collect::<Option<Vec<_>>>() {
                let next_step = "For a device that only the program knows, add --no-counter-check.";
                Err(Failure::usage(refusals.join("\n"), next_step))?;
            }
        }
        Ok(())
    }
}

fn may_have_a_gpu() -> bool {
    ["/dev/kfd", "/dev/nvidiactl"].iter().any(|driver| Path::new(driver).exists())
        || env::var_os("ROCPROFILER_METRICS_PATH").is_some()
}

fn refusal(
    catalogue: &Catalogue,
    find: fn(&Catalogue, &str) -> Option<Counter>,
    request: &[String],
) -> Option<String> {
    match catalogue.clone().resolve(request, |name| find(catalogue, name)) {
        Ok(metrics) if Metric::inputs_of(&metrics).is_empty() => {
            Some("only constants were asked for; add a counter that is measured".into())
        }
        resolved => resolved.err().map(|error| error.to_string()),
    }
}
