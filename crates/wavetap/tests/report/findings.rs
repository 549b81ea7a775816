//! Each rule at its edges, on traces written row by row. `attribution/faults.rs` records real ones.

use std::process::Command;

use serde_json::Value;
use wavetap_testbed::stdout_of;
use wavetap_trace::schema::*;

use crate::Folder;
use crate::explained::{Program, run};

/// The rules that are raised, in order. The SQL of each must give its evidence.
#[track_caller]
fn raised(folder: &Folder) -> Vec<String> {
    let findings = folder.json()["findings"].take();
    let rules = findings.as_array().unwrap().iter().map(|finding| {
        let mut query = folder.command("query t.wavetap --format json");
        let rows: Value =
            serde_json::from_str(&stdout_of(query.arg(finding["sql"].as_str().unwrap()))).unwrap();
        for (name, figure) in finding["evidence"].as_object().unwrap() {
            let difference = rows[0][name].as_f64().unwrap() - figure.as_f64().unwrap();
            assert!(difference.abs() < 1e-9, "{name}: {finding:#} {rows:#}");
        }
        finding["rule"].as_str().unwrap().to_owned()
    });
    rules.collect()
}

/// Ten steps, after a slow first one and set-up that would be a finding if it counted.
fn looped(step: impl Fn(&mut Program)) -> Folder {
    run(|p| {
        p.writer.push(&DeviceRow { compute_units: Some(132), ..Default::default() }).unwrap();
        (0..4).for_each(|_| p.upload(1 << 30, "pageable", 100_000));
        p.synchronize();
        for index in 0..11 {
            p.range("step", |p| {
                p.now += if index == 0 { 900_000 } else { 0 };
                step(p);
            });
        }
    })
}

#[test]
fn a_healthy_loop_has_none() {
    let folder = looped(|p| {
        p.upload(1 << 20, "pinned", 100);
        p.upload(8, "pageable", 2);
        (0..50).for_each(|_| p.launch("gemm", 100));
        p.synchronize();
        p.now += 100;
    });
    assert_eq!(raised(&folder), [""; 0]);
    assert!(folder.stdout("report t.wavetap").contains("\nNo findings.\n"));
}

#[test]
fn the_gaps_inside_a_graph_are_not_those_of_launches() {
    let kernels = |is_graph| {
        looped(move |p| {
            for index in 0..100 {
                if is_graph && index > 0 {
                    p.now += 20
                } else {
                    p.call("launch", 20)
                }
                p.kernel("add", 5, KernelRow::default());
            }
        })
    };
    assert_eq!(raised(&kernels(false)), ["launch_bound"]);
    assert_eq!(raised(&kernels(true)), [""; 0]);
}

#[test]
fn slow_launches_count_if_each_step_has_many() {
    let slow = |launches| {
        looped(move |p| {
            for _ in 0..launches {
                p.call("launch", 1000);
                p.kernel("add", 5, KernelRow::default());
            }
        })
    };
    assert_eq!(raised(&slow(5)), ["launch_bound"]);
    assert_eq!(raised(&slow(4)), [""; 0]);
}

#[test]
fn findings_go_by_the_time_at_stake() {
    let folder = looped(|p| {
        p.upload(1 << 24, "pageable", 4000);
        p.synchronize();
        p.now += 3000;
        for _ in 0..100 {
            p.now += 15;
            p.upload(4, "pinned", 2);
        }
        p.call("cudaMalloc", 600);
        p.call("cudaFree", 400);
        p.now += 5000;
    });
    let expected =
        ["host_work", "pageable_copies", "synchronisation", "tiny_copies", "allocation_in_loop"];
    assert_eq!(raised(&folder), expected);
}

#[test]
fn a_small_grid_counts_unless_it_is_short_or_communicates() {
    let grid = |name: &'static str, blocks, time| {
        looped(move |p| {
            p.call("launch", 1);
            p.kernel(
                name,
                time,
                KernelRow { grid_x: Some(blocks), grid_y: Some(2), ..Default::default() },
            );
        })
    };
    assert_eq!(raised(&grid("scan", 33, 1000)), ["small_grid"]);
    for (name, blocks, time) in
        [("scan", 34, 1000), ("scan", 1, 49), ("ncclDevKernel_SendRecv", 1, 1000)]
    {
        assert_eq!(raised(&grid(name, blocks, time)), [""; 0]);
    }
}

const HOSTILE: &str = "it's \"$(exit 1)\" `k`!\n\u{1b}[2J\\";

fn counted(counter: &'static str, values: &'static [f64]) -> Folder {
    looped(|p| {
        p.now += 30_000; // Gaps of a counted run are no finding.
        p.call("launch", 5);
        p.kernel(HOSTILE, 50_000, KernelRow { serialised: Some(1), ..Default::default() });
        for (&value, index) in values.iter().zip(0..) {
            let (counter, position) = (p.name(counter), p.name(&format!("SE={index}")));
            let row = CounterRow { counter, position, value: Some(value), ..Default::default() };
            p.writer
                .push(&CounterRow { device: Some(0), dispatch_id: Some(p.correlation), ..row })
                .unwrap();
        }
        p.synchronize();
    })
}

#[test]
fn counters_show_limits_and_imbalance() {
    for (counter, bad, good, rule) in [
        ("dram_share_of_peak", &[88.5][..], &[59.0][..], "memory_bound"),
        ("VALUBusy", &[60.0], &[12.0], "compute_bound"),
        ("sm_imbalance", &[3.0], &[1.1], "imbalance"),
        ("SQ_WAVES", &[9.0, 1.0, 2.0], &[5.0, 4.0, 4.0], "imbalance"),
    ] {
        assert_eq!(raised(&counted(counter, bad)), [rule]);
        assert_eq!(raised(&counted(counter, good)), [""; 0]);
    }
}

#[test]
fn the_printed_query_can_be_pasted_into_a_shell() {
    let folder = counted("dram_share_of_peak", &[88.5]);
    let text = folder.stdout("report t.wavetap");
    assert!(!text.contains('\u{1b}'), "{text}");
    let (_, arguments) = text.split_once("  wavetap query").unwrap();
    let script = format!("\"$0\" query --format csv {}", arguments.split_once("\n\n").unwrap().0);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_wavetap")]).current_dir(folder.join(""));
    assert_eq!(stdout_of(&mut shell), "dispatches,value\n11,88.5\n");
}
