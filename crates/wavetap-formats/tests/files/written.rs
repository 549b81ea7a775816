//! The files that wavetap writes, beside those of rocprofv3.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use wavetap_formats::rocprof::*;
use wavetap_testbed::needs;
use wavetap_trace::schema::*;
use wavetap_trace::{Trace, TraceWriter};

use crate::{Imported, KERNELS_CSV, PYTORCH};

/// By name, without prefix and extension.
fn csv_files(trace: &Trace, options: &Options) -> BTreeMap<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let written = write_csv(trace, |_| folder.path().join("out/p"), options).unwrap();
    let files = written.files.iter().map(|path| {
        let name = path.file_stem().unwrap().to_str().unwrap().strip_prefix("p_").unwrap();
        (name.into(), fs::read_to_string(path).unwrap())
    });
    files.collect()
}

fn json_of(trace: &Trace) -> Value {
    let mut text = Vec::new();
    write_json(trace, &Options::default(), &mut text).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()["rocprofiler-sdk-tool"].take()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].sort_unstable();
    lines
}

#[test]
fn real_csv_files_are_written_again_line_for_line() {
    let Some(data) = needs::shared_data() else { return };
    for (file, name) in [
        ("aorta-stats/4170984_kernel_trace", "kernel_trace"),
        ("gfx950-hipkittens/hit_rate_counter_collection", "counter_collection"),
        ("gfx950-hipkittens/lds_conflict_counter_collection", "counter_collection"),
        ("upstream-docs/hip_trace", "hip_api_trace"),
        ("upstream-docs/hsa_api_trace", "hsa_api_trace"),
        ("upstream-docs/marker_api_trace", "marker_api_trace"),
        ("upstream-docs/memory_copy_trace", "memory_copy_trace"),
        ("upstream-docs/pc_sampling_host_trap_debug", "pc_sampling_host_trap"),
        ("upstream-docs/rccl_trace", "rccl_api_trace"),
        ("upstream-docs/scratch_memory_trace", "scratch_memory_trace"),
        ("upstream-docs/memory_allocation_trace", "memory_allocation_trace"),
    ] {
        let path = data.join(format!("csv/{file}.csv"));
        let files = csv_files(&Imported::from_path(&path).trace, &Options::default());
        assert_eq!(sorted(&files[name]), sorted(&fs::read_to_string(path).unwrap()), "{file}");
    }
    let run = data.join("csv/older-layout");
    let files = csv_files(&Imported::from_path(&run).trace, &Options::default());
    assert_eq!(files["agent_info"], fs::read_to_string(run.join("66960_agent_info.csv")).unwrap());
}

#[test]
fn json_records_equal_the_real_ones() {
    let Some(data) = needs::shared_data() else { return };
    let path = data.join("json/ps_file_results.json");
    let mut real: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let (mut real, mut ours) = (
        real["rocprofiler-sdk-tool"][0].take(),
        json_of(&Imported::from_path(path).trace)[0].take(),
    );
    for member in ["", "/strings/buffer_records/11", "/callback_records", "/buffer_records"] {
        for key in real.pointer(member).unwrap().as_object().unwrap().keys() {
            assert!(ours.pointer(&format!("{member}/{key}")).is_some(), "{member}/{key}");
        }
    }
    // Handles are arbitrary.
    for it in [&mut real, &mut ours] {
        let gpu = it["agents"][2]["id"].clone();
        for record in it["buffer_records"]["kernel_dispatch"].as_array_mut().unwrap() {
            assert_eq!(record["dispatch_info"]["agent_id"].take(), gpu);
        }
    }
    for member in [
        "/buffer_records/kernel_dispatch",
        "/strings/buffer_records/10",
        "/strings/buffer_records/16",
        "/strings/buffer_records/32/kind",
        "/kernel_symbols/12/kernel_name",
        "/kernel_symbols/12/truncated_kernel_name",
        "/metadata/command",
        "/agents/2/grid_max_dim",
        "/agents/2/hive_id",
    ] {
        assert_eq!(ours.pointer(member).unwrap(), real.pointer(member).unwrap(), "{member}");
    }
}

#[test]
fn statistics_have_rocprofv3s_digits() {
    let row = |name: &str, ns: i64| format!("HIP_RUNTIME_API,{name},1,1,0,1001,{}\n", 1001 + ns);
    let calls = [("slow", 5_000_000_000), ("slow", 7_000_000_000), ("mid", 60_000_000), ("a", 660)];
    let header =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    let text = format!("{header}\n{}", calls.map(|(name, ns)| row(name, ns)).concat());
    let trace = Imported::from_bytes(text).unwrap().trace;
    let files = csv_files(&trace, &Options::default());
    let expected = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"
"slow",2,12000000000,6000000000.000000,99.50,5000000000,7000000000,1414213562.373095
"mid",1,60000000,60000000.000000,0.4975,60000000,60000000,0.00000000e+00
"a",1,660,660.000000,5.473e-06,660,660,0.00000000e+00
"#;
    assert_eq!(files["hip_api_stats"], expected);
    let total = files["domain_stats"].lines().nth(1).unwrap();
    assert!(
        total.starts_with(r#""HIP_API",4,12060000660,3015000165.000000,100.00,660,7000000000,"#)
    );
    let summary = &json_of(&trace)[0]["summary"][0];
    assert_eq!(summary["stats"]["operations"][0]["value"]["sum"], json!(12_000_000_000_i64));
    assert_eq!(statistics(&trace, &Options::default()).unwrap()[0].all.calls, 4);
}

#[test]
fn options_choose_domains_names_and_agents() {
    let trace = Imported::from_bytes(PYTORCH).unwrap().trace;
    let domains = [Domain::Kernel, Domain::Cuda, Domain::Rccl].into();
    let chosen = Options { domains, statistics: false, kernel_rename: true, ..Options::default() };
    let files = csv_files(&trace, &chosen);
    assert_eq!(files.keys().collect::<Vec<_>>(), ["agent_info", "cuda_api_trace", "kernel_trace"]);
    assert!(files["kernel_trace"].contains(r#""Agent 1",7,7,70,1,1,"step",8,"#), "{files:?}");

    let (agent_index, kernel_names) = (AgentIndex::TypeRelative, KernelNames::Truncated);
    let options = Options { agent_index, kernel_names, ..Options::default() };
    let files = csv_files(&Imported::from_bytes(KERNELS_CSV).unwrap().trace, &options);
    assert!(files["kernel_trace"].contains(r#""GPU 0",1,3,71,2,12,"add",6,"#), "{files:?}");
}

#[test]
fn instances_are_summed_clocks_applied_and_the_unfinished_counted() {
    let folder = tempfile::tempdir().unwrap();
    let mut w = TraceWriter::create(folder.path().join("t")).unwrap();
    let [host, name, hits, misses] = ["node", "k", "hits", "misses"].map(|it| Some(w.name(it)));
    w.push(&ClockRow { host, offset_ns: 5, ..Default::default() }).unwrap();
    let (start_ns, end_ns, dispatch_id) = (Some(10), Some(20), Some(1));
    let kernel = KernelRow { host, name, start_ns, end_ns, dispatch_id, ..Default::default() };
    w.push(&kernel).unwrap();
    w.push(&KernelRow { end_ns: None, dispatch_id: Some(2), ..kernel }).unwrap();
    w.push(&ApiCallRow { host, name, ..Default::default() }).unwrap();
    for (counter, pass, value) in [
        (hits, 0, Some(1.0)),
        (misses, 0, Some(1.0)),
        (hits, 1, Some(9.0)),
        (hits, 0, Some(2.0)),
        (misses, 0, None),
    ] {
        let pass = Some(pass);
        w.push(&CounterRow { host, dispatch_id, counter, pass, value, ..Default::default() })
            .unwrap();
    }
    w.finish().unwrap();

    let trace = Trace::open(folder.path().join("t")).unwrap();
    let files = csv_files(&trace, &Options::default());
    let rows: Vec<_> = files["counter_collection"].lines().collect();
    assert!(rows[1].ends_with(r#""hits",3.000000,15,25"#), "{rows:?}");
    assert!(rows[2].ends_with(r#""misses",,15,25"#), "{rows:?}");
    assert_eq!(write_json(&trace, &Options::default(), &mut Vec::new()).unwrap().left_out, 2);
}
