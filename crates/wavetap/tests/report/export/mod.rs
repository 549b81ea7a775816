//! Exports, read by other people's readers and by our importers.

mod chrome;
mod otf2;
mod rocpd;
mod window;

use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::Value;
use wavetap_trace::schema::*;
use wavetap_trace::{Trace, TraceWriter};

use super::{Folder, T0};

const HOSTILE: [&str; 8] = [
    "'); DROP TABLE rocpd_string; --",
    "say \"hi\" \\ {\"rank\": 7}{",
    "line\nbreak\tand\u{1b}[31m",
    "行列<\u{2028}🙂>",
    "%s%n ?1 :name {region}",
    "=cmd|' /C calc'!A0",
    "../../etc/passwd",
    "</script>",
];

/// Two ranks on two hosts, with the same pid and the same ids. The second clock is 1 ms behind.
/// Each has three steps, 10 µs apart, with a launch for each hostile name and a copy. The kernels
/// run 20 µs after their launch, so never within their step.
fn job(w: &mut TraceWriter) {
    slower_job(w, 1);
}

fn slower_job(w: &mut TraceWriter, factor: i64) {
    let names = HOSTILE.map(|name| Some(w.name(name)));
    let [
        cuda,
        nvtx,
        launch,
        memcpy,
        step,
        push_pop,
        start_end,
        mark,
        up,
        pinned,
        on_device,
        nvidia,
    ] = [
        "cuda",
        "nvtx",
        "cudaLaunchKernel",
        "cudaMemcpyAsync",
        "step",
        "push_pop",
        "start_end",
        "mark",
        "host_to_device",
        "pinned",
        "device",
        "nvidia",
    ]
    .map(|text| Some(w.name(text)));
    for (process, host, offset_ns) in [(1, "a", 0), (2, "b", 1_000_000)] {
        let (host, pid, tid, t0) = (Some(w.name(host)), 40, Some(40), T0 - offset_ns);
        let (rank, command) = (Some(process - 1), names[1]);
        w.push(&ClockRow { host, offset_ns, uncertainty_ns: None }).unwrap();
        w.push(&ProcessRow { host, pid, process, rank, command, ..Default::default() }).unwrap();
        w.push(&ThreadRow { host, pid, process, tid: 40, name: names[0] }).unwrap();
        w.push(&DeviceRow { host, vendor: nvidia, name: names[3], ..Default::default() }).unwrap();
        let marker = MarkerRow { host, pid, process, tid, runtime: nvtx, ..Default::default() };
        let call = ApiCallRow { host, pid, process, tid, runtime: cuda, ..Default::default() };
        let (device, stream, runtime) = (Some(0), Some(7), cuda);
        for round in 0..3 {
            let start_ns = t0 + round * 10_000 * factor;
            let end_ns = Some(start_ns + 9_500 * factor);
            w.push(&MarkerRow { kind: push_pop, name: step, start_ns, end_ns, ..marker }).unwrap();
            for index in 0..9 {
                let (start_ns, id) =
                    (start_ns + (index * 1000 + 100) * factor, Some(round * 9 + index + 1));
                let name = if index < 8 { launch } else { memcpy };
                let end_ns = Some(start_ns + 500 * factor);
                w.push(&ApiCallRow { name, start_ns, end_ns, correlation_id: id, ..call }).unwrap();
                let (start_ns, end_ns) =
                    (Some(start_ns + 20_000 * factor), Some(start_ns + 20_801 * factor));
                let correlation_id = id;
                if let Some(&name) = names.get(index as usize) {
                    let row = KernelRow {
                        host,
                        pid,
                        process,
                        tid,
                        runtime,
                        device,
                        stream,
                        ..Default::default()
                    };
                    let row = KernelRow { grid_x: Some(4), block_x: Some(64), marker: step, ..row };
                    w.push(&KernelRow {
                        name,
                        start_ns,
                        end_ns,
                        correlation_id,
                        dispatch_id: id,
                        ..row
                    })
                    .unwrap();
                } else {
                    let row = CopyRow {
                        host,
                        pid,
                        process,
                        tid,
                        runtime,
                        device,
                        stream,
                        ..Default::default()
                    };
                    let row =
                        CopyRow { source_memory: pinned, destination_memory: on_device, ..row };
                    let bytes = Some(4096);
                    w.push(&CopyRow {
                        direction: up,
                        bytes,
                        start_ns,
                        end_ns,
                        correlation_id,
                        ..row
                    })
                    .unwrap();
                }
            }
        }
        let (start_ns, end_ns) = (t0 + 5000, Some(t0 + 15_000));
        w.push(&MarkerRow { kind: start_end, name: names[2], start_ns, end_ns, ..marker }).unwrap();
        w.push(&MarkerRow {
            kind: mark,
            name: names[1],
            start_ns,
            end_ns: Some(start_ns),
            ..marker
        })
        .unwrap();
    }
}

/// What a killed program leaves, with nothing known that may be unknown.
fn wreck(w: &mut TraceWriter) {
    let [name, long] = ["nul\0inside", &"x".repeat(300_000)].map(|text| Some(w.name(text)));
    w.push(&KernelRow::default()).unwrap();
    w.push(&KernelRow { name, start_ns: Some(T0), ..Default::default() }).unwrap();
    w.push(&KernelRow {
        name: long,
        start_ns: Some(T0 + 5),
        end_ns: Some(T0 + 9),
        ..Default::default()
    })
    .unwrap();
    w.push(&CopyRow::default()).unwrap();
    w.push(&ApiCallRow { start_ns: T0, ..Default::default() }).unwrap();
    w.push(&MarkerRow { start_ns: T0, ..Default::default() }).unwrap();
    w.push(&LossRow { kind: name, ..Default::default() }).unwrap();
}

/// A folder whose trace was imported from `file`.
fn imported(file: &Path) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    let name = if file.is_dir() { "input" } else { file.file_name().unwrap().to_str().unwrap() };
    symlink(file, folder.join(name)).unwrap();
    folder.stdout(&format!("import {name} -o t.wavetap"));
    folder
}

impl Folder {
    /// The rows of `sql` on a trace or file in the folder, each an array.
    fn query(&self, trace: &str, sql: &str) -> Value {
        let mut command = self.command(&format!("query {trace} --format json"));
        let rows: Vec<Value> =
            serde_json::from_str(&wavetap_testbed::stdout_of(command.arg(sql))).unwrap();
        rows.into()
    }

    /// Asserts that `back.wavetap` has the rows of `t.wavetap`, in all columns but `except`. A `?`
    /// after a column there allows only that what was unknown is now known.
    #[track_caller]
    fn assert_same(&self, table: &'static Table, except: &str) {
        let listed = |name: &str| except.split(' ').any(|it| it == name);
        let traces = ["t.wavetap", "back.wavetap"].map(|it| Trace::open(self.join(it)).unwrap());
        let is_unknown =
            |column: &Column| cells(&traces[0], table, &[column]).iter().all(|it| it == "None");
        let columns = table.columns.iter().filter(|column| {
            !(listed(column.name) || listed(&format!("{}?", column.name)) && is_unknown(column))
        });
        let columns: Vec<_> = columns.collect();
        let differs = |columns: &[&Column]| {
            let [before, after] = traces.each_ref().map(|trace| cells(trace, table, columns));
            let first = before
                .iter()
                .zip(&after)
                .find(|(a, b)| a != b)
                .map(|(a, b)| format!("{a} became {b}"));
            first.or((before.len() != after.len())
                .then(|| format!("{} rows became {}", before.len(), after.len())))
        };
        if let Some(difference) = differs(&columns) {
            let alone: Vec<_> =
                columns.iter().filter_map(|it| Some((it.name, differs(&[it])?))).collect();
            panic!("{}: {alone:.200?}\n{difference:.1000}", table.name);
        }
    }
}

/// The rows as text, sorted.
fn cells(trace: &Trace, table: &'static Table, columns: &[&Column]) -> Vec<String> {
    let names: Vec<_> = columns.iter().map(|column| column.name).collect();
    let mut all = Vec::new();
    for rows in trace.scan(table, &names).map(Result::unwrap) {
        all.extend((0..rows.len()).map(|row| {
            let cells = columns.iter().enumerate().map(|(number, column)| match column.kind {
                Kind::Text => format!("{:?}", rows.texts(number).get(row)),
                Kind::Real => format!("{:?}", rows.reals(number)[row]),
                _ => format!("{:?}", rows.ints(number)[row]),
            });
            cells.collect::<Vec<_>>().join(" ")
        }));
    }
    all.sort();
    all
}

fn sorted(rows: Value) -> Vec<String> {
    let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(Value::to_string).collect();
    rows.sort();
    rows
}
