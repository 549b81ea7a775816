//! Times `report` on traces shaped like a training loop, beside DuckDB.

use std::mem::MaybeUninit;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::{ApiCallRow, KernelRow, MarkerRow};

const KERNEL_NAMES: i64 = 60;
const LAUNCHES_PER_STEP: i64 = 500;

/// Tells a copy of this program to write a trace. A child's peak memory starts at its parent's,
/// so the parent must stay small.
const WRITE: &str = "--write";

/// Prints the seconds that the statistics took, without Python's start-up, and the kernels' total.
const DUCKDB: &str = "
import sys, time, duckdb
duckdb.execute('set enable_progress_bar = false')
start = time.perf_counter()
for table in ('markers', 'api_calls', 'kernels'):
    rows = duckdb.execute('''
        select sum(ns), count(ns), min(ns), max(ns), stddev_samp(ns), quantile_disc(ns, [0.5, 0.99])
        from (select name, end_ns - start_ns as ns from read_parquet(?)) group by name
    ''', [f'{sys.argv[1]}/{table}/*.parquet']).fetchall()
print(time.perf_counter() - start, sum(row[0] for row in rows))
";

fn main() -> Result<()> {
    if let [flag, path, records] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && flag == WRITE
    {
        return write_trace(Path::new(path), records.parse()?);
    }
    let python = env::var_os("WAVETAP_TEST_PYTHON").context(
        "WAVETAP_TEST_PYTHON must name a Python with duckdb; `cargo xtask bench` sets it",
    )?;
    let mut is_page_light = false;
    for records in ["400000", "2000000", "10000000"] {
        let folder = tempfile::tempdir()?;
        let (trace, out) = (folder.path().join("loop.wavetap"), folder.path().join("out"));
        stdout_of(Command::new(env::current_exe()?).arg(WRITE).arg(&trace).arg(records));

        let report = measure(["report", "--format=json"], &trace, &out)?;
        let answer: Value = serde_json::from_slice(&fs::read(&out)?)?;
        let kernels = answer["kernels"].as_array().context("the report has no kernels")?;
        let total_ns: u64 = kernels.iter().filter_map(|group| group["total_ns"].as_u64()).sum();
        let reference = stdout_of(Command::new(&python).args(["-c", DUCKDB]).arg(&trace));
        let (seconds, expected) =
            reference.trim().split_once(' ').context("DuckDB said nothing")?;
        ensure!(total_ns.to_string() == expected, "the kernels' totals differ");

        let seconds = seconds.parse::<f64>()?;
        println!("{records:>8} records  report {report}  DuckDB {seconds:.2} s");
        is_page_light = time_the_page(&trace, &folder.path().join("report.html"))?;
    }
    ensure!(is_page_light, "the largest page's targets are 5 MB and 2 s");
    Ok(())
}

/// Gives whether it meets its targets.
fn time_the_page(trace: &Path, page: &Path) -> Result<bool> {
    let made = measure(["report", "--format=html"], trace, page)?;
    let seen = needs::browser().context("the page needs Chromium")?.visit(page, &[]);
    let megabytes = fs::metadata(page)?.len() as f64 / 1e6;
    let seconds = seen["seconds"].as_f64().unwrap_or(f64::INFINITY);
    println!("{:18}html {made}, a page of {megabytes:.2} MB that draws in {seconds:.2} s", "");
    ensure!(seen["errors"] == Value::Array(Vec::new()), "the page failed: {}", seen["errors"]);
    Ok(megabytes < 5.0 && seconds <= 2.0)
}

/// The wall time and the peak memory of the middle one of three runs.
fn measure(arguments: [&str; 2], trace: &Path, out: &Path) -> Result<String> {
    let mut runs = Vec::new();
    for _ in 0..3 {
        let mut wavetap = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        let start = Instant::now();
        let pid = wavetap.args(arguments).arg(trace).arg("-o").arg(out).spawn()?.id() as i32;
        let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::zeroed());
        // SAFETY: both pointers are to live locals, and zeros are a valid `rusage`.
        let (reaped, usage) =
            unsafe { (libc::wait4(pid, &mut status, 0, usage.as_mut_ptr()), usage.assume_init()) };
        ensure!(reaped == pid && status == 0, "{wavetap:?} failed");
        runs.push((start.elapsed(), usage.ru_maxrss * 1024 / 1_000_000));
    }
    runs.sort();
    Ok(format!("{:.2} s in {} MB", runs[1].0.as_secs_f64(), runs[1].1))
}

fn write_trace(path: &Path, records: i64) -> Result<()> {
    let mut writer = TraceWriter::create(path)?;
    let [host, name, step, kind] =
        ["node", "cudaLaunchKernel", "step", "push_pop"].map(|text| Some(writer.name(text)));
    let kernel_names: Vec<_> = (0..KERNEL_NAMES)
        .map(|index| writer.name(&format!("void ops::map<4, ops::Operation{index}<float> >(int)")))
        .collect();
    let (pid, tid, device, stream) = (100, Some(100), Some(0), Some(7));
    let call = ApiCallRow { host, pid, tid, name, ..Default::default() };
    let kernel = KernelRow { host, pid, tid, device, stream, marker: step, ..Default::default() };
    let range = MarkerRow { host, pid, tid, kind, name: step, ..Default::default() };

    let mut now_ns = 1_790_000_000_000_000_000;
    let mut step_start_ns = now_ns;
    for launch in 1..=records / 2 {
        let (which, jitter_ns) = (launch % KERNEL_NAMES, launch * launch % 1009);
        let (start_ns, end_ns, correlation_id) = (now_ns, now_ns + 4000 + jitter_ns, Some(launch));
        writer.push(&ApiCallRow { start_ns, end_ns: Some(end_ns), correlation_id, ..call })?;
        now_ns = end_ns + 2000 + which * 300 + jitter_ns;
        writer.push(&KernelRow {
            name: Some(kernel_names[which as usize]),
            start_ns: Some(end_ns),
            end_ns: Some(now_ns),
            correlation_id,
            grid_x: Some(which + 1),
            block_x: Some(128),
            ..kernel
        })?;
        if launch % LAUNCHES_PER_STEP == 0 {
            writer.push(&MarkerRow { start_ns: step_start_ns, end_ns: Some(now_ns), ..range })?;
            step_start_ns = now_ns;
        }
    }
    Ok(writer.finish()?)
}
