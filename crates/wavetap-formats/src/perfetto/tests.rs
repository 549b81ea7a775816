//! Perfetto's own trace processor reads what is exported.

use std::path::PathBuf;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;
use tempfile::TempDir;
use wavetap_testbed::needs;
use wavetap_trace::schema::*;
use wavetap_trace::{Trace, TraceWriter};

use super::{SORT_BUDGET_BYTES, export, export_within};

/// Unix nanoseconds need more bits than a double has.
const T0: i64 = 1_790_000_000_000_000_001;

/// Every slice with its process, its thread if it has one, and its track.
const SLICES: &str = "slice s join track on track.id = s.track_id \
    left join thread_track tt on tt.id = s.track_id left join thread using (utid) \
    left join process_track pt on pt.id = s.track_id \
    join process on process.upid = coalesce(thread.upid, pt.upid)";
const FLOWS: &str = "flow join slice a on a.id = slice_out join slice b on b.id = slice_in";

fn written(fill: impl FnOnce(&mut TraceWriter)) -> (TempDir, Trace) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.wavetap");
    let mut writer = TraceWriter::create(&path).unwrap();
    fill(&mut writer);
    writer.finish().unwrap();
    (folder, Trace::open(path).unwrap())
}

fn exported(trace: &Trace, budget_bytes: usize) -> PathBuf {
    let mut bytes = Vec::new();
    export_within(trace, &mut bytes, budget_bytes, false).unwrap();
    let path = trace.path().with_extension("pftrace");
    std::fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn tracks_arguments_and_arrows_are_as_recorded() {
    let Some(perfetto) = needs::perfetto() else { return };
    let (_folder, trace) = written(|w| {
        let [host, command, thread, model, launch, gemm, step, allocate, push_pop, up] = [
            "node",
            "train.py",
            "worker",
            "H100",
            "graphLaunch",
            "gemm<\"行列\">",
            "step",
            "allocate",
            "push_pop",
            "host_to_device",
        ]
        .map(|text| Some(w.name(text)));
        let (pid, process, tid, correlation_id) = (40, 1, Some(41), Some(9));
        w.push(&ClockRow { host, offset_ns: T0, uncertainty_ns: None }).unwrap();
        w.push(&ProcessRow {
            host,
            pid,
            process,
            command,
            end_ns: Some(900),
            ..Default::default()
        })
        .unwrap();
        w.push(&ThreadRow { host, pid, process, tid: 41, name: thread }).unwrap();
        w.push(&DeviceRow { host, device: 0, name: model, ..Default::default() }).unwrap();
        let call = ApiCallRow {
            host,
            pid,
            process,
            tid,
            name: launch,
            correlation_id,
            ..Default::default()
        };
        w.push(&ApiCallRow { start_ns: 100, end_ns: Some(150), ..call }).unwrap();
        let range =
            MarkerRow { host, pid, process, tid, name: step, kind: push_pop, ..Default::default() };
        w.push(&MarkerRow { start_ns: 100, end_ns: None, ..range }).unwrap();
        let (device, stream) = (Some(0), Some(7));
        let kernel = KernelRow {
            host,
            pid,
            process,
            device,
            stream,
            correlation_id,
            name: gemm,
            marker: step,
            grid_x: Some(64),
            external_id: Some(-5),
            ..Default::default()
        };
        w.push(&KernelRow { start_ns: Some(200), end_ns: Some(300), ..kernel.clone() }).unwrap();
        w.push(&kernel).unwrap();
        w.push(&CopyRow {
            host,
            pid,
            process,
            device,
            stream,
            correlation_id,
            direction: up,
            bytes: Some(4096),
            start_ns: Some(300),
            end_ns: Some(320),
            ..Default::default()
        })
        .unwrap();
        w.push(&AllocationRow {
            host,
            pid,
            process,
            tid,
            operation: allocate,
            address: Some(0x7f00_0000_0000),
            time_ns: 120,
            ..Default::default()
        })
        .unwrap();
    });

    let slices = format!(
        "select s.category, s.name, s.ts - {T0}, s.dur, s.depth, process.name || ' ' || pid, \
         coalesce(thread.name || ' ' || tid, track.name) from {SLICES} order by s.ts, s.depth"
    );
    let flows = format!("select a.name, b.name from {FLOWS} order by b.ts");
    let arguments = "select key, display_value from slice join args using (arg_set_id) \
        where key glob 'debug.*' and name not glob '*unfinished*' order by ts, key";
    let [slices, flows, arguments] =
        perfetto.query(exported(&trace, SORT_BUDGET_BYTES), [&slices, &flows, arguments]);

    let (gemm, stream) = ("gemm<\"行列\">", "device 0 stream 7 (H100)");
    let untimed = format!("{gemm} (unfinished)");
    let expected = json!([
        ["marker", "step (unfinished)", 100, 800, 0, "train.py 40", "worker 41"],
        ["call", "graphLaunch", 100, 50, 1, "train.py 40", "worker 41"],
        ["allocation", "allocate", 120, 0, 2, "train.py 40", "worker 41"],
        ["kernel", gemm, 200, 100, 0, "train.py 40", stream],
        ["copy", "host_to_device", 300, 20, 0, "train.py 40", stream],
        ["kernel", untimed, 900, 0, 0, "train.py 40", stream],
    ]);
    assert_eq!(slices, expected);
    assert_eq!(flows, json!([gemm, "host_to_device", &untimed].map(|to| ["graphLaunch", to])));
    let expected = json!([
        ["debug.correlation_id", "9"],
        ["debug.address", "0x7f0000000000"],
        ["debug.correlation_id", "9"],
        ["debug.external_id", "-5"],
        ["debug.grid_x", "64"],
        ["debug.marker", "step"],
        ["debug.bytes", "4096"],
        ["debug.correlation_id", "9"],
    ]);
    assert_eq!(arguments, expected);
}

#[test]
fn deep_nesting_and_crowds_of_instants_lose_nothing() {
    let Some(perfetto) = needs::perfetto() else { return };
    let (_folder, trace) = written(|w| {
        let [range, mark] = ["push_pop", "mark"].map(|text| Some(w.name(text)));
        for depth in (0..1000).rev() {
            let (start_ns, end_ns) = (T0 + depth, Some(T0 + 5000 - depth));
            w.push(&MarkerRow { kind: range, name: range, start_ns, end_ns, ..Default::default() })
                .unwrap();
            w.push(&MarkerRow { kind: mark, name: mark, start_ns: T0 + 1, ..Default::default() })
                .unwrap();
        }
    });
    let totals = "select name, count(*), sum(dur) from slice group by 1 order by 1";
    let [totals] = perfetto.query(exported(&trace, SORT_BUDGET_BYTES), [totals]);
    assert_eq!(totals, json!([["mark", 1000, 0], ["push_pop", 1000, 4001000]]));
}

#[test]
fn an_empty_trace_opens() {
    let Some(perfetto) = needs::perfetto() else { return };
    let (_folder, trace) = written(|_| {});
    let [count] = perfetto.query(exported(&trace, 0), ["select count(*) from slice"]);
    assert_eq!(count, json!([[0]]));
}

#[test]
fn a_negative_time_is_refused() {
    let (_folder, trace) =
        written(|w| w.push(&ApiCallRow { start_ns: -1, ..Default::default() }).unwrap());
    let error = export(&trace, std::io::sink()).unwrap_err().to_string();
    assert!(error.contains("api_calls has the time -1 ns"), "{error}");
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum What {
    Kernel,
    Copy,
    Call,
    Marker(&'static str),
}

#[derive(Debug)]
struct Event {
    what: What,
    /// The tid or the stream.
    lane: i64,
    start: i64,
    length: Option<i64>,
    /// Which of the process's calls launched it. One past the last is a missing call.
    launcher: prop::sample::Index,
}

/// The times are so few that most slices tie with or straddle another.
fn event() -> impl Strategy<Value = Event> {
    let kinds = ["push_pop", "start_end", "mark"].map(What::Marker);
    let what = prop::sample::select([[What::Kernel, What::Copy, What::Call], kinds].concat());
    (what, 1..3i64, 0..12i64, weighted(0.9, 0..8i64), any::<prop::sample::Index>()).prop_map(
        |(what, lane, start, length, launcher)| Event { what, lane, start, length, launcher },
    )
}

/// Loading takes a second, so each case is a process of one trace. All have the same pid and tids.
#[test]
fn any_slices_in_any_order_come_back_exact() {
    let Some(perfetto) = needs::perfetto() else { return };
    let cases = vec(vec(event(), 0..60), 200);
    let mut cases = cases.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    // Each is a little later, so that its parts overlap those of only a few others.
    for (shift, events) in (0..).zip(&mut cases) {
        events.iter_mut().for_each(|event| event.start += shift);
    }
    const LAST: i64 = 230;

    let (mut slices, mut flows) = (Vec::new(), Vec::new());
    let (_folder, trace) = written(|w| {
        w.push(&ProcessRow { process: -1, end_ns: Some(T0 + LAST), ..Default::default() }).unwrap();
        for (process, events) in (0..).zip(&cases) {
            let (pid, command) = (1, Some(w.name(&format!("p{process}."))));
            w.push(&ProcessRow { pid, process, command, ..Default::default() }).unwrap();
            if process % 7 == 0 {
                w.flush().unwrap();
            }
            let label = |index: usize| {
                let Event { what, length, .. } = events[index];
                let open = length.is_none() && what != What::Marker("mark");
                format!("{process}/{index}{}", if open { " (unfinished)" } else { "" })
            };
            let calls: Vec<_> =
                (0..events.len()).filter(|&at| events[at].what == What::Call).collect();
            for (index, event) in events.iter().enumerate() {
                let name = Some(w.name(&format!("{process}/{index}")));
                let (lane, start_ns) = (Some(event.lane), T0 + event.start);
                let end_ns = event.length.map(|length| start_ns + length);
                let launcher = calls.get(event.launcher.index(calls.len() + 1)).copied();
                // Spread over pages of ids, on both sides of zero.
                let id =
                    |call: Option<usize>| Some(call.map_or(i64::MAX, |at| at as i64 * 100 - 700));
                let (stream, tid, correlation_id) = (lane, lane, id(launcher));
                match event.what {
                    What::Kernel => w.push(&KernelRow {
                        pid,
                        process,
                        stream,
                        name,
                        start_ns: Some(start_ns),
                        end_ns,
                        correlation_id,
                        ..Default::default()
                    }),
                    What::Copy => w.push(&CopyRow {
                        pid,
                        process,
                        stream,
                        direction: name,
                        start_ns: Some(start_ns),
                        end_ns,
                        correlation_id,
                        ..Default::default()
                    }),
                    What::Call => w.push(&ApiCallRow {
                        pid,
                        process,
                        tid,
                        name,
                        start_ns,
                        end_ns,
                        correlation_id: id(Some(index)),
                        ..Default::default()
                    }),
                    What::Marker(kind) => {
                        let kind = Some(w.name(kind));
                        w.push(&MarkerRow {
                            pid,
                            process,
                            tid,
                            name,
                            kind,
                            start_ns,
                            end_ns,
                            ..Default::default()
                        })
                    }
                }
                .unwrap();

                let length = match event.what {
                    What::Marker("mark") => 0,
                    _ => event.length.unwrap_or(LAST - event.start),
                };
                slices.push((label(index), event.start, length, format!("p{process}")));
                if let (What::Kernel | What::Copy, Some(call)) = (event.what, launcher) {
                    // Perfetto's arrows point forward in time, whichever end is the call.
                    let mut ends = vec![label(call), label(index)];
                    if event.start < events[call].start {
                        ends.reverse();
                    }
                    flows.push(ends);
                }
            }
        }
    });
    slices.sort();
    flows.sort();
    assert!(slices.len() > 5000 && flows.len() > 1000, "the cases are too thin");

    let all_slices = format!(
        "select s.name, s.ts - {T0}, s.dur, substr(process.name, 1, instr(process.name, '.') - 1) \
         from {SLICES} order by 1"
    );
    let all_flows = format!("select a.name, b.name from {FLOWS} order by 1, 2");
    let nested_work =
        "select count(*) from slice where category in ('kernel', 'copy') and depth > 0";
    for budget_bytes in [SORT_BUDGET_BYTES, 30_000, 5000] {
        let [found_slices, found_flows, nested_work] =
            perfetto.query(exported(&trace, budget_bytes), [&all_slices, &all_flows, nested_work]);
        for (found, expected) in [(found_slices, json!(slices)), (found_flows, json!(flows))] {
            let (found, expected) = (found.as_array().unwrap(), expected.as_array().unwrap());
            found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected));
            assert_eq!(found.len(), expected.len());
        }
        assert_eq!(nested_work, json!([[0]]));
    }
}
