//! Turns options into a plan for the recorder.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::time::Duration;

use regex_lite::Regex;
use wavetap_journal::{Api, CaptureRange, Counting, Groups, Naming, Only, Settings};

use super::options::{Options, words};
use crate::exit::Failure;
use crate::recording::{Period, Plan};

const CALLS: [(&str, Api); 10] = [
    ("hsa-core-trace", Api::HsaCore),
    ("hsa-amd-trace", Api::HsaAmd),
    ("hsa-image-trace", Api::HsaImage),
    ("hsa-finalizer-trace", Api::HsaFinalizer),
    ("hip-runtime-trace", Api::HipRuntime),
    ("hip-compiler-trace", Api::HipCompiler),
    ("marker-trace", Api::Roctx),
    ("rccl-trace", Api::Rccl),
    ("rocdecode-trace", Api::Rocdecode),
    ("rocjpeg-trace", Api::Rocjpeg),
];

impl Options {
    /// The kinds of event that the run needs.
    pub(super) fn only(&self) -> Only {
        Only {
            calls: CALLS.iter().filter(|(flag, _)| self.is_on(flag)).map(|&(_, api)| api).collect(),
            markers: self.is_on("marker-trace"),
            // Counters are those of a kernel's row.
            kernels: self.is_on("kernel-trace") || self.counts(),
            copies: self.is_on("memory-copy-trace"),
            allocations: self.is_on("memory-allocation-trace"),
            scratch: self.is_on("scratch-memory-trace"),
        }
    }

    /// Lacks only the files of extra counters.
    pub(super) fn plan(&self) -> Result<Plan, Failure> {
        self.refuse_what_cannot_work()?;
        let periods = self.periods()?;
        let counted = self.is_on("selected-regions-ref-count");
        let regions = if counted { CaptureRange::RoctxCounted } else { CaptureRange::Roctx };
        let settings = Settings {
            start_paused: self.is_on("selected-regions")
                || periods.first().is_some_and(|it| !it.delay.is_zero() || it.duration.is_zero()),
            // A program's own pauses count even without `--selected-regions`.
            capture_range: periods.is_empty().then_some(regions),
            counting: self.counting()?,
            only: Some(self.only()),
            naming: Naming {
                mangled: self.is_on("mangled-kernels"),
                truncated: self.is_on("truncate-kernels"),
                by_marker: self.is_on("kernel-rename"),
            },
            ..Settings::default()
        };
        let verbose = matches!(self.text("log-level"), Some("info" | "trace"));
        Ok(Plan { settings, periods, verbose, ..Plan::default() })
    }

    fn refuse_what_cannot_work(&self) -> Result<(), Failure> {
        for (one, other) in [("pmc", "pmc-groups"), ("selected-regions", "collection-period")] {
            if self.is_given(one) && self.is_given(other) {
                let cause = format!("{} does not go with {}", self.origin(one), self.origin(other));
                return Err(Failure::usage(cause, "Remove one of them."));
            }
        }
        let counted = "selected-regions-ref-count";
        if self.is_on(counted) && !self.is_on("selected-regions") {
            let cause = format!("{} has no regions to count", self.origin(counted));
            return Err(Failure::usage(cause, "Add --selected-regions."));
        }
        if self.text("perfetto-backend") == Some("system") {
            let next_step =
                "wavetap does not speak to Perfetto's daemon; -f pftrace writes a file.";
            return Err(self.wrong("perfetto-backend", "system", next_step));
        }
        for name in ["sdk-version", "sdk-soversion"] {
            if let Some(version) = self.text(name).filter(|it| it.split('.').next() != Some("1")) {
                return Err(self.wrong(name, version, "wavetap stands in for version 1 alone."));
            }
        }
        let statistics = ["stats", "summary", "summary-per-domain", "summary-groups"];
        match statistics.into_iter().find(|&name| self.is_given(name)) {
            Some(name) if self.only() == Only::default() => Err(Failure::new(
                format!("no tracing options were enabled for {}", self.origin(name)),
                "Add one, such as --kernel-trace or --runtime-trace.",
            )),
            _ => Ok(()),
        }
    }

    fn counting(&self) -> Result<Counting, Failure> {
        let pattern = |name| self.text(name).map(|it| self.regex(name, it).map(|_| it.into()));
        let name = if self.has("pmc") { "pmc" } else { "pmc-groups" };
        let member = |text| {
            let next_step = "Write NAME, or NAME:device=N for one GPU.";
            qualified(text).ok_or_else(|| self.wrong(name, text, next_step))
        };
        let members = self.texts(name).iter().map(|group| words(group).map(member).collect());
        let members: Vec<Vec<_>> = members.collect::<Result<_, _>>()?;
        let interval = NonZeroU64::new(self.number("pmc-group-interval").unwrap_or(1))
            .ok_or_else(|| self.wrong("pmc-group-interval", "0", "Give it 1 or more."))?;
        Ok(Counting {
            counters: members.iter().flatten().map(|(name, _)| name.clone()).collect(),
            groups: self.counts().then_some(Groups { members, interval }),
            kernel_name: pattern("kernel-include-regex").transpose()?,
            not_kernel_name: pattern("kernel-exclude-regex").transpose()?,
            iterations: self.ranges("kernel-iteration-range")?,
            ..Counting::default()
        })
    }

    /// Compiles `pattern`, a value of the option `name`.
    pub(super) fn regex(&self, name: &str, pattern: &str) -> Result<Regex, Failure> {
        let wrong = |cause| self.wrong(name, pattern, format!("Correct the pattern: {cause}."));
        Regex::new(pattern).map_err(wrong)
    }

    /// The option's numbers and ranges, as in `[1, 3-5]`.
    pub(super) fn ranges(&self, name: &str) -> Result<Vec<RangeInclusive<u64>>, Failure> {
        let list = self.texts(name).join(" ").replace(['[', ']'], " ");
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
            let next_step = "Write numbers and rising ranges, as in 1,3-5.";
            range.filter(|it| !it.is_empty()).ok_or_else(|| self.wrong(name, text, next_step))
        };
        words(&list).map(range).collect()
    }

    fn periods(&self) -> Result<Vec<Period>, Failure> {
        let unit_s = unit_ns(self.text("collection-period-unit").unwrap_or("sec")) / 1e9;
        let time =
            |text: &str| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit_s).ok();
        let period = |text: &str| {
            let [delay, duration, repeat] = text.split(':').collect::<Vec<_>>().try_into().ok()?;
            let [delay, duration] = [time(delay)?, time(duration)?];
            Some(Period { delay, duration, repeat: repeat.parse().ok()? })
        };
        let next_step = "Write DELAY:DURATION:REPEAT, as in 10:0.5:3.";
        let checked =
            |text| period(text).ok_or_else(|| self.wrong("collection-period", text, next_step));
        self.texts("collection-period")
            .iter()
            .flat_map(|it| it.split_whitespace())
            .map(checked)
            .collect()
    }
}

/// A counter's name, and the GPU of `NAME:device=N`.
pub(super) fn qualified(text: &str) -> Option<(String, Option<u32>)> {
    match text.split_once(':') {
        None => Some((text.into(), None)),
        Some((name, rest)) => {
            Some((name.into(), Some(rest.strip_prefix("device=")?.parse().ok()?)))
        }
    }
}

/// The length of one of rocprofv3's units of time.
pub(super) fn unit_ns(unit: &str) -> f64 {
    match unit {
        "hour" => 3600e9,
        "min" => 60e9,
        "sec" => 1e9,
        "msec" => 1e6,
        "usec" => 1e3,
        _ => 1.0,
    }
}
