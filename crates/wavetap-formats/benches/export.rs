//! Times each export on traces shaped like a training loop, beside a bare read of the same tables.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;
use std::{env, hint};

use wavetap_formats::{chrome, otf2, perfetto, rocpd};
use wavetap_testbed::bench::{Cost, Targets, bytes_in};
use wavetap_trace::schema::{API_CALLS, ApiCallRow, KERNELS, KernelRow, MARKERS, MarkerRow};
use wavetap_trace::{Trace, TraceWriter};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Tells a copy of this program to do one job, so that each has a peak memory of its own.
const JOB: &str = "--job";

fn main() -> Result<Targets> {
    let mut targets = Targets::default();
    if let [flag, job, trace, argument] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && flag == JOB
    {
        return run(job, Path::new(trace), argument).map(|()| targets);
    }
    for (millions, formats) in [(10, &["perfetto"][..]), (1, &["otf2", "chrome", "rocpd"])] {
        let (folder, program) = (tempfile::tempdir()?, env::current_exe()?);
        let (trace, out) = (folder.path().join("loop.wavetap"), folder.path().join("out"));
        let job = |job: &str, argument: &Path| {
            Cost::of(Command::new(&program).args([JOB, job]).args([&*trace, argument]))
        };
        job("write", (millions * 1_000_000).to_string().as_ref());
        for &format in formats {
            let (mut rounds, mut bytes) = (Vec::new(), 0);
            for _ in 0..5 {
                fs::create_dir(&out)?;
                rounds.push((job(format, &out), job("read", &out).seconds));
                bytes = bytes_in(&out) / (millions * 1_000_000);
                fs::remove_dir_all(&out)?;
            }
            println!("{format}: {millions} million events of {bytes} bytes");
            let rates = rounds.iter().map(|(cost, _)| millions as f64 / cost.seconds);
            match format {
                "perfetto" => targets.at_least("  million a second", rates, 2.0),
                _ => targets.show("  million a second", rates),
            }
            let ratios = rounds.iter().map(|(cost, read_seconds)| cost.seconds / read_seconds);
            targets.show("  against the read", ratios);
            targets.show("  peak MB", rounds.iter().map(|(cost, _)| cost.peak_mb));
        }
    }
    Ok(targets)
}

fn run(job: &str, trace: &Path, argument: &str) -> Result<()> {
    if job == "write" {
        return write_trace(trace, argument.parse()?);
    }
    let (trace, folder) = (Trace::open(trace)?, Path::new(argument));
    let file = || File::create(folder.join("file")).map(|it| BufWriter::with_capacity(1 << 16, it));
    match job {
        "perfetto" => perfetto::export(&trace, file()?)?,
        "chrome" => chrome::export(&trace, file()?)?,
        "otf2" => otf2::export(&trace, folder, "traces")?,
        "rocpd" => rocpd::export(&trace, &folder.join("file"))?,
        _ => {
            for table in [KERNELS, API_CALLS, MARKERS] {
                let columns: Vec<_> = table.columns.iter().map(|column| column.name).collect();
                trace.scan(table, &columns).try_for_each(|it| hint::black_box(it).map(drop))?;
            }
        }
    }
    Ok(())
}

/// Launches of 60 kernels on two streams, with all that a recording of CUDA gives them.
fn write_trace(path: &Path, events: i64) -> Result<()> {
    let mut writer = TraceWriter::create(path)?;
    let [host, runtime, name, step, kind] =
        ["node", "cuda", "cudaLaunchKernel", "step", "push_pop"].map(|it| Some(writer.name(it)));
    let names: Vec<_> = (0..60)
        .map(|index| writer.name(&format!("void ops::map<4, ops::Operation{index}<float> >(int)")))
        .collect();
    let (pid, tid, one, zero) = (100, Some(100), Some(1), Some(0));
    let call = ApiCallRow { host, pid, tid, runtime, name, result: zero, ..Default::default() };
    let range = MarkerRow { host, pid, tid, kind, name: step, depth: zero, ..Default::default() };

    let mut now_ns = 1_790_000_000_000_000_000;
    let mut step_start_ns = now_ns;
    for launch in 1..=events / 2 {
        let (which, jitter_ns) = (launch % 60, launch * launch % 1009);
        let (start_ns, end_ns, correlation_id) = (now_ns, now_ns + 4000 + jitter_ns, Some(launch));
        writer.push(&ApiCallRow { start_ns, end_ns: Some(end_ns), correlation_id, ..call })?;
        now_ns = end_ns + 2000 + which * 300 + jitter_ns;
        writer.push(&KernelRow {
            host,
            pid,
            tid,
            runtime,
            device: zero,
            stream: Some(7 + launch % 5 / 4),
            dispatch_id: correlation_id,
            name: Some(names[which as usize]),
            start_ns: Some(end_ns),
            end_ns: Some(now_ns),
            correlation_id,
            marker: step,
            marker_path: step,
            grid_x: Some(which * 16 + 1),
            grid_y: one,
            grid_z: one,
            block_x: Some(128),
            block_y: one,
            block_z: one,
            registers: Some(32 + which),
            shared_bytes: Some(which % 4 * 4096),
            scratch_bytes: zero,
            serialised: zero,
            ..Default::default()
        })?;
        if launch % 500 == 0 {
            writer.push(&MarkerRow { start_ns: step_start_ns, end_ns: Some(now_ns), ..range })?;
            step_start_ns = now_ns;
        }
    }
    Ok(writer.finish()?)
}
