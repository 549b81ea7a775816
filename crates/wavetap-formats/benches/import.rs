//! Imports a PyTorch trace of 1 GB, beside a pass of `serde_json` that keeps nothing.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Instant;

use serde::de::IgnoredAny;
use wavetap_formats::import::import;
use wavetap_trace::Trace;
use wavetap_trace::schema::KERNELS;

const BYTES: u64 = 1_000_000_000;
const LAUNCHES_PER_STEP: u64 = 500;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for (shape, frames) in [("operators", 0), ("with_stack", 12)] {
        let folder = tempfile::tempdir()?;
        let (file, trace) = (folder.path().join("trace.json"), folder.path().join("trace"));
        let launches = write_trace(&file, frames)?;
        let megabytes = fs::metadata(&file)?.len() as f64 / 1e6;

        let (wall_s, cpu_s) = time(|| _ = import(std::slice::from_ref(&file), &trace).unwrap());
        let peak_mb = usage().ru_maxrss * 1024 / 1_000_000;
        assert_eq!(Trace::open(&trace)?.rows(KERNELS), launches);
        let input = BufReader::with_capacity(1 << 16, File::open(&file)?);
        let (_, peer_s) = time(|| _ = serde_json::from_reader::<_, IgnoredAny>(input).unwrap());
        println!(
            "{shape:<10}  {:.0} MB/s ({:.0} MB/s of CPU time) in {peak_mb} MB, \
             {:.2} times the CPU time of serde_json",
            megabytes / wall_s,
            megabytes / cpu_s,
            cpu_s / peer_s
        );
    }
    Ok(())
}

fn usage() -> libc::rusage {
    let mut usage = MaybeUninit::zeroed();
    // SAFETY: the pointer is to a live local, and zeros are a valid `rusage`.
    unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    }
}

/// Seconds on the wall and on the CPU.
fn time(work: impl FnOnce()) -> (f64, f64) {
    let seconds = |it: libc::timeval| it.tv_sec as f64 + it.tv_usec as f64 / 1e6;
    let cpu_s = |usage: libc::rusage| seconds(usage.ru_utime) + seconds(usage.ru_stime);
    let (start, before) = (Instant::now(), usage());
    work();
    (start.elapsed().as_secs_f64(), cpu_s(usage()) - cpu_s(before))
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
