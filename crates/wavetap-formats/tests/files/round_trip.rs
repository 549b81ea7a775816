//! Import, export, import loses nothing that both formats hold.

use std::fs::File;
use std::path::Path;

use proptest::prelude::*;
use wavetap_formats::rocprof::{Options, Process, write_csv, write_json};
use wavetap_testbed::needs;
use wavetap_trace::schema::*;

use crate::{Imported, MARKERS_CSV, seeded};

/// The columns that both formats hold, and those that only the JSON does.
const HELD: [(&Table, &str, &str); 7] = [
    (
        KERNELS,
        "dispatch_id name start_ns end_ns correlation_id tid stream queue grid_x grid_y grid_z \
         block_x block_y block_z threads_x registers scalar_registers accumulation_registers \
         shared_bytes scratch_bytes serialised kernel_id",
        "pid host external_id symbol",
    ),
    (API_CALLS, "pid tid runtime name start_ns end_ns correlation_id", "external_id ancestor_id"),
    (MARKERS, "pid name kind start_ns end_ns correlation_id", "tid external_id"),
    (
        COPIES,
        "direction start_ns end_ns stream correlation_id",
        "tid bytes source_address destination_address",
    ),
    (ALLOCATIONS, "operation address bytes time_ns end_ns flags queue", "tid correlation_id"),
    (COUNTERS, "dispatch_id counter position value", "pid"),
    (PC_SAMPLES, "time_ns dispatch_id exec_mask instruction source issued stall_reason waves", ""),
];

fn options() -> Options {
    Options { counter_instances: true, ..Options::default() }
}

fn through_csv(first: &Imported) -> Imported {
    let folder = tempfile::tempdir().unwrap();
    let prefix = |it: &Process| folder.path().join(it.process.to_string()).join(it.pid.to_string());
    write_csv(&first.trace, prefix, &options()).unwrap();
    Imported::from_path(&folder)
}

fn through_json(first: &Imported) -> Imported {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write_json(&first.trace, &options(), &mut file).unwrap();
    serde_json::from_reader::<_, serde::de::IgnoredAny>(std::io::BufReader::new(
        File::open(&file).unwrap(),
    ))
    .unwrap();
    Imported::from_path(&file)
}

/// Requires the same rows, in each column that `first` has filled throughout.
fn assert_kept(first: &Imported, second: &Imported, is_json: bool, path: &Path) {
    for (table, columns, of_json) in HELD {
        let columns = columns.split(' ').chain(of_json.split_whitespace().filter(|_| is_json));
        let mut columns: Vec<_> = columns.collect();
        // AMD's agents keep their numbers. PyTorch's devices make way for a processor.
        if [KERNELS.name, COPIES.name, COUNTERS.name].contains(&table.name)
            && !first.rows(DEVICES, "node").contains(&"-".into())
        {
            columns.push("device");
        }
        let cells = |it: &Imported| -> Vec<Vec<String>> {
            let rows = it.rows(table, &columns.join(" "));
            rows.iter().map(|row| row.split('|').map(Into::into).collect()).collect()
        };
        let (mut before, mut after) = (cells(first), cells(second));
        let is_filled: Vec<_> =
            (0..columns.len()).map(|it| before.iter().all(|row| row[it] != "-")).collect();
        for row in before.iter_mut().chain(&mut after) {
            for (place, cell) in row.iter_mut().enumerate() {
                if !is_filled[place] {
                    cell.clear();
                } else if columns[place] == "value" && !is_json {
                    let value: f64 = cell.parse().unwrap();
                    *cell =
                        if value >= 1.0 { format!("{value:.6}") } else { format!("{value:.8e}") };
                }
            }
        }
        before.sort();
        after.sort();
        assert_eq!(before.len(), after.len(), "{path:?} {}", table.name);
        for (before, after) in before.iter().zip(&after) {
            assert_eq!(before, after, "{path:?} {} {columns:?}", table.name);
        }
    }
}

/// Each kind of file and run.
const RUNS: [&str; 15] = [
    "counters/vcopy/MI200/results_pmc_perf_SQ_IFETCH_LEVEL_ACCUM.csv",
    "counters/vcopy/RDNA35_HALO",
    "csv/gfx1151-llama",
    "csv/gfx950-hipkittens",
    "csv/older-layout",
    "csv/upstream-docs/hip_trace.csv",
    "csv/upstream-docs/marker_api_trace.csv",
    "csv/upstream-docs/memory_allocation_trace.csv",
    "csv/upstream-docs/memory_copy_trace.csv",
    "csv/upstream-docs/pc_sampling_host_trap_debug.csv",
    "csv/upstream-docs/scratch_memory_trace.csv",
    "json/ps_file_results.json",
    "kineto/h100-bert-small.json.gz",
    "kineto/vllm-decode-graph.json.gz",
    "rocpd/rocprof-sys-gfx950.db",
];

#[test]
fn real_runs_come_back_from_csv_and_json() {
    let Some(data) = needs::shared_data() else { return };
    for path in RUNS.map(|run| data.join(run)) {
        let first = Imported::from_path(&path);
        for (second, is_json) in [(through_csv(&first), false), (through_json(&first), true)] {
            assert_kept(&first, &second, is_json, &path);
            assert_eq!(second.trace.rows(LOSSES), 0, "{path:?}");
            let memory = if is_json { "memory_bytes" } else { "" };
            let columns = &format!("name compute_units warp_size clock_khz pci_address {memory}");
            let after = second.rows(DEVICES, columns);
            let mut before = first.rows(DEVICES, columns).into_iter();
            assert_eq!(before.find(|device| !after.contains(device)), None, "{path:?} {after:?}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    /// Many at once, as an import is slow.
    #[test]
    fn any_message_comes_back(messages in prop::collection::vec("[\",;\t\n ='a1é\\\\]{1,9}", 40)) {
        let event = |(name, ts): (&String, u32)| {
            serde_json::json!({"ph": "X", "cat": "user_annotation", "name": name, "ts": ts, "dur": 1})
        };
        let events: serde_json::Value = messages.iter().zip(1..).map(event).collect();
        let first = Imported::from_bytes(events.to_string()).unwrap();
        for second in [through_csv(&first), through_json(&first)] {
            prop_assert_eq!(second.rows(MARKERS, "name"), first.rows(MARKERS, "name"));
        }
    }
}

#[test]
fn each_kind_of_marker_comes_back() {
    let first = Imported::from_bytes(MARKERS_CSV).unwrap();
    assert_eq!(through_csv(&first).everything(), first.everything());
    assert_eq!(through_json(&first).everything(), first.everything());
}

#[test]
fn an_incomplete_trace_is_incomplete_again() {
    let first = Imported::from_bytes(MARKERS_CSV.replace("4800003", "4000003")).unwrap();
    assert_eq!((first.trace.rows(LOSSES), through_json(&first).trace.rows(LOSSES)), (1, 1));
}
