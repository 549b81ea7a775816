//! Set-up, tests, code generation and benchmarks. `docs/testing.md` describes each task.

mod bench;
mod codegen;
mod dist;
mod gpu_kit;
mod lint;
mod setup;
mod shell;
mod soak;
mod test;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Development tasks for wavetap.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need
    Setup,
    /// Install what the tests need, then run them all
    Test,
    /// Check the format, lints, types and documentation of the Rust and Python code
    Lint,
    /// Run the benchmarks that need no GPU
    Bench {
        /// Only the benchmarks whose `PACKAGE/NAME` contains this
        filter: Option<String>,
    },
    /// Kill recordings at random moments, and check each trace against the program's own counts
    Soak {
        /// How many recordings
        #[arg(long, default_value_t = 1000)]
        runs: u64,
        /// The seed of the first
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Build the wheel and a binary archive, for glibc 2.28 and later
    Dist {
        /// x86_64 or aarch64, whose Rust target must be installed [default: this machine's]
        #[arg(long, value_name = "NAME")]
        architecture: Option<String>,
        /// Where to put them [default: target/dist]
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Rebuild generated code
    Codegen { target: codegen::Target },
    /// Build a folder of checks and benchmarks for a GPU machine that has no Rust
    GpuKit {
        /// Where to build it [default: target/gpu-kit]
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Setup => setup::all(),
        Task::Test => test::run(),
        Task::Lint => lint::run(),
        Task::Bench { filter } => bench::run(&filter.unwrap_or_default()),
        Task::Soak { runs, seed } => soak::run(seed..seed.saturating_add(runs)),
        Task::Dist { architecture, output } => dist::build(architecture, output),
        Task::Codegen { target } => codegen::run(target),
        Task::GpuKit { output } => gpu_kit::build(output),
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
