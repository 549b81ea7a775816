//! `wavetap demo`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use clap::ValueEnum;
use wavetap_amd::{Installation, Visibility};
use wavetap_cuda::{Cupti, Driver};
use wavetap_sdk::provider::Provider;
use wavetap_trace::Trace;
use wavetap_trace::collect::Outcome;

use crate::exit::{Failure, Status};
use crate::recording::{self, CounterFlags, Destination, Plan};
use crate::report;

/// Record and report a built-in workload
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    destination: Destination,

    /// Where to run it [default: the best present]
    #[arg(long, value_enum)]
    device: Option<Device>,

    /// Also run the tool in this shared library; may be repeated
    #[arg(long = "tool", value_name = "LIB")]
    tools: Vec<PathBuf>,

    /// Be the recorded program
    #[arg(long, hide = true)]
    workload: bool,

    #[command(flatten)]
    counters: CounterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Device {
    /// The first AMD GPU
    Hip,
    /// The first NVIDIA GPU
    Cuda,
    /// The first OpenCL GPU, or else the first OpenCL device
    Opencl,
    /// CPU threads
    Host,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let device = args.device.unwrap_or_else(Device::best);
    if args.workload {
        return device.run_workload().map(|()| Status::FINE);
    }
    let mut plan = Plan::default();
    plan.settings.tools = recording::locate_tools(&args.tools)?;
    let mut workload = device.workload()?;
    plan.settings.counting = args.counters.settings(&mut workload)?;
    let (path, outcome) = recording::record(workload, &args.destination, "demo", &plan)?;
    if outcome != Outcome::Exited(0) {
        Err(Failure::new(
            "the demo's workload failed",
            "Run `wavetap doctor` to see what works here.",
        ))?;
    }
    let text = report::text(&Trace::open(&path)?, &path, report::width_of(io::stdout()))?;
    io::stdout().write_all(text.as_bytes())?;
    Ok(Status::FINE)
}

impl Device {
    /// The best that can be traced here.
    pub(super) fn best() -> Self {
        let is_usable = |driver: Driver| driver.devices().is_ok() && Cupti::find(&driver).is_ok();
        if Driver::load().is_ok_and(is_usable) {
            Self::Cuda
        } else if has_hip() {
            Self::Hip
        } else if opencl_gpu().is_some()
            && wavetap_opencl::loader_supports_layers().unwrap_or(false)
        {
            Self::Opencl
        } else {
            Self::Host
        }
    }

    /// The program to record.
    pub(super) fn workload(self) -> io::Result<Command> {
        let mut workload = Command::new(std::env::current_exe()?);
        let name = self.to_possible_value().map(|value| value.get_name().to_owned());
        workload.args(["demo", "--workload", "--device"]).args(name);
        Ok(workload)
    }

    fn run_workload(self) -> anyhow::Result<()> {
        let markers = Provider::declare("demo", "The demo's markers", &[])?;
        let range = |name: &str, body: &mut dyn FnMut()| {
            let _range = markers.range(name);
            body();
        };
        match self {
            Self::Hip => wavetap_amd::demo(&range)?,
            Self::Cuda => wavetap_cuda::demo(&range)?,
            Self::Opencl => wavetap_opencl::demo(opencl_gpu().unwrap_or(0), &range)?,
            Self::Host => _ = wavetap_host::demo()?,
        }
        Ok(())
    }
}

fn has_hip() -> bool {
    let seen = Visibility::of(&wavetap_amd::devices(), |name| std::env::var(name).ok());
    seen.iter().any(|gpu| gpu.hip.is_some())
        && wavetap_amd::open_driver().is_ok()
        && Installation::find().is_ok()
}

fn opencl_gpu() -> Option<usize> {
    wavetap_opencl::devices().ok()?.iter().position(|device| device.is_gpu)
}
