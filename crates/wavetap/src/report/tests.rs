//! The text, on real kernel names and at many widths.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use wavetap_analysis::Analysis;
use wavetap_analysis::explain::Explanation;
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::schema::{ApiCallRow, KernelRow, LossRow, MarkerRow};
use wavetap_trace::{JournalState, Trace, TraceWriter};

use super::shorten::shorten;
use super::terminal;

/// The kernels of PyTorch on an H100 and of vLLM on an MI300.
fn real_names() -> Option<Vec<String>> {
    let folder = needs::shared_data()?.join("kineto");
    let mut names = BTreeSet::new();
    for file in ["h100-bert-small.json.gz", "vllm-decode-graph.json.gz"] {
        let json = stdout_of(Command::new("gzip").arg("-dc").arg(folder.join(file)));
        let trace: Value = serde_json::from_str(&json).unwrap();
        let kernels =
            trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["cat"] == "kernel");
        names.extend(kernels.map(|kernel| kernel["name"].as_str().unwrap().to_owned()));
    }
    assert_eq!(names.len(), 35);
    Some(names.into_iter().collect())
}

fn assert_distinct_and_fit(labels: &[String], width: usize) {
    assert_eq!(labels.iter().collect::<BTreeSet<_>>().len(), labels.len(), "{labels:#?}");
    assert!(labels.iter().all(|label| label.width() <= width), "{width}: {labels:#?}");
}

/// A trace with a kernel, a call and a range of each name.
fn analysis_of(names: &[String], losses: i64) -> Analysis {
    Analysis::of(&trace_of(names, losses)).unwrap()
}

fn trace_of(names: &[String], losses: i64) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.wavetap");
    let mut writer = TraceWriter::create(&path).unwrap();
    for (index, name) in (1..).zip(names) {
        let name = Some(writer.name(name));
        for repeat in 1..4 {
            let (start_ns, end_ns) = (0, Some(index * repeat * 12_345));
            let kernel = KernelRow { device: Some(0), start_ns: Some(0), ..Default::default() };
            writer.push(&KernelRow { name, end_ns, marker: name, stack: name, ..kernel }).unwrap();
            writer.push(&ApiCallRow { name, start_ns, end_ns, ..Default::default() }).unwrap();
            writer.push(&MarkerRow { name, start_ns, end_ns, ..Default::default() }).unwrap();
        }
    }
    for index in 0..losses {
        let reason = Some(writer.name(&format!("cause {index} {}", "of many words ".repeat(9))));
        writer.push(&LossRow { reason, ..Default::default() }).unwrap();
    }
    writer.finish().unwrap();
    Trace::open(path).unwrap().owning(folder)
}

#[test]
fn real_names_stay_distinct_without_being_numbered() {
    let Some(names) = real_names() else { return };
    for width in 24..=130 {
        let labels = shorten(&names, width);
        assert_distinct_and_fit(&labels, width);
        assert!(!labels.iter().any(|label| label.contains(" #")), "{width}: {labels:#?}");
    }
}

#[test]
fn real_names_keep_what_they_compute_and_where_they_differ() {
    let Some(names) = real_names() else { return };
    let labels = shorten(&names, 38);
    for (in_name, in_label) in [
        ("CUDAFunctor_add", ["vectorized_elem", "CUDAFunctor_add"]),
        ("GeluCUDAKernelImpl", ["vectorized_elem", "GeluCUDAKernelImpl"]),
        ("CompareEqFunctor", ["vectorized_elem", "CompareEqFunctor"]),
        ("and_kernel_cuda", ["reduce_kernel", "and_kernel_cuda"]),
        ("direct_copy", ["elementwise_kernel", "direct_copy"]),
        ("gemm_relu", ["cutlass_80", "relu"]),
        ("MT448x32x64", ["Cijk_", "MT448x32"]),
        ("_swiglu", ["_matmul_ogs", "swiglu"]),
        ("vectorized_layer_norm", ["vectorized_layer_norm_kernel", "<"]),
    ] {
        let label = &labels[names.iter().position(|name| name.contains(in_name)).unwrap()];
        assert!(in_label.iter().all(|part| label.contains(part)), "{label} in {labels:#?}");
    }
}

#[test]
fn overloads_show_the_parameter_or_namespace_that_differs() {
    let names =
        ["first::scale(float*, int)", "first::scale(double*, int)", "second::scale(float*, int)"];
    let labels = shorten(&names.map(|name| format!("void library::{name}")), 30);
    for (label, part) in labels.iter().zip(["float", "double", "second"]) {
        assert!(label.starts_with("scale") && label.contains(part), "{labels:#?}");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_names_stay_distinct_and_fit(
        stem in "(void |a::|kernel_|<|>|\\(|\\)|, |::\\{lambda\\(x\\)#1\\}|…|行|e\u{301}|❤\u{fe0f}| #2){0,20}",
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[ab_<(é行 ]{0,3}"), 1..20),
        width in 8..70usize,
    ) {
        let edited = edits.iter().map(|(at, text)| {
            let (before, after) = stem.split_at(stem.floor_char_boundary(at.index(stem.len() + 1)));
            format!("{before}{text}{after}")
        });
        let names: Vec<_> = edited.collect();
        let labels = shorten(&names, width);
        prop_assert_eq!(labels.len(), names.len());
        assert_distinct_and_fit(&labels, width);
    }
}

#[test]
fn every_line_fits_the_terminal() {
    let Some(names) = real_names() else { return };
    let (analysis, path) = (analysis_of(&names, 2), Path::new("run.wavetap"));
    let explanation = Explanation::of(&trace_of(&names, 2)).unwrap();
    for width in [72, 80, 90, 100, 132, 200] {
        let report = terminal::report(&analysis, &explanation, path, width, usize::MAX);
        assert_eq!(report.matches(" stddev ").count(), 3, "{report}");
        for line in report.lines().chain(terminal::summary(&analysis, path, width).lines()) {
            assert!(line.width() <= width, "{width}: {line}");
        }
    }
}

#[test]
fn the_summary_is_short_and_its_commands_can_be_pasted() {
    let names: Vec<_> = (0..40).map(|index| format!("name{index}")).collect();
    let summary = terminal::summary(&analysis_of(&names, 0), Path::new("my run.wavetap"), 80);
    assert_eq!(summary.lines().count(), 25, "{summary}");
    assert!(summary.contains("KERNELS, top 5 of 40") && summary.contains("name35"), "{summary}");
    assert!(!summary.contains("name34"), "{summary}");
    assert!(summary.contains("\n  wavetap report 'my run.wavetap'\n"), "{summary}");
}

#[test]
fn only_check_lists_every_cause() {
    let (analysis, path) = (analysis_of(&[], 7), Path::new("run.wavetap"));
    let summary = terminal::summary(&analysis, path, 80);
    assert!(summary.contains("and 2 more") && !summary.contains("cause 5"), "{summary}");
    assert!(terminal::check(&analysis, path, 80).contains("cause 6"));
}

#[test]
fn a_journal_that_is_left_makes_a_trace_incomplete() {
    let mut analysis = analysis_of(&[], 0);
    for (journal, advice) in [
        (JournalState::Abandoned, "\n  wavetap finish run.wavetap\n"),
        (JournalState::Recording, "still being recorded"),
    ] {
        analysis.verdict.journal = journal;
        let text = terminal::check(&analysis, Path::new("run.wavetap"), 80);
        assert!(text.starts_with("Incomplete") && text.contains(advice), "{text}");
    }
}
