//! The flags that ask where work came from.

use std::path::Path;

use wavetap_journal::Origins;
use wavetap_trace::Trace;
use wavetap_trace::schema::RUNTIME_INITS;

use crate::exit::note;

/// What to record besides markers.
#[derive(clap::Args)]
#[command(next_help_heading = "Where work came from")]
pub(crate) struct OriginFlags {
    /// Record PyTorch's operators and record_function ranges, and Python's garbage collections
    #[arg(long)]
    torch: bool,

    /// Record the native and Python stack of each launch, copy and allocation
    #[arg(long)]
    stacks: bool,

    /// Sample the stacks of running threads, this many times a second [default: 500]
    #[arg(long, value_name = "HZ", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "500", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    cpu_sample: Option<u32>,
}

impl OriginFlags {
    pub(crate) fn settings(&self) -> Origins {
        Origins { torch: self.torch, stacks: self.stacks, cpu_sample_hz: self.cpu_sample }
    }

    /// Says so if a flag had nothing to act on in the trace at `path`.
    pub(crate) fn note_what_was_not_found(&self, path: &Path) {
        if self.torch && has_runtime(path, "torch").is_ok_and(|has| !has) {
            note("--torch observed no PyTorch in the program, so the trace has no operators");
        }
    }
}

fn has_runtime(path: &Path, name: &str) -> Result<bool, wavetap_trace::Error> {
    for rows in Trace::open(path)?.scan(RUNTIME_INITS, &["runtime"]) {
        if rows?.texts(0).distinct().iter().any(|runtime| &**runtime == name) {
            return Ok(true);
        }
    }
    Ok(false)
}
