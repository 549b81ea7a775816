//! `wavetap doctor`.

mod self_test;

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use wavetap_cuda::{Cupti, Driver};
use wavetap_model::DeviceDescription;
use wavetap_model::clock::Source;
use wavetap_trace::Trace;
use wavetap_trace::collect::is_on_network;
use wavetap_trace::schema::PROCESSES;

use crate::exit::Status;
use crate::output::escape;
use crate::recording::{self, Destination, Plan, Probe};
use crate::report::width_of;

/// Say what works on this machine, and how to fix the rest
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also record a known workload on the best device, check its trace, and print a report to send
    #[arg(long)]
    self_test: bool,
}

enum Finding {
    Works(String),
    /// Not there, which is no fault.
    Absent(String),
    /// There, and wavetap cannot use it.
    Broken(String),
}

type Check = fn() -> Finding;

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let checks: [(&str, Check); _] = [
        ("recording", recording),
        ("clock", clock),
        ("AMD", amd),
        ("CUDA", cuda),
        ("OpenCL", opencl),
    ];
    let mut status = Status::FINE;
    for (subject, check) in checks {
        let (state, text) = match check() {
            Finding::Works(text) => ("works", text),
            Finding::Absent(text) => ("absent", text),
            Finding::Broken(text) => ("BROKEN", text),
        };
        // One vendor's fault leaves the others working.
        if (subject, state) == ("recording", "BROKEN") {
            status = Status::FAILURE;
        }
        let (first, rest) = (format!("{subject:<10} {state:<7} "), " ".repeat(19));
        let options = textwrap::Options::new(width_of(io::stdout()))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let options = options.initial_indent(&first).subsequent_indent(&rest);
        writeln!(io::stdout(), "{}", textwrap::fill(&escape(&text.replace('\n', ". ")), options))?;
    }
    if args.self_test && !self_test::run(&mut io::stdout())? {
        status = Status::FAILURE;
    }
    Ok(status)
}

/// Records a real process, so that whatever would keep the probe from loading shows.
fn recording() -> Finding {
    let attempt = || -> anyhow::Result<Finding> {
        let probe = Probe::unpack()?;
        let folder = tempfile::tempdir_in(probe.folder())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--version").stdout(std::process::Stdio::null());
        let destination = Destination::at(folder.path().join("doctor.wavetap"));
        let (path, _) = recording::record(command, &destination, "", &Plan::default())?;
        let probe = probe.path().display();
        if Trace::open(path)?.rows(PROCESSES) == 0 {
            let next_step = "Set WAVETAP_TMPDIR to a folder from which programs may run.";
            return Ok(Finding::Broken(format!("The probe, {probe}, did not load. {next_step}")));
        }
        let journal = match is_on_network(Path::new(".")) {
            true => " This folder is on a network file system, so journals stay on this machine.",
            false => "",
        };
        Ok(Finding::Works(format!(
            "Programs load the probe, and with it ROCTx and NVTX, from {probe}.{journal}"
        )))
    };
    attempt().unwrap_or_else(|error| Finding::Broken(format!("{error:#}")))
}

fn clock() -> Finding {
    Finding::Works(match Source::current() {
        Source::TimeStampCounter => "The time-stamp counter.".into(),
        Source::ClockGettime => {
            "clock_gettime, as there is no sound time-stamp counter. Events cost more.".into()
        }
    })
}

fn amd() -> Finding {
    let gpus = wavetap_amd::devices();
    if gpus.is_empty() {
        return Finding::Absent("The kernel driver lists no AMD GPU.".into());
    }
    let devices = names(gpus.iter().map(wavetap_amd::Gpu::description).collect());
    if let Err(error) = wavetap_amd::open_driver() {
        return Finding::Broken(format!(
            "{devices}, but /dev/kfd does not open: {error}. Join the group render; a container \
             needs --device /dev/kfd --device /dev/dri."
        ));
    }
    match wavetap_amd::Installation::find() {
        Ok(found) => Finding::Works(format!(
            "{devices}. HIP {}.{} is {}. `wavetap doctor --self-test` checks a trace of it.",
            found.version / 10_000,
            found.version / 100 % 100,
            found.hip.display(),
        )),
        Err(error) => Finding::Broken(format!(
            "{devices}, but {error}. Programs that bring their own ROCm, as PyTorch does, can be traced."
        )),
    }
}

fn cuda() -> Finding {
    let driver = match Driver::load() {
        Ok(driver) => driver,
        Err(error @ wavetap_cuda::Error::NoDriver) => return Finding::Absent(sentence(error)),
        Err(error) => return Finding::Broken(sentence(error)),
    };
    let devices = match driver.devices() {
        Ok(devices) => names(devices),
        Err(error) => {
            let next_step =
                "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES; a container needs --gpus.";
            return Finding::Broken(format!("The driver does not start: {error}. {next_step}"));
        }
    };
    let (major, minor) = (driver.version() / 10_000, driver.version() / 100 % 100);
    match Cupti::find(&driver) {
        Ok(cupti) => Finding::Works(format!(
            "{devices}. The driver offers CUDA {major}.{minor}. CUPTI {} is {}; a program that brings \
             its own is traced with that.",
            cupti.major(),
            cupti.path().display(),
        )),
        Err(error) => Finding::Broken(format!(
            "{devices}, but {error}. Programs that bring their own CUPTI, as PyTorch does, can be traced."
        )),
    }
}

fn opencl() -> Finding {
    let devices = match wavetap_opencl::devices() {
        Ok(found) if found.is_empty() => {
            return Finding::Absent("No driver offers a device.".into());
        }
        Ok(found) => names(found.into_iter().map(|found| found.description).collect()),
        Err(error) => return Finding::Absent(sentence(error)),
    };
    match (wavetap_opencl::loader_supports_layers(), wavetap_opencl::loader_path()) {
        (Ok(true), _) => Finding::Works(format!("{devices}.")),
        (Ok(false), Ok(path)) => Finding::Broken(format!(
            "{devices}, but the loader, {}, has no layers. Put ocl-icd 2.3 or later, or Khronos's \
             loader, first in LD_LIBRARY_PATH.",
            path.display()
        )),
        (Err(error), _) | (_, Err(error)) => Finding::Broken(sentence(error)),
    }
}

fn names(devices: Vec<DeviceDescription>) -> String {
    let like = devices.chunk_by(|one, other| one.name == other.name);
    like.map(|like| format!("{} × {}", like.len(), like[0].name)).collect::<Vec<_>>().join(", ")
}

fn sentence(error: impl ToString) -> String {
    let mut text = error.to_string();
    text.get_mut(..1).map(str::make_ascii_uppercase);
    format!("{}.", text.trim_end_matches('.'))
}
