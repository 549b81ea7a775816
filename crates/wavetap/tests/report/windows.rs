//! A trace of `record --window` must not pass off its pauses as the program's.

use serde_json::json;
use wavetap_analysis::explain::{Explanation, Rule};
use wavetap_analysis::memory::Pool;
use wavetap_analysis::{Analysis, PAUSED_ALLOCATIONS};
use wavetap_testbed::stdout_of;
use wavetap_trace::Trace;
use wavetap_trace::schema::*;

use crate::explained::{Program, run};
use crate::{Folder, T0};

const KERNELS_A_STEP: i64 = 10;
const WINDOWS: i64 = 8;

fn now_ns(p: &Program) -> i64 {
    T0 + p.now * 1000
}

/// Runs `window` a minute apart. It gives the time at which recording went off.
fn windows(mut window: impl FnMut(&mut Program, i64) -> i64) -> Folder {
    run(|p| {
        let kind = p.name(PAUSED_ALLOCATIONS);
        p.writer.push(&OmissionRow { kind, ..Default::default() }).unwrap();
        for index in 0..WINDOWS {
            p.now = index * 60_000_000;
            let (start_ns, end_ns) = (now_ns(p), Some(window(p, index)));
            p.writer.push(&RecordingSpanRow { start_ns, end_ns, ..Default::default() }).unwrap();
        }
    })
}

/// Each window has the tail of a step, 20 whole ones of 1 ms, and the head of another.
fn training(kernel_us: i64, has_markers: bool) -> Folder {
    let launch = move |p: &mut Program, kernels: std::ops::Range<i64>| {
        for kernel in kernels {
            p.launch(&format!("kernel{kernel}"), kernel_us);
            p.now += 95;
        }
    };
    let step = |p: &mut Program, body: &mut dyn FnMut(&mut Program)| match has_markers {
        true => p.range("step", body),
        false => body(p),
    };
    windows(|p, index| {
        // What was launched in the pause still runs.
        p.now += 5000;
        launch(p, 2 + index % 3..KERNELS_A_STEP);
        (0..20).for_each(|_| step(p, &mut |p| launch(p, 0..KERNELS_A_STEP)));
        let mut end_ns = 0;
        step(p, &mut |p| {
            launch(p, 0..6);
            end_ns = now_ns(p);
            p.now += 400;
        });
        end_ns
    })
}

fn open(folder: &Folder) -> Trace {
    Trace::open(folder.join("t.wavetap")).unwrap()
}

#[test]
fn no_step_is_spliced_and_a_busy_device_is_not_idle() {
    for has_markers in [true, false] {
        let explanation = Explanation::of(&open(&training(100, has_markers))).unwrap();
        let (device, steps) = (&explanation.devices[0], explanation.devices[0].steps.as_ref());
        let steps = steps.unwrap();
        assert!(
            (19 * WINDOWS as u64..=21 * WINDOWS as u64).contains(&steps.count),
            "{}",
            steps.count
        );
        assert_eq!((steps.min_ns, steps.max_ns, steps.outlier_count), (1_000_000, 1_000_000, 0));
        assert_eq!((device.wall.idle_ns(), &explanation.findings[..]), (0, &[][..]));
    }
}

#[test]
fn a_pause_is_no_gap_in_a_finding_or_its_sql() {
    let folder = training(10, true);
    let findings = Explanation::of(&open(&folder)).unwrap().findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding.rule, Rule::LaunchBound);
    assert_eq!(finding.figure("gap_ns"), 90_000.0 * finding.figure("gaps"));
    let answer = stdout_of(folder.command("query t.wavetap --format=json").arg(&finding.sql));
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&answer).unwrap(),
        json!([finding.evidence])
    );
}

#[test]
fn what_was_freed_in_a_pause_is_no_leak() {
    let folder = windows(|p, address| {
        let (operation, time_ns) = (p.name("allocate"), now_ns(p) + 1);
        let (address, bytes) = (Some(address), Some(100));
        let row = AllocationRow { operation, time_ns, address, bytes, ..Default::default() };
        p.writer.push(&row).unwrap();
        time_ns + 1000
    });
    assert_eq!(Pool::all(&open(&folder)).unwrap()[0].peak.bytes, 100);
    let text = folder.stdout("report t.wavetap --memory");
    assert!(text.contains("Only what was allocated within a window"), "{text}");
}

#[test]
fn diff_warns_of_pauses() {
    let text = training(100, true).stdout("diff t.wavetap t.wavetap");
    assert!(text.contains("has pauses"), "{text}");
}

#[test]
fn a_straggler_is_named_and_the_edge_of_a_window_is_no_hang() {
    let folder = windows(|p, index| {
        let [communicator, operation, name] =
            ["world", "all_reduce", "ncclKernel"].map(|it| p.name(it));
        for (sequence, process) in (0..10).flat_map(|it| [(it, 0), (it, 1)]).chain([(10, 0)]) {
            p.correlation += 1;
            let (tid, correlation_id, at_ns) = (Some(1), Some(p.correlation), now_ns(p));
            let asked =
                CollectiveRow { process, tid, correlation_id, communicator, ..Default::default() };
            let (ranks, number) = (Some(2), Some(1000 * index + sequence + 1));
            p.writer.push(&CollectiveRow { operation, ranks, sequence: number, ..asked }).unwrap();
            if sequence < 10 {
                // The second rank comes half a millisecond late.
                let [start_ns, end_ns] =
                    [500_000 * process, 900_000].map(|it| Some(at_ns + 1_000_000 * sequence + it));
                let kernel = KernelRow { process, tid, correlation_id, name, ..Default::default() };
                p.writer.push(&KernelRow { start_ns, end_ns, ..kernel }).unwrap();
            }
        }
        if index == 0 {
            for process in 0..2 {
                let (rank, world_size) = (Some(process), Some(2));
                p.writer
                    .push(&ProcessRow { process, rank, world_size, ..Default::default() })
                    .unwrap();
            }
            p.writer.push(&LossRow::default()).unwrap();
        }
        now_ns(p) + 10_000_000
    });
    let ranks = Analysis::of(&open(&folder)).unwrap().ranks;
    assert_eq!(Vec::from_iter(ranks.stragglers.iter().map(|it| it.rank)), [Some(1)]);
    assert_eq!(ranks.stalled_collectives, []);
}
