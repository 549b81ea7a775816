//! A trace as rocprofv3's CSV or JSON.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wavetap_formats::rocprof::{self, Options, Process, Written};
use wavetap_trace::Trace;

use super::unwrapped;
use crate::exit::{Failure, note};
use crate::output::write_file;

/// Everything that the formats can hold.
fn options() -> Options {
    Options { counter_instances: true, ..Options::default() }
}

/// Writes `FOLDER/HOST/PID_kernel_trace.csv` and the like, as rocprofv3 does by default.
pub(super) fn write_csv(trace: &Trace, folder: &Path) -> anyhow::Result<()> {
    // Files of an earlier export would read as part of this one.
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        let cause = format!("{} is not empty", folder.display());
        Err(Failure::new(cause, "Give -o a new or an empty folder."))?;
    }
    let mut taken = HashMap::new();
    let prefix = |process: &Process| {
        let host = process.host.as_deref().unwrap_or_default().replace(['/', '\0'], "_");
        let host: String = host.trim_start_matches('.').chars().take(60).collect();
        let count = taken.entry((host.clone(), process.pid)).or_insert(0);
        *count += 1;
        let run = if *count == 1 { PathBuf::new() } else { format!("run_{count}").into() };
        folder.join(run).join(host).join(process.pid.to_string())
    };
    let written = rocprof::write_csv(trace, prefix, &options())?;
    if written.files.is_empty() {
        note("no file was written: there is no event that rocprofv3's CSV can hold");
    }
    note_left_out(&written);
    Ok(())
}

pub(super) fn write_json(trace: &Trace, path: &Path) -> anyhow::Result<()> {
    write_file(path, |out| {
        note_left_out(&rocprof::write_json(trace, &options(), out).map_err(unwrapped)?);
        Ok(())
    })
}

fn note_left_out(&Written { left_out, .. }: &Written) {
    if left_out > 0 {
        note(format_args!("events left out, as they have no end or failed: {left_out}"));
    }
}
