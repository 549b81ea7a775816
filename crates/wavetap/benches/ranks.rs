//! Times `report` and `merge` on a generated job of 1,024 ranks, and checks the answers.
//!
//! Each rank has its own recorder's parts, as under `srun`. It runs 100 steps of 400 kernels with
//! their calls, and of 20 all-reduces: half within its host of eight ranks, and half among all.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wavetap_testbed::bench::{Cost, Targets, bytes_in};
use wavetap_testbed::stdout_of;
use wavetap_trace::schema::{self, ApiCallRow, CollectiveRow, KernelRow, MarkerRow, ProcessRow};
use wavetap_trace::{Batch, Names, PartId, Row, layout};

const RANKS: i64 = 1024;
const STEPS: i64 = 100;
const LAYERS: i64 = 20;
const KERNELS_PER_LAYER: i64 = 19;
const LAYER_NS: i64 = 1_000_000;
const STRAGGLER: i64 = 777;

/// Tells a copy of this program to write the trace. A child's peak memory starts at its parent's,
/// so the parent must stay small.
const WRITE: &str = "--write";

fn main() -> Result<Targets> {
    let mut targets = Targets::default();
    if let [flag, path] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && flag == WRITE
    {
        layout::create(path.as_ref())?;
        return (0..RANKS).try_for_each(|rank| write_rank(path.as_ref(), rank)).map(|()| targets);
    }
    let folder = tempfile::tempdir()?;
    let [trace, out, cut] = ["job", "report.json", "cut"].map(|name| folder.path().join(name));
    stdout_of(Command::new(env::current_exe()?).arg(WRITE).arg(&trace));

    let costs = [(); 3].map(|()| wavetap(&["report", "--format=json"], &trace, &out));
    let report: Value = serde_json::from_slice(&fs::read(&out)?)?;
    let stragglers = report["stragglers"].as_array().context("the report has no stragglers")?;
    ensure!(matches!(&stragglers[..], [only] if only["rank"] == STRAGGLER), "{stragglers:?}");
    let clocks = report["clocks"].as_array().context("the report has no clocks")?;
    ensure!(clocks.len() as i64 == RANKS / 8, "a host has no clock");
    for (clock, host) in clocks.iter().zip(0..) {
        let error_ns = clock["offset_ns"].as_i64().map(|it| (it + skew_ns(host)).abs());
        ensure!(error_ns <= clock["uncertainty_ns"].as_i64(), "{clock}");
    }
    println!("{RANKS} ranks, {} records, {} MB", report["records"], bytes_in(&trace) / 1_000_000);
    targets.at_most("report, seconds", costs.iter().map(|cost| cost.seconds), 30.0);
    targets.show("report, seconds of CPU", costs.iter().map(|cost| cost.cpu_seconds));
    targets.at_most("report, MB", costs.iter().map(|cost| cost.peak_mb), 1000.0);
    let merge = wavetap(&["merge", "--ranks=777"], &trace, &cut);
    targets.show("cutting out one rank, seconds", [merge.seconds]);
    Ok(targets)
}

fn wavetap(arguments: &[&str], trace: &Path, out: &Path) -> Cost {
    let mut wavetap = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    Cost::of(wavetap.args(arguments).arg(trace).arg("-o").arg(out).stderr(Stdio::null()))
}

fn skew_ns(host: i64) -> i64 {
    host * 7919 % 101 * 100_000
}

struct Parts(Vec<Batch>);

impl Parts {
    fn push<R: Row>(&mut self, row: R) {
        self.0[R::TABLE.index].push(&row);
    }
}

fn write_rank(root: &Path, rank: i64) -> Result<()> {
    let mut parts = Parts(schema::TABLES.iter().map(|table| Batch::new(table)).collect());
    let (mut names, mut random) = (Names::default(), fastrand::Rng::with_seed(rank as u64));
    let node = format!("node{:03}", rank / 8);
    let [host, launch, step, kind, operation, world, nccl] = [
        &node,
        "cudaLaunchKernel",
        "step",
        "push_pop",
        "all_reduce",
        "world",
        "ncclDevKernel_AllReduce",
    ]
    .map(|text| Some(names.intern(text)));
    let kernel_names: Vec<_> = (0..60)
        .map(|it| Some(names.intern(&format!("void ops::map<4, ops::Op{it}<float> >(int)"))))
        .collect();
    let (pid, process, tid, device) = (100 + rank, rank << 32, Some(100 + rank), Some(rank % 8));
    let call = ApiCallRow { host, pid, process, tid, name: launch, ..Default::default() };
    let kernel = KernelRow { host, pid, process, tid, device, marker: step, ..Default::default() };
    let asked = CollectiveRow { host, pid, process, tid, operation, ..Default::default() };
    let range = MarkerRow { host, pid, process, tid, kind, name: step, ..Default::default() };

    let (first_ns, mut id) = (1_790_000_000_000_000_000 + skew_ns(rank / 8), 0);
    for layer in 0..STEPS * LAYERS {
        let mut now_ns = first_ns + layer * LAYER_NS;
        if layer % LAYERS == 0 {
            parts.push(MarkerRow {
                start_ns: now_ns,
                end_ns: Some(now_ns + LAYERS * LAYER_NS),
                ..range
            });
        }
        for index in 0..=KERNELS_PER_LAYER {
            let mut name = kernel_names[((layer * KERNELS_PER_LAYER + index) % 60) as usize];
            let mut end_ns =
                now_ns + if rank == STRAGGLER { 40_000 } else { 30_000 } + random.i64(0..2000);
            if index == KERNELS_PER_LAYER {
                (name, end_ns) = (nccl, first_ns + (layer + 1) * LAYER_NS - random.i64(2000..4000));
                let (communicator, ranks) =
                    if layer % 2 == 0 { (host, Some(8)) } else { (world, Some(RANKS)) };
                let (sequence, bytes, time_ns) =
                    (Some(layer / 2 + 1), Some(1 << 24), Some(now_ns - 9000));
                id += 1;
                let asked =
                    CollectiveRow { communicator, ranks, sequence, bytes, time_ns, ..asked };
                parts.push(CollectiveRow { correlation_id: Some(id), ..asked });
            }
            id += 1;
            let (start_ns, correlation_id) = (now_ns - 8000 + random.i64(0..1000), Some(id));
            parts.push(ApiCallRow {
                start_ns,
                end_ns: Some(start_ns + random.i64(3000..5000)),
                correlation_id,
                ..call
            });
            parts.push(KernelRow {
                name,
                start_ns: Some(now_ns),
                end_ns: Some(end_ns),
                correlation_id,
                ..kernel
            });
            now_ns = end_ns + 1000;
        }
    }
    let (start_ns, end_ns) = (Some(first_ns), Some(first_ns + STEPS * LAYERS * LAYER_NS));
    let row = ProcessRow { host, pid, process, start_ns, end_ns, ..Default::default() };
    parts.push(ProcessRow { rank: Some(rank), world_size: Some(RANKS), ..row });
    let id = PartId { recorder: rank as u32, epoch: 1 };
    Ok(parts.0.iter().try_for_each(|batch| layout::write_part(root, root, id, batch, &names))?)
}
