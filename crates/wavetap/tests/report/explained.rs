//! Wall time, steps and trees.

use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wavetap_analysis::Analysis;
use wavetap_analysis::explain::{Breakdown, Cause, Explanation, StepSource, Steps};
use wavetap_testbed::{needs, repository, stdout_of};
use wavetap_trace::schema::*;
use wavetap_trace::{Name, Trace, TraceWriter};

use crate::{Folder, T0};

const US: i64 = 1000;

/// Writes what a program with one thread and one stream would leave. Times are in microseconds.
pub(crate) struct Program<'a> {
    pub(crate) writer: &'a mut TraceWriter,
    pub(crate) host: Option<Name>,
    pub(crate) process: i64,
    pub(crate) now: i64,
    busy_until: i64,
    pub(crate) correlation: i64,
}

impl<'a> Program<'a> {
    pub(crate) fn new(writer: &'a mut TraceWriter) -> Self {
        Self { writer, host: None, process: 0, now: 0, busy_until: 0, correlation: 0 }
    }

    pub(crate) fn name(&mut self, name: &str) -> Option<Name> {
        Some(self.writer.name(name))
    }

    pub(crate) fn call(&mut self, name: &str, time: i64) {
        let (start_ns, end_ns) = (T0 + self.now * US, Some(T0 + (self.now + time) * US));
        (self.now, self.correlation) = (self.now + time, self.correlation + 1);
        let (host, process, name) = (self.host, self.process, self.name(name));
        let call = ApiCallRow { host, process, name, start_ns, end_ns, ..Default::default() };
        self.writer.push(&ApiCallRow { correlation_id: Some(self.correlation), ..call }).unwrap();
    }

    /// The start and the end of work that the last call has queued.
    fn queue(&mut self, time: i64) -> [Option<i64>; 2] {
        let start = self.now.max(self.busy_until);
        self.busy_until = start + time;
        [start, self.busy_until].map(|it| Some(T0 + it * US))
    }

    /// A kernel of the last call.
    pub(crate) fn kernel(&mut self, name: &str, time: i64, rest: KernelRow) {
        let ([start_ns, end_ns], name) = (self.queue(time), self.name(name));
        let (host, process, id) = (self.host, self.process, Some(self.correlation));
        let row = KernelRow { host, process, name, start_ns, end_ns, device: Some(0), ..rest };
        self.writer.push(&KernelRow { correlation_id: id, dispatch_id: id, ..row }).unwrap();
    }

    pub(crate) fn launch(&mut self, name: &str, time: i64) {
        self.call("cudaLaunchKernel", 5);
        self.kernel(name, time, KernelRow::default());
    }

    pub(crate) fn upload(&mut self, bytes: i64, from: &str, time: i64) {
        self.call("cudaMemcpyAsync", 5);
        let ([start_ns, end_ns], direction) = (self.queue(time), self.name("host_to_device"));
        let (host, process, source_memory) = (self.host, self.process, self.name(from));
        let row = CopyRow { host, process, start_ns, end_ns, direction, ..Default::default() };
        let (bytes, correlation_id) = (Some(bytes), Some(self.correlation));
        let row = CopyRow { bytes, correlation_id, source_memory, device: Some(0), ..row };
        self.writer.push(&row).unwrap();
    }

    pub(crate) fn synchronize(&mut self) {
        self.call("cudaDeviceSynchronize", (self.busy_until - self.now).max(0) + 2);
    }

    pub(crate) fn range(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        let start_ns = T0 + self.now * US;
        body(self);
        let (end_ns, name) = (Some(T0 + self.now * US), self.name(name));
        let (host, process) = (self.host, self.process);
        let row = MarkerRow { host, process, name, start_ns, end_ns, ..Default::default() };
        self.writer.push(&row).unwrap();
    }
}

pub(crate) fn run(program: impl FnOnce(&mut Program)) -> Folder {
    Folder::with(|writer| program(&mut Program::new(writer)))
}

fn explain(folder: &Folder) -> Explanation {
    Explanation::of(&Trace::open(folder.join("t.wavetap")).unwrap()).unwrap()
}

fn steps(program: impl FnOnce(&mut Program)) -> Option<Steps> {
    explain(&run(program)).devices.remove(0).steps
}

fn microseconds(wall: Breakdown) -> [u64; 6] {
    Cause::ALL.map(|cause| wall[cause] / US as u64)
}

#[test]
fn idle_time_goes_to_its_cause() {
    let folder = run(|p| {
        p.launch("a", 10);
        p.now += 100; // Still the pace of launches: 95 idle.
        p.launch("b", 10);
        p.now += 1010; // 1,000 of host work, and 5 of the launch.
        p.launch("c", 400);
        p.synchronize(); // It waits for 402, of which 2 with the device idle.
        p.now += 1000;
        p.upload(1 << 20, "pinned", 30);
        p.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 70);
    });
    assert_eq!(microseconds(explain(&folder).devices[0].wall), [420, 30, 70, 105, 402, 1600]);
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_overlap_is_split_as_by_looking_at_each_nanosecond(
        work in prop::collection::vec((0..3usize, 0..200i64, 0..30i64), 1..30),
        on_host in prop::collection::vec((0..3usize, -20..220i64, 0..60i64), 0..30),
    ) {
        let folder = Folder::with(|w| {
            let names = crate::names(w, ["gemm", "rcclGenericKernel", "hipLaunchKernel", "hipStreamSynchronize", "step"]);
            for (&(kind, start, time), id) in work.iter().zip(0..) {
                let (start_ns, end_ns, correlation_id) = (Some(start), Some(start + time), Some(id));
                let (device, stream) = (Some(0), Some(id % 3));
                match kind {
                    2 => w.push(&CopyRow { device, stream, start_ns, end_ns, correlation_id, ..Default::default() }),
                    _ => w.push(&KernelRow { name: names[kind], device, stream, start_ns, end_ns, correlation_id, ..Default::default() }),
                }.unwrap();
            }
            for (&(kind, start_ns, time), id) in on_host.iter().zip(0..) {
                let (name, end_ns) = (names[2 + kind], Some(start_ns + time));
                match kind {
                    2 => w.push(&MarkerRow { name, start_ns, end_ns, ..Default::default() }),
                    _ => w.push(&ApiCallRow { name, start_ns, end_ns, correlation_id: Some(id), ..Default::default() }),
                }.unwrap();
            }
        });
        let device = explain(&folder).devices.remove(0);
        let naive = |from: i64, to: i64| {
            let mut times = [0; 4];
            for at in from..to {
                let running = work.iter().filter(|it| it.1 <= at && at < it.1 + it.2);
                times[running.map(|it| it.0).min().unwrap_or(3)] += 1;
            }
            times
        };
        let found = |it: Breakdown| [it.compute_ns, it.communication_ns, it.copy_ns, it.idle_ns()];
        let trace = Trace::open(folder.join("t.wavetap")).unwrap();
        let usage = Analysis::of(&trace).unwrap().devices[0].usage;
        prop_assert_eq!((device.wall.busy_ns(), device.wall.idle_ns()), (usage.busy_ns, usage.idle_ns));
        prop_assert_eq!(found(device.wall), naive(device.start_ns, device.end_ns));
        let steps = device.steps.map_or(Vec::new(), |steps| steps.list);
        prop_assert!(steps.windows(2).all(|pair| pair[0].end_ns == pair[1].start_ns));
        for step in steps {
            prop_assert_eq!(found(step.wall), naive(step.start_ns, step.end_ns));
        }
    }
}

/// Twelve layers that are all alike, between a first and a last kernel.
fn model(p: &mut Program) {
    p.launch("embed", 50);
    (0..12).for_each(|_| ["norm", "gemm", "gelu", "gemm"].iter().for_each(|it| p.launch(it, 100)));
    p.launch("loss", 50);
}

#[test]
fn markers_give_steps_with_warm_up_and_outliers() {
    let folder = run(|p| {
        p.launch("set_up", 10);
        for index in 0..20 {
            p.range(&format!("ProfilerStep#{index}"), |p| {
                p.now += [(0, 90_000), (1, 5000), (11, 20_000)]
                    .iter()
                    .find(|it| it.0 == index)
                    .map_or(0, |it| it.1);
                p.range("forward", model);
                p.synchronize();
            });
        }
        p.launch("save", 10_000);
    });
    let steps = explain(&folder).devices.remove(0).steps.unwrap();
    assert_eq!(steps.source, StepSource::Markers("ProfilerStep#N".into()));
    assert_eq!((steps.warm_up, steps.count, steps.work), (2, 18, 18 * 50));
    assert_eq!((steps.min_ns, steps.p75_ns, steps.max_ns), (4_907_000, 4_907_000, 24_907_000));
    assert_eq!((steps.outlier_count, steps.outliers[0].index), (1, 11));
    let text = folder.stdout("report t.wavetap");
    assert!(
        text.contains("Step 11 of device 0 took 24.9ms: 14.5ms over the mean in idle: host"),
        "{text}"
    );
}

#[test]
fn a_host_that_runs_ahead_does_not_shorten_steps() {
    let steps =
        steps(|p| (0..1500).for_each(|_| p.range("iteration", |p| p.launch("a", 70)))).unwrap();
    assert_eq!((steps.count, steps.min_ns, steps.max_ns), (1500, 70_000, 70_000));
    assert_eq!(steps.list.len(), 1000);
}

#[test]
fn the_order_of_kernels_gives_steps_and_not_layers() {
    for waits in [false, true] {
        let steps = steps(|p| {
            (0..7).for_each(|_| p.launch("fill", 10));
            for _ in 0..9 {
                model(p);
                waits.then(|| p.synchronize());
            }
        });
        let steps = steps.unwrap();
        assert_eq!((&steps.source, steps.list.len()), (&StepSource::Kernels, 9));
        assert!(steps.list.iter().all(|step| step.work == 50 && step.wall.compute_ns == 4_900_000));
    }
}

#[test]
fn a_graph_of_like_kernels_is_one_step() {
    let replay = |p: &mut Program| {
        p.call("cudaGraphLaunch", 5);
        (0..25).for_each(|_| p.kernel("same", 10, KernelRow::default()));
    };
    let replayed = steps(|p| (0..40).for_each(|_| replay(p))).unwrap();
    assert_eq!((replayed.count, replayed.work), (40, 1000));
    assert_eq!(steps(replay), None);
}

#[test]
fn work_that_does_not_repeat_has_no_steps() {
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(steps(|p| (0..2000).for_each(|_| p.launch(&random.u8(..6).to_string(), 10))), None);
}

#[test]
fn trees_have_inclusive_self_and_inferred_time() {
    let folder = run(|p| {
        for (path, operator, stack, attribution, time) in [
            ("step 1", "", "main\ntrain\nzero", "", 10),
            ("step 1\nforward", "aten::mm", "main\ntrain\nforward", "", 300),
            ("step 2\nforward", "", "main\ntrain\nforward", "", 100),
            ("step 2\nback\u{1b}ward", "aten::mm", "worker", "inferred", 500),
            ("", "", "", "", 90),
        ] {
            let [marker_path, operator, stack, attribution] = [path, operator, stack, attribution]
                .map(|it| p.name(it).filter(|_| !it.is_empty()));
            p.kernel(
                "k",
                time,
                KernelRow { marker_path, operator, stack, attribution, ..Default::default() },
            );
        }
    });
    let expected = "\
DEVICE TIME BY MARKER  share  total    self  work  inferred
~ step N               91.0%  910µs  10.0µs     4     500µs
  ~ back\\u{1b}ward     50.0%  500µs     0ns     1     500µs
    ~ aten::mm         50.0%  500µs   500µs     1     500µs
  forward              40.0%  400µs   100µs     2       0ns
    aten::mm           30.0%  300µs   300µs     1       0ns
~ Includes work from threads with no range open, which got the main thread's.
9.0% of the time is in none of them.

DEVICE TIME BY STACK  share   total    self  work
worker                50.0%   500µs   500µs     1
… train               41.0%   410µs     0ns     3
  forward             40.0%   400µs   400µs     2
  zero                 1.0%  10.0µs  10.0µs     1
";
    let text = folder.stdout("report t.wavetap");
    assert!(text.contains(expected), "{text}");
}

#[test]
fn idle_gaps_show_what_the_launching_thread_ran() {
    let folder = run(|p| {
        let sample = |p: &mut Program, tid, stack: &str| {
            let (stack, time_ns) = (p.name(stack), T0 + p.now * US);
            let row = CpuSampleRow {
                tid,
                stack,
                time_ns,
                period_ns: Some(1_000_000),
                ..Default::default()
            };
            p.writer.push(&row).unwrap();
            p.now += 1000;
        };
        p.launch("a", 500);
        sample(p, None, "main\nwhile_busy");
        ["main\ndecode\n0xc13 ([vdso])", "main\nload\ndecode", "main\nload\ndecode", "main\nlog"]
            .into_iter()
            .for_each(|it| sample(p, None, it));
        sample(p, Some(7), "other_thread");
        p.launch("b", 10);
        p.now += 100;
        sample(p, None, "main\nafter_the_end");
    });
    let expected = json!([
        {"function": "decode", "time_ns": 3_000_000, "stack": "main\nload\ndecode"},
        {"function": "log", "time_ns": 1_000_000, "stack": "main\nlog"},
    ]);
    assert_eq!(folder.json()["timelines"][0]["idle_functions"], expected);
    assert!(
        folder.stdout("report t.wavetap").contains("\ndecode                  75.0%   3.00ms\n")
    );
}

/// Each host's device is bound by launches, and the later ones more so.
fn job(hosts: std::ops::Range<i64>) -> Folder {
    Folder::with(|writer| {
        for process in hosts {
            let host = Some(writer.name(&format!("node{process:04}")));
            let mut p = Program { host, process, ..Program::new(writer) };
            let marker_path = p.name("step\nlayer");
            for index in 0..24 {
                p.call("cudaLaunchKernel", 100 + process / 10);
                p.kernel(
                    ["a", "b", "c"][index % 3],
                    10,
                    KernelRow { marker_path, ..Default::default() },
                );
            }
        }
    })
}

#[test]
fn hosts_merge_after_a_trip_through_json() {
    let mut merged = explain(&job(2..30));
    let json = serde_json::to_string(&explain(&job(0..2))).unwrap();
    merged.merge(serde_json::from_str(&json).unwrap());
    let whole = explain(&job(0..30));
    assert_eq!(whole.findings.len(), 30);
    assert_eq!((&merged.findings, &merged.by_marker), (&whole.findings, &whole.by_marker));
    let walls = |it: &Explanation| {
        it.devices.iter().map(|it| (it.host.clone(), it.wall)).collect::<Vec<_>>()
    };
    assert_eq!(walls(&merged), walls(&whole));
}

#[test]
fn the_text_stays_short_with_1024_devices() {
    let text = job(0..1024).stdout("report t.wavetap");
    assert!(text.lines().count() < 100, "{text}");
    assert!(
        text.contains("node1020:0, the worst of 1,024") && text.contains("mean of 1,024"),
        "{text}"
    );
}

#[test]
fn the_breakdown_agrees_with_holistic_trace_analysis() {
    let (Some(torch), Some(data)) = (needs::torch(), needs::shared_data()) else { return };
    let files = ["h100-bert-small.json.gz", "vllm-decode-graph.json.gz"]
        .map(|it| data.join("kineto").join(it));
    let script = repository().join("testbed/support/hta_breakdown.py");
    let theirs = stdout_of(Command::new(torch.path()).arg(script).args(&files));
    let theirs: Vec<[f64; 3]> = serde_json::from_str(theirs.lines().last().unwrap()).unwrap();
    assert_eq!(theirs.len(), files.len());
    for (file, theirs) in files.iter().zip(theirs) {
        let mut report = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        let report: Value =
            serde_json::from_str(&stdout_of(report.args(["report", "--format=json"]).arg(file)))
                .unwrap();
        let wall: Breakdown =
            serde_json::from_value(report["timelines"][0]["wall"].clone()).unwrap();
        let ours = [wall.compute_ns, wall.busy_ns() - wall.compute_ns, wall.idle_ns()]
            .map(|ns| ns as f64 / 1e3);
        let is_near =
            ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() <= 0.01 * theirs);
        assert!(is_near, "{file:?}: {ours:?} here, and {theirs:?} there");
    }
}
