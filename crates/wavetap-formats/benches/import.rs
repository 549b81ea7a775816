//! Imports a PyTorch trace of 1 GB, beside a pass of `serde_json` that keeps nothing.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::de::IgnoredAny;
use wavetap_formats::import::import;
use wavetap_testbed::bench::{Cost, Targets};
use wavetap_trace::Trace;
use wavetap_trace::schema::KERNELS;

const BYTES: u64 = 1_000_000_000;
const LAUNCHES_PER_STEP: u64 = 500;

/// Each tells a copy of this program to do one job, which then has a peak memory of its own.
const IMPORT: &str = "--import";
const PARSE: &str = "--parse";

fn main() -> Result<Targets, Box<dyn std::error::Error>> {
    let mut targets = Targets::default();
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [job, file, trace] if job == IMPORT => _ = import(&[PathBuf::from(file)], trace.as_ref())?,
        [job, file, _] if job == PARSE => {
            let input = BufReader::with_capacity(1 << 16, File::open(file)?);
            serde_json::from_reader::<_, IgnoredAny>(input)?;
        }
        _ => {
            measure(&mut targets, "operators", 0)?;
            measure(&mut targets, "with frames", 12)?;
        }
    }
    Ok(targets)
}

fn measure(
    targets: &mut Targets,
    shape: &str,
    frames: u64,
) -> Result<(), Box<dyn std::error::Error>> {
    let (folder, program) = (tempfile::tempdir()?, std::env::current_exe()?);
    let (file, trace) = (folder.path().join("trace.json"), folder.path().join("trace"));
    let launches = write_trace(&file, frames)?;
    let job = |job| Cost::of(Command::new(&program).arg(job).arg(&file).arg(&trace));
    let mut rounds = Vec::new();
    for _ in 0..3 {
        rounds.push([job(IMPORT), job(PARSE)]);
        assert_eq!(Trace::open(&trace)?.rows(KERNELS), launches);
        fs::remove_dir_all(&trace)?;
    }
    let megabytes = fs::metadata(&file)?.len() as f64 / 1e6;
    let each = |figure: fn(&[Cost; 2]) -> f64| rounds.iter().map(figure);
    let speeds = each(|[ours, _]| ours.seconds).map(|seconds| megabytes / seconds);
    targets.at_least(&format!("{shape}, MB a second"), speeds, 100.0);
    targets.at_most(&format!("{shape}, peak MB"), each(|[ours, _]| ours.peak_mb), 256.0);
    targets.show(&format!("{shape}, against serde_json"), each(|[a, b]| a.seconds / b.seconds));
    Ok(())
}

/// Writes events as PyTorch lays them out, kind after kind. Each launch has three operators around
/// it, an arrow, and `frames` Python functions. Gives the number of launches.
fn write_trace(path: &Path, frames: u64) -> io::Result<u64> {
    let mut out = BufWriter::with_capacity(1 << 20, File::create(path)?);
    write_events(&mut out, 10_000, frames)?;
    let launches = BYTES * 10_000 / out.stream_position()?;
    out.rewind()?;
    writeln!(out, r#"{{"schemaVersion": 1, "baseTimeNanoseconds": 1790000000000000000,"#)?;
    writeln!(out, r#"  "traceEvents": ["#)?;
    write_events(&mut out, launches, frames)?;
    writeln!(out, r#"  {{"name": "Record Window End", "ph": "i", "s": "g", "ts": 1}}]}}"#)?;
    out.flush().map(|()| launches)
}

fn write_events(out: &mut impl Write, launches: u64, frames: u64) -> io::Result<()> {
    const THREAD: &str = r#""pid": 19392, "tid": 19392"#;
    const STREAM: &str = r#""pid": 0, "tid": 7"#;
    let at = |launch: u64, us: u64| {
        format!(r#""ts": {}.{:03}"#, 1_419_247_000_000 + launch * 100 + us, launch * launch % 997)
    };
    let span = |category: &str, name: &str, place: &str, at: String, us: u64, args: &str| {
        format!(
            "  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", {place},\n    \
             {at}, \"dur\": {us}.125,\n    \"args\": {{\n      {args}\n    }}\n  }},\n"
        )
    };
    for launch in 1..=launches {
        if launch % LAUNCHES_PER_STEP == 1 {
            let name = format!("ProfilerStep#{}", launch / LAUNCHES_PER_STEP);
            let us = LAUNCHES_PER_STEP * 100 - 2;
            let step = span("user_annotation", &name, THREAD, at(launch, 0), us, r#""Ev Idx": 0"#);
            out.write_all(step.as_bytes())?;
        }
        for depth in 0..3 {
            let (name, id) = (format!("aten::op{}", launch % 60 + depth), launch * 3 + depth);
            let args = format!(
                r#""External id": {id},"Record function id": 0, "Sequence number": {launch}, "Fwd thread id": 0, "Ev Idx": {id}"#
            );
            let it = span("cpu_op", &name, THREAD, at(launch, 20 + depth), 50 - 2 * depth, &args);
            out.write_all(it.as_bytes())?;
        }
    }
    for (launch, depth) in (1..=launches).flat_map(|it| (0..frames).map(move |depth| (it, depth))) {
        let name = format!("torch/nn/modules/module.py({}): forward", launch % 60 + depth);
        let id = launch * frames + depth;
        let args = format!(r#""Python parent id": {}, "Python id": {id}, "Ev Idx": {id}"#, id - 1);
        let it = span("python_function", &name, THREAD, at(launch, depth), 90 - 2 * depth, &args);
        out.write_all(it.as_bytes())?;
    }
    for launch in 1..=launches {
        let ids = format!(r#""External id": {}, "correlation": {launch}"#, launch * 3 + 2);
        let name = format!(
            "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{0}<float>, \
             std::array<char*, 3ul> >(int, at::native::Functor{0}<float>, std::array<char*, 3ul>)",
            launch % 60
        );
        let args = format!(
            r#"{ids}, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0, "blocks per SM": 4.272727, "warps per SM": 17.09091, "grid": [564, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 27"#
        );
        let kernel = span("kernel", &name, STREAM, at(launch, 40), 3 + launch % 60, &args);
        let args = format!(r#"{ids}, "cbid": 211"#);
        let call = span("cuda_runtime", "cudaLaunchKernel", THREAD, at(launch, 30), 5, &args);
        for (event, phase, place, us) in [(kernel, "f", STREAM, 40), (call, "s", THREAD, 30)] {
            let (at, name) = (at(launch, us), r#""cat": "ac2g", "name": "ac2g""#);
            let arrow = format!(r#""ph": "{phase}", "id": {launch}, {place}, {at}"#);
            write!(out, "{event}  {{\n    {arrow},\n    {name}\n  }},\n")?;
        }
    }
    Ok(())
}
