//! The verdict in words: what is missing, and what only looks as if it were.

use std::path::Path;

use wavetap_analysis::{Analysis, Coverage, Kind, Loss};
use wavetap_trace::JournalState;

use super::page::Page;
use super::shorten::shorten;
use super::{loose_ends, name_of, nouns, units};

/// How many names or processes a line lists before it trails off.
const EXAMPLES: usize = 3;
const EXAMPLE_WIDTH: usize = 40;

/// Writes the verdict with at most `most_losses` of its causes.
pub(super) fn write(page: &mut Page, analysis: &Analysis, path: &Path, most_losses: usize) {
    let verdict = &analysis.verdict;
    page.line(if verdict.is_complete() { "Complete: nothing was lost." } else { "Incomplete:" });
    for loss in verdict.losses.iter().take(most_losses) {
        page.paragraph(&format!("  {}", describe(loss)));
    }
    if let more @ 1.. = verdict.losses.len().saturating_sub(most_losses) {
        page.paragraph(&format!("  and {more} more, which `wavetap check` lists"));
    }
    match verdict.journal {
        JournalState::Folded => {}
        JournalState::Recording => page.paragraph("  It is still being recorded."),
        JournalState::Abandoned => {
            page.paragraph(
                "  The collector died, or could not write, and left its journal. wavetap's \
                 commands see everything that was recorded, but outside readers see only a part \
                 until you run:",
            );
            page.command("finish", path, "");
        }
    }

    if let Coverage { paused_ns: paused_ns @ 1.., recorded_ns, spans } = analysis.coverage {
        let [paused, recorded] = [paused_ns, recorded_ns].map(|ns| units::duration(ns as f64));
        let scope = if analysis.processes > 1 { "up to " } else { "" };
        page.paragraph(&format!("Recording was paused for {scope}{paused}, which is no loss."));
        if spans > 0 {
            let whose = if analysis.processes > 1 { "that process's" } else { "the" };
            let share = units::share(recorded_ns as f64, (recorded_ns + paused_ns) as f64);
            let spans = units::counted(spans, ["span", "spans"]);
            page.paragraph(&format!(
                "It covered {recorded} in {spans}, {share} of {whose} time. Totals are of that alone."
            ));
        }
    }
    for omission in &verdict.omissions {
        let count = omission.count.map(|count| units::count(count) + " ").unwrap_or_default();
        let kind = omission.kind.as_deref().unwrap_or("records");
        let reason = omission.reason.as_deref().unwrap_or("no reason given");
        page.paragraph(&format!(
            "Left out on purpose, which is no loss: {count}{kind}, as {reason}."
        ));
    }
    for kind in Kind::ALL {
        let groups = || analysis.groups(kind).iter().filter(|group| group.unfinished > 0);
        if let count @ 1.. = groups().map(|group| group.unfinished).sum() {
            let names: Vec<_> = groups().take(EXAMPLES + 1).map(name_of).collect();
            let names = examples(shorten(&names, EXAMPLE_WIDTH).into_iter());
            let count = units::counted(count, nouns(kind));
            page.paragraph(&format!("Unfinished, and so not timed: {count} ({names})."));
        }
    }
    super::ranks::stalls(page, &analysis.ranks, most_losses);
    loose_ends::write(page, analysis, most_losses);
    if !analysis.saw_gpu_runtime() {
        page.paragraph("No GPU runtime came up. If one should have, run `wavetap doctor`.");
    }
}

fn describe(loss: &Loss) -> String {
    let kind = loss.kind.as_deref().unwrap_or("records");
    let count = loss.count.map_or("count unknown".into(), |count| units::count(count) + " lost");
    let mut text =
        format!("{kind}, {count}: {}", loss.reason.as_deref().unwrap_or("no reason given"));
    if !loss.processes.is_empty() {
        let processes = loss.processes.iter().map(|(host, pid)| match host {
            Some(host) => format!("pid {pid} on {host}"),
            None => format!("pid {pid}"),
        });
        text += &format!(" ({})", examples(processes));
    }
    text
}

fn examples(mut all: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = all.by_ref().take(EXAMPLES).collect();
    shown.extend(all.next().map(|_| "…".into()));
    shown.join(", ")
}
