//! `report --format html`, in Chromium.

use serde_json::{Value, json};
use wavetap_testbed::needs;
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::*;

use crate::counted::{GEMM, Launch, describe};
use crate::{Folder, T0, names, small};

const HOSTILE: &str = "</script><img src=x onerror=\"window.ran=1\"><!--<script>/* data */";
const SECTIONS: &str = "[...document.querySelectorAll('section')].map(it => it.id).join()";

/// Gives the scripts' values. The page must neither complain nor ask for anything.
fn visit(fill: impl FnOnce(&mut TraceWriter), steps: &[&str]) -> Option<Value> {
    let (browser, folder) = (needs::browser()?, Folder::with(fill));
    folder.stdout("report t.wavetap --format html -o report.html");
    let mut seen = browser.visit(folder.join("report.html"), steps);
    assert_eq!([&seen["errors"], &seen["requests"]], [&json!([]); 2]);
    Some(seen["results"].take())
}

fn texts(selector: &str) -> String {
    format!("[...document.querySelectorAll('{selector}')].map(it => it.textContent)")
}

fn focus(selector: &str) -> String {
    format!("document.querySelector('{selector}').focus()")
}

#[test]
fn the_keyboard_reaches_everything() {
    let (kernels, window) = (texts("#kernels td button"), texts("#timeline .controls span"));
    let (search, timeline, flame) =
        (focus("#kernels input"), focus("canvas"), focus(".flame button"));
    let (readouts, boxes, details) =
        (texts(".readout"), texts(".flame button"), texts(".detail pre"));
    let ink = "getComputedStyle(document.body).color";
    #[rustfmt::skip]
    let steps = [
        SECTIONS, &texts("#verdict p"), ink, "keys:Tab Enter", ink,
        &kernels, &search, "keys:Tab Enter", &kernels,
        &search, "keys:G e", &kernels, "document.querySelector('#kernels td button').click()", &details,
        &window, &timeline, "keys:+ + ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft", &window,
        &flame, "keys:ArrowRight Enter", &boxes, &readouts,
    ];
    let Some(results) = visit(small, &steps) else { return };
    let results: Vec<_> = results.as_array().unwrap().iter().filter(|it| !it.is_null()).collect();
    let expected = json!([
        "verdict,findings,wall-time,timeline,flame-graph,kernels,copies,calls,markers,marks",
        ["Complete: nothing was lost."],
        "rgb(27, 32, 40)",
        "rgb(227, 231, 238)",
        ["gemm", "add"],
        ["add", "gemm"],
        ["gemm"],
        ["gemm"],
        ["12 ms from 0 ns"],
        ["3 ms from 2.1 ms"],
        ["all device time", "gemm"],
        ["gemm: 2 ms, from 2 ms", "gemm: 5 ms, 71.4%; self 5 ms; 2 kernels and copies"],
    ]);
    assert_eq!(json!(results), expected);
}

#[test]
fn hostile_names_stay_text_in_every_part() {
    let fill = |w: &mut TraceWriter| {
        let [name] = names(w, [HOSTILE]);
        let host = name;
        w.push(&ProcessRow { host, command: name, ..Default::default() }).unwrap();
        w.push(&LossRow { host, kind: name, reason: name, ..Default::default() }).unwrap();
        // Enough for buckets, with steps and a finding.
        for at in 0..35_000 {
            let (start_ns, device) = (T0 + 10_000 * at, Some(0));
            let (end_ns, correlation_id) = (Some(start_ns + 9000), Some(at));
            let call = ApiCallRow { host, name, start_ns, end_ns, ..Default::default() };
            w.push(&ApiCallRow { correlation_id, ..call }).unwrap();
            let (start_ns, end_ns) = (end_ns, Some(start_ns + 9500));
            let kernel = KernelRow { host, name, device, start_ns, end_ns, ..Default::default() };
            w.push(&KernelRow { correlation_id, marker_path: name, stack: name, ..kernel })
                .unwrap();
        }
        let launch = Launch { name: HOSTILE, process: 2, ..GEMM };
        launch.write(w, &[("flops_per_byte", &[2.0]), ("flops_per_second", &[1e9])]);
        [HOSTILE, "A=1"].iter().for_each(|position| launch.value(w, HOSTILE, position, 1.0));
    };
    let foreign = "[document.images.length, document.scripts.length, 'ran' in window]";
    let open = "document.querySelector('#kernels td button').click()";
    let [label, name, command, verdict] =
        ["#kernels td button", ".detail pre", "header code", ".bad"].map(texts);
    let steps = [SECTIONS, open, foreign, &label, &name, &command, &verdict];
    let Some(results) = visit(fill, &steps) else { return };
    let sections = "verdict,findings,wall-time,timeline,flame-graph,roofline,counters-by-dimension,kernels,calls";
    // A row's label has 60 columns, and its detail has the whole name.
    let label = format!("{}…", &HOSTILE[..59]);
    assert_eq!(
        results,
        json!([sections, null, [0, 2, false], [label], [HOSTILE], [HOSTILE], ["Incomplete:"]])
    );
}

#[test]
fn counters_give_a_roofline_and_a_heat_map() {
    let fill = |w: &mut TraceWriter| {
        for (id, name, rate, share) in [(2, "fp64", 57e12, 95.0), (3, "bf16", 720e12, 90.0)] {
            let rates: [(_, &[_]); 2] =
                [("flops_per_second", &[rate]), ("tensor_share_of_peak", &[share])];
            Launch { id, name, ..GEMM }.write(w, &rates);
        }
        describe(w, ["TCC_HIT", "", "XCC=2,INSTANCE=2", ""]);
        for (id, scale) in [(0, 1.0), (1, 3.0)] {
            let launch = Launch { id, ..GEMM };
            let rates: [(_, &[_]); 5] = [
                ("flops_per_byte", &[20.0]),
                ("flops_per_second", &[30e12]),
                ("fp32_share_of_peak", &[50.0]),
                ("dram_bandwidth", &[1.5e12]),
                ("dram_share_of_peak", &[50.0]),
            ];
            launch.write(w, &rates);
            for (at, hits) in [(3, 40.0), (0, 10.0), (1, 20.0), (2, 30.0)] {
                let position = format!("XCC={},INSTANCE={}", at / 2, at % 2);
                launch.value(w, "TCC_HIT", &position, scale * hits);
            }
        }
    };
    let roofs = texts("#roofline text") + ".filter(it => it.includes(':'))";
    let steps = [&*roofs, &focus("circle"), &texts("#roofline .readout"), &texts(".heat tr > *")];
    let Some(results) = visit(fill, &steps) else { return };
    let expected = json!([
        ["FP32: 60TFLOP/s", "tensor cores: 800TFLOP/s", "memory: 3TB/s"],
        null,
        ["gemm: 30TFLOP/s at 20 FLOP/byte"],
        ["INSTANCE", "0", "1", "XCC=0", "20", "40", "XCC=1", "60", "80"],
    ]);
    assert_eq!(results, expected);
}

#[test]
fn an_empty_trace_has_a_verdict() {
    let Some(results) = visit(|_| (), &[SECTIONS]) else { return };
    assert_eq!(results, json!(["verdict"]));
}
