//! Times each export on traces shaped like a training loop, beside a bare read of the same tables.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, hint};

use wavetap_formats::{chrome, otf2, perfetto, rocpd};
use wavetap_testbed::stdout_of;
use wavetap_trace::schema::{API_CALLS, ApiCallRow, KERNELS, KernelRow, MARKERS, MarkerRow};
use wavetap_trace::{Trace, TraceWriter};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TARGET_EVENTS_PER_SECOND: f64 = 2e6;

/// Tells a copy of this program to do one job, so that each has a peak memory of its own.
const JOB: &str = "--job";

fn main() -> Result<()> {
    if let [flag, job, trace, argument] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && flag == JOB
    {
        return run(job, Path::new(trace), argument);
    }
    let mut rates = Vec::new();
    for (events, jobs) in [
        (1_000_000, &["read", "perfetto", "otf2", "chrome", "rocpd"][..]),
        (10_000_000, &["read", "perfetto"]),
    ] {
        let folder = tempfile::tempdir()?;
        let (trace, out) = (folder.path().join("loop.wavetap"), folder.path().join("out"));
        let program = env::current_exe()?;
        let job = |job: &str, argument: &dyn AsRef<Path>| {
            let said = stdout_of(
                Command::new(&program).args([JOB, job]).args([&*trace, argument.as_ref()]),
            );
            said.split_whitespace().map(|it| it.parse().expect("a number")).collect::<Vec<f64>>()
        };
        job("write", &events.to_string());
        let mut read_seconds = None;
        for &name in jobs {
            let mut runs = Vec::new();
            for _ in 0..3 {
                fs::create_dir(&out)?;
                runs.push((job(name, &out), bytes_in(&out)? / events));
                fs::remove_dir_all(&out)?;
            }
            runs.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
            let ([cpu, wall, peak], bytes) = (runs[1].0[..].try_into()?, runs[1].1);
            let (rate, ratio) = (events as f64 / cpu, cpu / *read_seconds.get_or_insert(cpu));
            println!(
                "{events:>8} events  {name:<8} {:5.2} million a CPU second ({ratio:4.1} times the \
                 read)  wall {wall:5.2} s  peak {peak:3.0} MB  {bytes:3} bytes an event",
                rate / 1e6
            );
            rates.extend((name == "perfetto").then_some(rate));
        }
    }
    if rates.iter().any(|&rate| rate < TARGET_EVENTS_PER_SECOND) {
        Err("the Perfetto export is below its target of 2 million events a second")?;
    }
    Ok(())
}

fn bytes_in(path: &Path) -> Result<u64> {
    if path.is_file() {
        return Ok(path.metadata()?.len());
    }
    fs::read_dir(path)?.map(|entry| bytes_in(&entry?.path())).sum()
}

/// Prints the seconds of CPU, user and system, those of the wall clock, and the peak in MB.
fn run(job: &str, trace: &Path, argument: &str) -> Result<()> {
    if job == "write" {
        return write_trace(trace, argument.parse()?);
    }
    let (start, trace, folder) = (Instant::now(), Trace::open(trace)?, Path::new(argument));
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
    let number = |file: &str, label: &str| -> Result<f64> {
        let text = fs::read_to_string(file)?;
        let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(word.ok_or("a figure is missing in /proc")?.parse()?)
    };
    let (cpu_ns, peak_kib) =
        (number("/proc/self/schedstat", "")?, number("/proc/self/status", "VmHWM:")?);
    println!("{} {} {}", cpu_ns / 1e9, start.elapsed().as_secs_f64(), peak_kib * 1024.0 / 1e6);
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
