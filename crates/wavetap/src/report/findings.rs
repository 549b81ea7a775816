//! Findings in words.

use std::path::Path;

use serde::Serialize;
use wavetap_analysis::explain::{Explanation, Finding, Rule};

use super::explanation::device_label;
use super::page::Page;
use super::shorten::shorten;
use super::units;

/// How many the text shows, unless all rows are asked for.
const MAX_FINDINGS: usize = 5;
const NAME_WIDTH: usize = 60;

/// A finding as every format shows it. The names are those of the JSON report, and stay.
#[derive(Serialize)]
pub(super) struct Worded<'a> {
    pub(super) title: &'static str,
    /// The evidence as a sentence.
    pub(super) summary: String,
    pub(super) next_step: &'static str,
    /// On how many devices it was found. The rest is about the one with the most time at stake.
    pub(super) devices: usize,
    #[serde(flatten)]
    pub(super) finding: &'a Finding,
}

/// The most time at stake first.
pub(super) fn worded(explanation: &Explanation) -> Vec<Worded<'_>> {
    let worded = explanation.distinct_findings().into_iter().map(|(finding, devices)| {
        let (title, next_step) = advice(finding.rule);
        Worded { title, summary: summary(finding), next_step, devices, finding }
    });
    worded.collect()
}

pub(super) fn write(page: &mut Page, explanation: &Explanation, path: &Path, top: usize) {
    if explanation.devices.is_empty() {
        return;
    }
    let all = worded(explanation);
    page.blank();
    if all.is_empty() {
        return page.line("No findings.");
    }
    let shown = &all[..all.len().min(if top == usize::MAX { top } else { top.min(MAX_FINDINGS) })];
    page.line("FINDINGS");
    for (Worded { title, summary, next_step, devices, finding }, number) in shown.iter().zip(1..) {
        if number > 1 {
            page.blank();
        }
        let at_stake = units::duration(finding.at_stake_ns as f64);
        let share = units::share(finding.at_stake_ns as f64, finding.of_ns as f64);
        let mut place = device_label(&finding.host, finding.device, &explanation.devices);
        if *devices > 1 {
            place += &format!(", the worst of {}", units::count(*devices as u64));
        }
        page.paragraph(&format!(
            "{number}. {title}: {at_stake} at stake, {share} of the time of {place}."
        ));
        page.paragraph(&format!("  {summary}"));
        page.paragraph(&format!("  Next: {next_step}"));
        page.query(path, &finding.sql);
    }
    if let more @ 1.. = all.len() - shown.len() {
        page.paragraph(&format!("… {more} more; --all lists them."));
    }
}

fn summary(finding: &Finding) -> String {
    let count = |name| units::count(finding.figure(name) as u64);
    let time = |name| units::duration(finding.figure(name));
    let mean = |name, count| units::duration(finding.figure(name) / finding.figure(count));
    let subject = finding.subject.as_deref().unwrap_or("(unnamed)");
    let subject = shorten(&[subject.into()], NAME_WIDTH).remove(0);
    let counted = || {
        let counter = finding.counter.as_deref().unwrap_or_default();
        (
            counter,
            units::number(finding.figure("value")),
            units::counted(finding.figure("dispatches") as u64, ["run", "runs"]),
        )
    };
    match finding.rule {
        Rule::LaunchBound => format!(
            "{} kernels ran for {} on average, and {} of them followed a gap, of {} on average.",
            count("kernels"),
            mean("kernel_ns", "kernels"),
            count("gaps"),
            mean("gap_ns", "gaps"),
        ),
        Rule::Synchronisation => format!(
            "The host waited {} in {} calls of {subject}, after which the device had nothing to do.",
            time("call_ns"),
            count("calls"),
        ),
        Rule::HostWork => {
            let sampled =
                finding.subject.as_ref().map(|_| format!(" The host was most often in {subject}."));
            format!(
                "The device stood still {} times, for {} on average.{}",
                count("gaps"),
                mean("gap_ns", "gaps"),
                sampled.unwrap_or_default(),
            )
        }
        Rule::PageableCopies => {
            format!(
                "{} copies from or to pageable memory took {}.",
                count("copies"),
                time("copy_ns")
            )
        }
        Rule::TinyCopies => format!(
            "{} copies of under 64 KiB took {}, and the gaps in front of them {}.",
            count("copies"),
            time("copy_ns"),
            time("gap_ns"),
        ),
        Rule::AllocationInLoop => format!(
            "{} calls to allocate and free took {}, most of it in {subject}.",
            count("calls"),
            time("call_ns"),
        ),
        Rule::SmallGrid => format!(
            "{subject} ran for {} with at most {} for {} compute units.",
            time("kernel_ns"),
            units::counted(finding.figure("most_blocks") as u64, ["block", "blocks"]),
            count("compute_units"),
        ),
        Rule::MemoryBound | Rule::ComputeBound => {
            let (counter, value, runs) = counted();
            format!("In {runs} of {subject}, {counter} was {value}% on average.")
        }
        Rule::Imbalance => {
            let (counter, value, runs) = counted();
            format!(
                "In {runs} of {subject}, the busiest instance did {value} times the mean, by {counter}."
            )
        }
    }
}

/// The title and the next step.
fn advice(rule: Rule) -> (&'static str, &'static str) {
    match rule {
        Rule::LaunchBound => (
            "Bound by launches",
            "Capture the step in a CUDA graph or a HIP graph, and replay that. In PyTorch, use \
             torch.cuda.graph, with capturable=True in the optimizer. Or give each kernel more to \
             do: fuse them, or take larger batches.",
        ),
        Rule::Synchronisation => (
            "Synchronisation drains the device",
            "Wait only when the host needs a result, and launch the next work first. In PyTorch, \
             .item(), .cpu() and printing a tensor all wait; torch.cuda.set_sync_debug_mode(1) \
             shows where.",
        ),
        Rule::HostWork => (
            "The device waits for the host",
            "Prepare the next step on other threads while this one runs, such as with more \
             DataLoader workers. `wavetap record --cpu-sample` shows what the host does.",
        ),
        Rule::PageableCopies => (
            "Copies of pageable memory",
            "Keep the data in pinned memory (cudaMallocHost, hipHostMalloc, or pin_memory=True in \
             PyTorch), and copy it asynchronously.",
        ),
        Rule::TinyCopies => (
            "Many tiny copies",
            "Gather the values in one buffer and copy that once, or keep them on the device.",
        ),
        Rule::AllocationInLoop => (
            "Allocation in the loop",
            "Allocate once before the loop and reuse the memory, or take it from a pool \
             (cudaMallocAsync, hipMallocAsync). In PyTorch, do not call empty_cache() in the loop.",
        ),
        Rule::SmallGrid => (
            "Grids too small for the device",
            "Split the work into at least as many blocks as there are compute units, or run several \
             of these kernels at once on different streams.",
        ),
        Rule::MemoryBound => (
            "A kernel is bound by memory",
            "Move fewer bytes: fuse it with its neighbours, use narrower types, or reuse data from \
             shared memory. Faster arithmetic will not help.",
        ),
        Rule::ComputeBound => (
            "A kernel is bound by arithmetic",
            "Do fewer or cheaper operations: lower the precision, use the tensor or matrix cores, \
             or change the algorithm. Fewer bytes will not help.",
        ),
        Rule::Imbalance => (
            "Imbalance across instances",
            "Cut the work into more and smaller blocks of equal cost, so that no unit is left with \
             the long ones.",
        ),
    }
}
