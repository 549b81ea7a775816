//! `wavetap diff`.

use serde_json::{Value, json};
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::*;

use crate::{Folder, T0, names};

/// A loop whose kernels run one after another while the host waits in a call.
#[derive(Clone, Copy)]
struct Loop {
    steps: i64,
    kernels_us: &'static [(&'static str, i64)],
    /// The part of a step in which the host works and the device goes on.
    hidden_us: i64,
    device: &'static str,
    version: i64,
    has_loss: bool,
}

const USUAL: Loop = Loop {
    steps: 40,
    kernels_us: &[("gemm", 800), ("softmax", 180), ("tiny", 20)],
    hidden_us: 200,
    device: "H100",
    version: 120_800,
    has_loss: false,
};

impl Loop {
    /// Each time varies by up to 2%, and the first step is twenty times as slow.
    fn write(self, w: &mut TraceWriter, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [host, name, runtime, call] = names(w, ["node", self.device, "cuda", "cudaMemset"]);
        w.push(&DeviceRow { host, name, ..Default::default() }).unwrap();
        let version = Some(self.version);
        w.push(&RuntimeInitRow { host, runtime, version, ..Default::default() }).unwrap();
        if self.has_loss {
            w.push(&LossRow { host, count: Some(1), ..Default::default() }).unwrap();
        }
        let mut now = T0;
        for step in 0..self.steps {
            let (start_ns, end_ns) = (now, Some(now + 1000 * self.hidden_us));
            w.push(&ApiCallRow { host, name: call, start_ns, end_ns, ..Default::default() })
                .unwrap();
            for &(name, us) in self.kernels_us {
                let ns = us * random.i64(980..=1020) * if step == 0 { 20 } else { 1 };
                let (name, start_ns, end_ns) = (Some(w.name(name)), Some(now), Some(now + ns));
                let device = Some(0);
                w.push(&KernelRow { host, device, name, start_ns, end_ns, ..Default::default() })
                    .unwrap();
                now += ns;
            }
            let [name, kind] = names(w, [&format!("step {step}"), "push_pop"]);
            let end_ns = Some(now);
            w.push(&MarkerRow { host, name, kind, start_ns, end_ns, ..Default::default() })
                .unwrap();
        }
    }
}

/// Has `t.wavetap`, and the others as `0.wavetap` and so on.
fn runs(others: &[Loop]) -> Folder {
    let folder = Folder::with(|writer| USUAL.write(writer, 99));
    for (seed, run) in others.iter().enumerate() {
        let mut writer = TraceWriter::create(folder.join(&format!("{seed}.wavetap"))).unwrap();
        run.write(&mut writer, seed as u64);
        writer.finish().unwrap();
    }
    folder
}

fn compare(after: Loop) -> (i32, Value) {
    let (status, json, _) =
        runs(&[after]).run("diff t.wavetap 0.wavetap --fail-over 5 --format json");
    (status, serde_json::from_str(&json).unwrap())
}

fn named<'a>(changes: &'a Value, name: &str) -> &'a Value {
    changes.as_array().unwrap().iter().find(|change| change["name"] == name).unwrap()
}

#[test]
fn a_longer_run_of_the_same_loop_is_no_change() {
    let (status, diff) = compare(Loop { steps: 300, ..USUAL });
    assert_eq!((status, &diff["times_per"], &diff["warnings"]), (0, &json!("step"), &json!([])));
    assert_eq!([&diff["before"]["steps"], &diff["after"]["steps"]], [39, 299]);
    assert!((diff["wall"][0]["before_ns"].as_f64().unwrap() / 1e6 - 1.0).abs() < 0.005);
    for change in ["kernels", "calls", "markers"].iter().flat_map(|it| diff[it].as_array().unwrap())
    {
        assert_eq!(change["count_changed"], false, "{change}");
        assert!(change["change_percent"].as_f64().unwrap().abs() < 3.0, "{change}");
    }
    assert_eq!(diff["markers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_slow_down_is_found_with_an_interval_around_the_truth() {
    let kernels_us = &[("gemm", 920), ("softmax", 180), ("tiny", 20)];
    let (status, diff) = compare(Loop { kernels_us, ..USUAL });
    assert_eq!((status, &diff["kernels"][0]["name"]), (4, &json!("gemm")));
    for (change, truth) in [(&diff["kernels"][0], 15.0), (&diff["wall"][0], 12.0)] {
        let [low, high] = [0, 1].map(|end| change["interval_percent"][end].as_f64().unwrap());
        assert!(low < truth && truth < high && high - low < 2.0, "{change}");
        assert_eq!(change["regression"], true);
    }
    assert_eq!(named(&diff["kernels"], "softmax")["regression"], false);
}

#[test]
fn what_is_small_or_hidden_or_under_the_threshold_is_no_regression() {
    let kernels_us = &[("gemm", 820), ("softmax", 180), ("tiny", 30)];
    let (status, diff) = compare(Loop { kernels_us, hidden_us: 400, ..USUAL });
    for change in
        [named(&diff["kernels"], "gemm"), named(&diff["kernels"], "tiny"), &diff["calls"][0]]
    {
        assert_eq!(change["status"], "slower", "{change}");
    }
    assert_eq!((status, &diff["regression"]), (0, &json!(false)));
}

#[test]
fn the_spread_between_runs_counts_as_noise() {
    let lasting = |kernels_us| Loop { kernels_us, ..USUAL };
    let times: [&[_]; 4] =
        [&[("gemm", 700)], &[("gemm", 900)], &[("gemm", 800)], &[("gemm", 1000)]];
    let folder = runs(&times.map(lasting));
    assert_eq!(folder.run("diff 0.wavetap 2.wavetap --fail-over 5%").0, 4);
    let text = folder
        .stdout("diff --before 0.wavetap 1.wavetap --after 2.wavetap 3.wavetap --fail-over 5");
    assert!(text.contains("within the noise.\nNo regression"), "{text}");
}

#[test]
fn names_that_come_go_or_change_in_count_are_listed() {
    let kernels_us = &[("gemm", 400), ("gemm", 400), ("a|`b`\n<i>@all", 200)];
    let folder = runs(&[Loop { kernels_us, ..USUAL }]);
    let text = folder.stdout("diff t.wavetap 0.wavetap");
    let line = |name| text.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(line("gemm").contains("40 to 80"), "{text}");
    assert!(line("softmax").ends_with("vanished") && line(r"a|`b`\n").ends_with("appeared"));
    let markdown = folder.stdout("diff t.wavetap 0.wavetap --format markdown");
    assert!(markdown.contains("\n| `` a\\|`b`\\n<i>@all `` | 0ns |"), "{markdown}");
}

#[test]
fn what_may_mislead_is_warned_of() {
    let (status, diff) =
        compare(Loop { device: "H200", version: 130_000, has_loss: true, ..USUAL });
    let expected = json!([
        "0.wavetap is incomplete, so its totals are too low; `wavetap check` says why.",
        "The runs differ in hardware: 1 × H100 before, 1 × H200 after.",
        "The runs differ in the version of cuda: 12.8.0 before, 13.0.0 after.",
    ]);
    assert_eq!((status, &diff["warnings"]), (0, &expected));
}

#[test]
fn runs_without_steps_are_compared_whole_and_claim_no_precision() {
    let folder = Folder::with(crate::small);
    let diff: Value =
        serde_json::from_str(&folder.stdout("diff t.wavetap t.wavetap --format json")).unwrap();
    assert_eq!(
        (&diff["times_per"], &diff["wall"][0]["status"]),
        (&json!("run"), &json!("unknown"))
    );
    assert_eq!(named(&diff["kernels"], "add")["interval_ns"], Value::Null);
    let empty = Folder::with(|_| ());
    assert!(empty.stdout("diff t.wavetap t.wavetap --fail-over 0").starts_with("No regression"));
    for wrong in ["diff t.wavetap", "diff --before t.wavetap", "diff a b --fail-over nan"] {
        assert_eq!(folder.run(wrong).0, 2, "{wrong}");
    }
}
