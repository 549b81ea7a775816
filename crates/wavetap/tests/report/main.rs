//! The commands that read a trace, run as a user runs them, on traces written row by row.

mod catalogues;
mod counted;
mod derive;
mod diff;
mod explained;
mod export;
mod files;
mod findings;
mod html;
mod memory;
mod stores;
mod windows;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use tempfile::TempDir;
use wavetap_testbed::{needs, repository, stdout_of};
use wavetap_trace::schema::*;
use wavetap_trace::{Name, TraceWriter};

const T0: i64 = 1_790_000_000_000_000_001;

/// A folder that holds `t.wavetap`.
struct Folder(TempDir);

impl Folder {
    fn with(fill: impl FnOnce(&mut TraceWriter)) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let mut writer = TraceWriter::create(folder.join("t.wavetap")).unwrap();
        fill(&mut writer);
        writer.finish().unwrap();
        folder
    }

    fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> (i32, String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (status.code().unwrap(), text(stdout), text(stderr))
    }

    fn stdout(&self, arguments: &str) -> String {
        stdout_of(&mut self.command(arguments))
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout("report t.wavetap --format json")).unwrap()
    }
}

fn names<const N: usize>(writer: &mut TraceWriter, texts: [&str; N]) -> [Option<Name>; N] {
    texts.map(|text| Some(writer.name(text)))
}

/// Paused from 3 to 7 ms, with a kernel that ends in the pause and a call that never returns.
fn small(w: &mut TraceWriter) {
    let [host, command, cuda, gpu] = names(w, ["node", "python train.py", "cuda", "H100"]);
    let [gemm, add, up, sync] =
        names(w, ["gemm", "add", "host_to_device", "cudaDeviceSynchronize"]);
    let [step, push_pop, saved, mark] = names(w, ["step", "push_pop", "saved", "mark"]);
    let at = |ms: i64| T0 + ms * 1_000_000;
    let (start_ns, end_ns) = (Some(at(0)), Some(at(12)));
    w.push(&ProcessRow { host, command, start_ns, end_ns, ..Default::default() }).unwrap();
    for (start_ns, end_ns) in [(at(0), Some(at(3))), (at(7), None)] {
        w.push(&RecordingSpanRow { host, start_ns, end_ns, ..Default::default() }).unwrap();
    }
    w.push(&RuntimeInitRow { host, runtime: cuda, ..Default::default() }).unwrap();
    w.push(&DeviceRow { host, name: gpu, ..Default::default() }).unwrap();
    let device = Some(0);
    for (name, start, end) in [(gemm, 8, 11), (gemm, 2, 4), (add, 9, 10)] {
        let (start_ns, end_ns) = (Some(at(start)), Some(at(end)));
        w.push(&KernelRow { host, device, name, start_ns, end_ns, ..Default::default() }).unwrap();
    }
    let copy = CopyRow { host, device, direction: up, bytes: Some(4000), ..Default::default() };
    w.push(&CopyRow { start_ns, end_ns: Some(at(1)), ..copy }).unwrap();
    w.push(&ApiCallRow { host, name: sync, start_ns: at(11), ..Default::default() }).unwrap();
    let marker = MarkerRow { host, start_ns: at(1), ..Default::default() };
    w.push(&MarkerRow { name: step, kind: push_pop, end_ns: Some(at(2)), ..marker }).unwrap();
    w.push(&MarkerRow { name: saved, kind: mark, ..marker }).unwrap();
}

#[test]
fn the_text_says_where_the_time_went() {
    let text = Folder::with(small).stdout("report t.wavetap --top 1");
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0], "t.wavetap: python train.py");
    assert!(lines[1].starts_with("7 records in 12.0ms from 1 process (cuda), "), "{text}");
    let expected = "\
Complete: nothing was lost.
Recording was paused for 4.00ms, which is no loss.
It covered 8.00ms in 2 spans, 66.7% of the time. Totals are of that alone.
Unfinished, and so not timed: 1 call (cudaDeviceSynchronize).
Where threads were at the end:
  pid 0 thread unknown: cudaDeviceSynchronize, for 1.00ms

No findings.

DEVICES    use    busy    idle  unrecorded
0 H100   85.7%  6.00ms  1.00ms      4.00ms

WALL TIME    wall  compute  copies  comm.  launch  sync   host
device 0   7.00ms    71.4%   14.3%   0.0%    0.0%  0.0%  14.3%
The last three are idle time: waiting for launches, after synchronisation, other host work.

KERNELS  share   total  count    mean  stddev     min     p50     p99     max
gemm     83.3%  5.00ms      2  2.50ms   707µs  2.00ms  2.00ms  3.00ms  3.00ms
… 1 more name, with 1 kernel and 16.7% of the time; --all lists them.

COPIES                    share   total  count    mean  stddev     min     p50     p99     max
host_to_device (4.00 kB)   100%  1.00ms      1  1.00ms       -  1.00ms  1.00ms  1.00ms  1.00ms

CALLS                  share  total  count  mean  stddev  min  p50  p99  max
cudaDeviceSynchronize      -      -      0     -       -    -    -    -    -

MARKERS  share   total  count    mean  stddev     min     p50     p99     max
step      100%  1.00ms      1  1.00ms       -  1.00ms  1.00ms  1.00ms  1.00ms

MARKS  count
saved      1";
    assert_eq!(lines[2..].join("\n"), expected);
}

#[test]
fn json_and_csv_keep_their_public_fields() {
    let folder = Folder::with(small);
    let expected = "\
kind,name,count,unfinished,total_ns,mean_ns,stddev_ns,min_ns,p50_ns,p99_ns,max_ns,bytes
verdict,complete,,,,,,,,,,
busy,node:0,,,6000000,,,,,,,
idle,node:0,,,1000000,,,,,,,
kernel,gemm,2,0,5000000,2500000.0,707106.7811865475,2000000,2000000,3000000,3000000,
kernel,add,1,0,1000000,1000000.0,,1000000,1000000,1000000,1000000,
copy,host_to_device,1,0,1000000,1000000.0,,1000000,1000000,1000000,1000000,4000
call,cudaDeviceSynchronize,0,1,,,,,,,,
marker,step,1,0,1000000,1000000.0,,1000000,1000000,1000000,1000000,
mark,saved,1,0,,,,,,,,
";
    let (header, rows) = expected.split_once('\n').unwrap();
    let added = ",serialised,device,counter,unit,absent,sum,mean,min,max,variance,stddev,mixed,\
                 variants,imbalance,busiest\n";
    let empty = ",".repeat(added.matches(',').count()) + "\n";
    let expected = [header, added, &rows.replace('\n', &empty)].concat();
    assert_eq!(folder.stdout("report t.wavetap --format csv"), expected);

    let mut report = folder.json();
    let mut take = |key| report.as_object_mut().unwrap().remove(key).unwrap();
    let firsts = ["kernels", "copies", "calls", "markers"].map(|key| take(key)[0]["name"].take());
    assert_eq!(firsts, ["gemm", "host_to_device", "cudaDeviceSynchronize", "step"]);
    let leaf = |kind, name, count, ms: u64| {
        json!({
            "depth": 0, "kind": kind, "name": name, "count": count,
            "total_ns": ms * 1_000_000, "self_ns": ms * 1_000_000, "inferred_ns": 0,
        })
    };
    let expected = json!({
        "complete": true, "journal": "folded", "losses": [], "records": 7, "runtimes": ["cuda"],
        "duration_ns": 12_000_000, "paused_ns": 4_000_000,
        "coverage": {"paused_ns": 4_000_000, "recorded_ns": 8_000_000, "spans": 2},
        "counters": [], "samples": [],
        "timelines": [{
            "host": "node", "device": 0, "process": 0, "start_ns": T0, "end_ns": T0 + 11_000_000,
            "steps": null, "idle_functions": [],
            "wall": {
                "compute_ns": 5_000_000, "copy_ns": 1_000_000, "communication_ns": 0,
                "launch_ns": 0, "sync_ns": 0, "host_ns": 1_000_000,
            },
        }],
        "by_marker": [
            leaf("kernel", "gemm", 2, 5), leaf("kernel", "add", 1, 1),
            leaf("copy", "host_to_device", 1, 1),
        ],
        "omissions": [], "unseen": [], "open_threads": [{
            "host": "node", "pid": 0, "tid": null, "name": null, "stuck_ns": 1_000_000,
            "open": [{"kind": "call", "name": "cudaDeviceSynchronize", "start_ns": T0 + 11_000_000}],
        }],
        "by_stack": [], "findings": [],
        "world_size": null, "ranks": [], "stragglers": [], "collectives": [],
        "stalled_collectives": [], "clocks": [],
        "devices": [{
            "host": "node", "device": 0, "name": "H100",
            "busy_ns": 6_000_000, "idle_ns": 1_000_000, "unrecorded_ns": 4_000_000,
        }],
        "marks": [{
            "name": "saved", "count": 1, "unfinished": 0, "total_ns": null, "mean_ns": null,
            "stddev_ns": null, "min_ns": null, "p50_ns": null, "p99_ns": null, "max_ns": null,
            "bytes": null, "serialised": null,
        }],
    });
    assert_eq!(report, expected);
}

#[test]
fn a_loss_makes_every_command_say_incomplete() {
    assert_eq!(Folder::with(small).run("check t.wavetap").0, 0);
    let folder = Folder::with(|w| {
        small(w);
        let [host, kind, reason] = names(w, ["node", "kernels", "the journal was full"]);
        for (pid, count) in [(Some(7), Some(1000)), (Some(8), Some(200)), (None, None)] {
            w.push(&LossRow { host, pid, kind, count, reason, process: None }).unwrap();
        }
    });
    let (status, text, _) = folder.run("check t.wavetap");
    let causes = "Incomplete:\n  \
        kernels, 1,200 lost: the journal was full (pid 7 on node, pid 8 on node)\n  \
        kernels, count unknown: the journal was full\n";
    assert!(status == 3 && text.starts_with(causes), "{status}: {text}");
    assert!(folder.stdout("report t.wavetap").contains(causes));
    assert!(folder.stdout("report t.wavetap --format csv").contains("\nverdict,incomplete,"));
    let report = folder.json();
    let loss = |count| json!({"kind": "kernels", "count": count, "reason": "the journal was full"});
    assert_eq!(report["losses"], json!([loss(Some(1200)), loss(None)]));
    assert_eq!(report["complete"], false);
    let (status, _, warning) = folder.run("export t.wavetap --format perfetto -o t.pftrace");
    assert!(status == 0 && warning.contains("incomplete"), "{status}: {warning}");
}

#[test]
fn markers_alone_point_to_the_doctor() {
    for (runtime, points) in [("nvtx", true), ("roctx", true), ("opencl", false)] {
        let folder = Folder::with(|w| {
            let [runtime] = names(w, [runtime]);
            w.push(&RuntimeInitRow { runtime, ..Default::default() }).unwrap();
        });
        assert_eq!(folder.stdout("report t.wavetap").contains("`wavetap doctor`"), points);
    }
}

#[test]
fn the_duration_is_on_the_common_clock() {
    let folder = Folder::with(|w| {
        let [ahead, behind] = names(w, ["ahead", "behind"]);
        w.push(&ClockRow { host: behind, offset_ns: 1000, uncertainty_ns: None }).unwrap();
        for (host, start_ns) in [(ahead, T0), (behind, T0 - 990)] {
            let end_ns = Some(start_ns + 50);
            w.push(&ApiCallRow { host, start_ns, end_ns, ..Default::default() }).unwrap();
        }
    });
    assert_eq!(folder.json()["duration_ns"], 60);
}

#[test]
fn hostile_names_stay_text() {
    let hostile = ["\x1b[2J\x07\u{9b}", "=cmd|' /C calc'!A0", "a\nComplete\r\u{202e}", "@\",\""];
    let folder = Folder::with(|w| {
        for (device, name) in (0..).zip(names(w, hostile)) {
            let kernel = KernelRow { host: name, name, device: Some(device), ..Default::default() };
            w.push(&KernelRow { start_ns: Some(0), end_ns: Some(9 - device), ..kernel }).unwrap();
            w.push(&kernel).unwrap();
            w.push(&DeviceRow { host: name, device, name, ..Default::default() }).unwrap();
            w.push(&ProcessRow { command: name, ..Default::default() }).unwrap();
            w.push(&RuntimeInitRow { runtime: name, ..Default::default() }).unwrap();
            let loss = LossRow { pid: Some(1), ..Default::default() };
            w.push(&LossRow { host: name, kind: name, reason: name, ..loss }).unwrap();
        }
    });
    for command in ["report t.wavetap", "check t.wavetap", "report t.wavetap --format csv"] {
        let (_, text, _) = folder.run(command);
        assert!(text.contains(r"\u{1b}[2J") && !text.contains("\nComplete"), "{text}");
        assert!(
            !text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'),
            "{text:?}"
        );
    }
    let csv = folder.stdout("report t.wavetap --format csv");
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).records().flatten().collect();
    let kinds = ["verdict", "loss", "busy", "idle", "kernel"];
    let counts = kinds.map(|kind| rows.iter().filter(|row| &row[0] == kind).count());
    assert_eq!((counts, rows.len()), ([1, 4, 4, 4, 4], 17), "{csv}");
    assert!(!rows.iter().flatten().any(|cell| cell.starts_with(['=', '+', '-', '@'])), "{csv}");
    let report = folder.json();
    assert_eq!(
        [0, 1, 2, 3].map(|index| &report["kernels"][index]["name"]),
        hostile.map(Value::from).each_ref()
    );
}

#[test]
fn an_output_file_is_whole_or_untouched() {
    let folder =
        Folder::with(|w| w.push(&ApiCallRow { start_ns: -1, ..Default::default() }).unwrap());
    fs::write(folder.join("out"), "precious").unwrap();
    let (status, _, error) = folder.run("export t.wavetap --format perfetto -o out");
    assert!(status == 1 && error.contains("negative"), "{status}: {error}");
    assert_eq!(fs::read_to_string(folder.join("out")).unwrap(), "precious");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2, "a temporary file is left");

    let text = folder.stdout("report t.wavetap");
    symlink("out", folder.join("link")).unwrap();
    assert_eq!(folder.stdout("report t.wavetap -o link"), "");
    assert_eq!(fs::read_to_string(folder.join("out")).unwrap(), text);
    symlink("/dev/stdout", folder.join("pipe")).unwrap();
    assert_eq!(folder.stdout("report t.wavetap -o pipe"), text);
}

#[test]
fn bad_input_gets_a_cause_and_a_next_step() {
    let folder = Folder::with(small);
    for (command, expected_status, cause) in [
        ("check missing", 1, "missing does not exist"),
        ("report .", 1, "is not a trace"),
        ("report t.wavetap -o missing/out", 1, "cannot write missing/out"),
        ("export t.wavetap --format perfetto -o t.wavetap", 1, "cannot write t.wavetap"),
        ("report t.wavetap --format csv --top 3", 2, "--top"),
    ] {
        let (status, _, error) = folder.run(command);
        assert_eq!((status, error.lines().count()), (expected_status, 2), "{command}: {error}");
        assert!(error.contains(cause), "{command}: {error}");
    }
}

#[test]
fn perfetto_reads_the_exported_file() {
    let Some(perfetto) = needs::perfetto() else { return };
    let folder = Folder::with(small);
    folder.stdout("export t.wavetap --format perfetto -o t.pftrace");
    let [totals] =
        perfetto.query(folder.join("t.pftrace"), ["select count(*), sum(dur) from slice"]);
    assert_eq!(totals, json!([[7, 9_000_000]]));
}

/// Overlapping work in no order and in many parts. The first name has most rows, and the last is
/// NULL.
fn random(w: &mut TraceWriter) {
    let row = (0..20usize, 0..2usize, 0..2i64, 0..1i64 << 31, weighted(0.99, -50..400_000i64));
    let rows = vec(row, 40_000).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let [big, a, b, c, mark] = names(w, ["big", "a", "b", "c", "mark"]);
    let hosts = names(w, ["left", "right"]);
    for (index, (name, host, device, start, length)) in rows.into_iter().enumerate() {
        let name = [big, a, b, c, None][name.saturating_sub(15)];
        let (host, device, start_ns) = (hosts[host], Some(device), T0 + start);
        let end_ns = length.map(|length| start_ns + length);
        let kind = mark.filter(|_| index % 3 == 0);
        match index % 4 {
            0 => w.push(&ApiCallRow { host, name, start_ns, end_ns, ..Default::default() }),
            1 => w.push(&MarkerRow { host, name, kind, start_ns, end_ns, ..Default::default() }),
            2 => {
                let kernel = KernelRow { host, device, name, end_ns, ..Default::default() };
                w.push(&KernelRow { start_ns: (index % 101 > 0).then_some(start_ns), ..kernel })
            }
            _ => {
                let copy = CopyRow { host, device, direction: name, end_ns, ..Default::default() };
                w.push(&CopyRow { start_ns: Some(start_ns), ..copy })
            }
        }
        .unwrap();
        if index % 15_000 == 0 {
            w.flush().unwrap();
        }
    }
}

/// The queries are those of the manual, so that it stays true.
#[test]
fn duckdb_computes_the_same_figures() {
    let Some(python) = needs::python() else { return };
    let manual = fs::read_to_string(repository().join("docs/report.md")).unwrap();
    let queries: Vec<_> =
        manual.split("```sql").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let [statistics, busy] = queries[..] else { panic!("the manual has two queries") };
    let folder = Folder::with(random);
    let duckdb = |sql: &str| -> Vec<Vec<Value>> {
        serde_json::from_value(python.duckdb(folder.join("t.wavetap"), sql)).unwrap()
    };
    let report = folder.json();

    for (key, table) in [
        ("kernels", "kernels"),
        ("copies", "(select direction as name, * from copies)"),
        ("calls", "api_calls"),
        ("markers", "(from markers where kind is distinct from 'mark')"),
    ] {
        let ours = report[key].as_array().unwrap();
        let theirs = duckdb(&statistics.replace("kernels", table));
        assert_eq!((ours.len(), theirs.len()), (5, 5));
        assert!(ours[0]["count"].as_u64() > Some(4096) && ours[1]["count"].as_u64() < Some(4096));
        for (ours, theirs) in ours.iter().zip(theirs) {
            let exact = ["name", "count", "unfinished", "total_ns", "min_ns", "max_ns"];
            assert_eq!(exact.map(|field| ours[field].clone()), theirs[..6], "{key}");
            let sketch = if ours["count"].as_u64() > Some(4096) { 1.0 / 256.0 } else { 0.0 };
            let near =
                [("mean_ns", 1e-12), ("stddev_ns", 1e-12), ("p50_ns", sketch), ("p99_ns", sketch)];
            for ((field, error), theirs) in near.into_iter().zip(&theirs[6..]) {
                let (ours, theirs) = (ours[field].as_f64().unwrap(), theirs.as_f64().unwrap());
                assert!((ours - theirs).abs() <= error * theirs, "{key} {field}: {ours}, {theirs}");
            }
        }
    }

    let devices = report["devices"].as_array().unwrap().iter();
    let ours =
        devices.map(|it| ["host", "device", "busy_ns", "idle_ns"].map(|key| it[key].clone()));
    assert_eq!(duckdb(busy), ours.collect::<Vec<_>>());
    assert_eq!(report["devices"].as_array().unwrap().len(), 4);
}
