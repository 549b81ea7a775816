//! A recorded `wavetap.range`, beside `nvtx.annotate` and `record_function` in the same process.
//! It fails if a target is missed.
//!
//! wavetap records the NVTX ranges too. Nothing listens to `record_function`, which is its best case.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use wavetap_testbed::{needs, repository, stdout_of};

type Quartiles = [f64; 3];

/// Prints the costs under `command`, and gives how many ranges we made and the worst ratio.
fn time(mut command: Command, peer: &str) -> (u64, f64) {
    command.arg(repository().join("testbed/workloads/markers/range_cost.py")).arg(peer);
    let printed = stdout_of(command.env("PYTHONPATH", repository().join("python")));
    let (ranges, ways): (u64, BTreeMap<String, [Quartiles; 3]>) =
        serde_json::from_str(&printed).unwrap();
    for (way, [[_, theirs, _], [_, ours, _], [low, ratio, high]]) in &ways {
        println!(
            "  {way:<13}{ours:5.0} ns, {peer} {theirs:.0} ns: {ratio:.2} ({low:.2} to {high:.2})"
        );
    }
    (ranges, ways.values().map(|[.., ratio]| ratio[1]).fold(0.0, f64::max))
}

fn is_within(limit: f64, python: &Path, peer: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("run.wavetap");
    let wavetap = || Command::new(env!("CARGO_BIN_EXE_wavetap"));
    let mut record = wavetap();
    record.args(["record", "--strict", "-o"]).arg(&trace).arg("--").arg(python);
    println!("recorded (at most {limit})");
    let (ranges, ratio) = time(record, peer);

    let count = "select count(end_ns) n from markers where runtime = 'python'";
    let found = stdout_of(wavetap().arg("query").arg(&trace).args([count, "--format=csv"]));
    assert_eq!(found, format!("n\n{ranges}\n"), "ranges were lost");
    ratio <= limit
}

fn main() -> ExitCode {
    let (Some(python), Some(torch)) = (needs::python(), needs::torch()) else {
        return ExitCode::FAILURE;
    };
    println!("when nothing records");
    time(Command::new(python.path()), "nvtx.annotate");
    let beside_nvtx = is_within(1.0, &python.path(), "nvtx.annotate");
    let beside_torch = is_within(0.2, &torch.path(), "torch.profiler.record_function");
    if beside_nvtx && beside_torch { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
