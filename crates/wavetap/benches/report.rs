//! Times `report` on traces shaped like a training loop, beside DuckDB, and sees how it and `export`
//! grow from 10 to 100 million records.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wavetap_testbed::bench::{Cost, Targets};
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::{ApiCallRow, KernelRow, MarkerRow};

const RECORDS: [u64; 2] = [10_000_000, 100_000_000];
const KERNEL_NAMES: i64 = 60;
const LAUNCHES_PER_STEP: i64 = 500;

/// Tells a copy of this program to write a trace. A child's peak memory starts at its parent's,
/// so the parent must stay small.
const WRITE: &str = "--write";

/// Prints the kernels' total, the device's busy time, and the seconds that the statistics by name
/// and that time took, without Python's start-up. `report` gives both, and much else.
const DUCKDB: &str = "
import sys, time, duckdb
duckdb.execute('set enable_progress_bar = false')
start = time.perf_counter()
for table in ('markers', 'api_calls', 'kernels'):
    parts = [f'{sys.argv[1]}/{table}/*.parquet']
    rows = duckdb.execute('''
        select sum(ns), count(ns), min(ns), max(ns), stddev_samp(ns), quantile_disc(ns, [0.5, 0.99])
        from (select name, end_ns - start_ns as ns from read_parquet(?)) group by name
    ''', parts).fetchall()
by_name = time.perf_counter()
[(busy_ns,)] = duckdb.execute('''
    select sum(greatest(0, end_ns - greatest(start_ns, before_ns)))
    from (select start_ns, end_ns, max(end_ns) over earlier as before_ns from read_parquet(?)
        window earlier as (order by start_ns rows between unbounded preceding and 1 preceding))
''', parts).fetchall()
print(sum(row[0] for row in rows), busy_ns, by_name - start, time.perf_counter() - start)
";

fn main() -> Result<Targets> {
    let mut targets = Targets::default();
    if let [flag, path, records] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && flag == WRITE
    {
        return write_trace(Path::new(path), records.parse()?).map(|()| targets);
    }
    let folder = tempfile::tempdir()?;
    let [small, large] = RECORDS.map(|records| folder.path().join(records.to_string()));
    for (trace, records) in [&small, &large].into_iter().zip(RECORDS) {
        stdout_of(Command::new(env::current_exe()?).arg(WRITE).arg(trace).arg(records.to_string()));
    }
    let out = folder.path().join("out");
    let round = |_| Ok([race(&small, RECORDS[0], &out)?, race(&large, RECORDS[1], &out)?]);
    let rounds = (0..5).map(round).collect::<Result<Vec<_>>>()?;
    let at = |size: usize| rounds.iter().map(move |round| &round[size]);
    let against =
        |size, query: usize| at(size).map(move |(ours, theirs)| ours.seconds / theirs[query]);
    targets.show("10 million, seconds", at(0).map(|(ours, _)| ours.seconds));
    targets.show("10 million, MB", at(0).map(|(ours, _)| ours.peak_mb));
    targets.at_most("100 million, seconds", at(1).map(|(ours, _)| ours.seconds), 10.0);
    targets.at_most("100 million, MB", at(1).map(|(ours, _)| ours.peak_mb), 512.0);
    targets.show("100 million, against DuckDB's statistics by name", against(1, 0));
    targets.at_most("100 million, against those and the busy time", against(1, 1), 1.0);
    growth(&mut targets, "report", Vec::from_iter(rounds.iter().map(|it| [&it[0].0, &it[1].0])));

    let export = |trace| wavetap(&["export", "--format=perfetto"], trace, Path::new("/dev/null"));
    let exports = [&small, &large].map(|trace| export(trace));
    growth(&mut targets, "export", vec![exports.each_ref()]);
    time_the_page(&mut targets, &small, &folder.path().join("report.html"))?;
    Ok(targets)
}

fn wavetap(arguments: &[&str], trace: &Path, out: &Path) -> Cost {
    let mut wavetap = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    Cost::of(wavetap.args(arguments).arg(trace).arg("-o").arg(out).stderr(Stdio::null()))
}

/// The cost of a report, and DuckDB's seconds. The two must agree.
fn race(trace: &Path, records: u64, out: &Path) -> Result<(Cost, [f64; 2])> {
    let python = env::var_os("WAVETAP_TEST_PYTHON").context(
        "WAVETAP_TEST_PYTHON must name a Python with duckdb; `cargo xtask bench` sets it",
    )?;
    let ours = wavetap(&["report", "--format=json"], trace, out);
    let theirs = Cost::of(Command::new(python).args(["-c", DUCKDB]).arg(trace));
    let answer: Value = serde_json::from_slice(&fs::read(out)?)?;
    let kernels = answer["kernels"].as_array().context("the report has no kernels")?;
    let total_ns: u64 = kernels.iter().filter_map(|group| group["total_ns"].as_u64()).sum();
    ensure!(total_ns as f64 == theirs.number(0), "the kernels' totals differ");
    ensure!(answer["devices"][0]["busy_ns"] == theirs.number(1) as u64, "the busy times differ");
    let markers = records / 2 / LAUNCHES_PER_STEP as u64;
    ensure!(answer["records"] == records + markers, "the report lacks records");
    Ok((ours, [theirs.number(2), theirs.number(3)]))
}

fn growth(targets: &mut Targets, command: &str, rounds: Vec<[&Cost; 2]>) {
    let times = rounds.iter().map(|[small, large]| large.seconds / small.seconds);
    targets.at_most(&format!("{command}, 100 against 10 million, time"), times, 11.0);
    let peaks = rounds.iter().map(|[small, large]| large.peak_mb / small.peak_mb);
    targets.at_most(&format!("{command}, 100 against 10 million, memory"), peaks, 1.5);
}

fn time_the_page(targets: &mut Targets, trace: &Path, page: &Path) -> Result<()> {
    let made = wavetap(&["report", "--format=html"], trace, page);
    targets.show("the page of 10 million, seconds to make", [made.seconds]);
    targets.at_most("its MB", [fs::metadata(page)?.len() as f64 / 1e6], 5.0);
    let browser = needs::browser().context("the page needs Chromium")?;
    let visits = [(); 3].map(|()| browser.visit(page, &[]));
    for seen in &visits {
        ensure!(seen["errors"] == Value::Array(Vec::new()), "the page failed: {}", seen["errors"]);
    }
    let seconds = visits.map(|seen| seen["seconds"].as_f64().unwrap_or(f64::INFINITY));
    targets.at_most("seconds to draw", seconds, 2.0);
    Ok(())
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
