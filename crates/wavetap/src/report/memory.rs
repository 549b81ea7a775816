//! `report --memory`, as text and JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use wavetap_analysis::memory::{Holding, Moment, Origin, Pool, Sort};
use wavetap_analysis::{Analysis, Kind, PAUSED_ALLOCATIONS};

use super::page::{Page, column};
use super::terminal::heading;
use super::{units, verdict};

/// How many pools get more than a row, unless all rows are asked for.
const MAX_DETAILED: usize = 2;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A part of the names of its kernels, and a framework that keeps freed memory for itself.
const CACHING: [(&str, &str); 4] = [
    ("at::native", "PyTorch"),
    ("tensorflow::", "TensorFlow"),
    ("xla::", "XLA"),
    ("cupy_", "CuPy"),
];

/// The framework whose caching allocator hides single tensors in this trace.
fn caching_allocator(analysis: &Analysis, pools: &[Pool]) -> Option<&'static str> {
    if pools.iter().any(|pool| pool.memory == Sort::Tensors) {
        return None;
    }
    let names = analysis.groups(Kind::Kernel).iter().filter_map(|group| group.name.as_deref());
    let by_kernel =
        CACHING.into_iter().find(|(part, _)| names.clone().any(|name| name.contains(part)));
    let has_operator =
        pools.iter().flat_map(|pool| &pool.peak.live).any(|it| it.origin.operator.is_some());
    by_kernel.map(|(_, framework)| framework).or(has_operator.then_some("PyTorch"))
}

/// Writes one object.
pub(crate) fn json(analysis: &Analysis, pools: &[Pool], mut out: impl Write) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        complete: bool,
        within_windows: bool,
        caching_allocator: Option<&'a str>,
        pools: &'a [Pool],
    }
    let (complete, caching_allocator) =
        (analysis.verdict.is_complete(), caching_allocator(analysis, pools));
    let within_windows = analysis.verdict.omits(PAUSED_ALLOCATIONS);
    let report = Report { complete, within_windows, caching_allocator, pools };
    serde_json::to_writer_pretty(&mut out, &report)?;
    Ok(writeln!(out)?)
}

/// With at most `top` rows in each table.
pub(crate) fn text(
    analysis: &Analysis,
    pools: &[Pool],
    path: &Path,
    width: usize,
    top: usize,
) -> String {
    let mut page = Page::new(width);
    heading(&mut page, analysis, path);
    verdict::write(&mut page, analysis, path, top);
    page.blank();
    let one_host = pools.iter().all(|pool| pool.host == pools[0].host);
    let mut ranked: Vec<_> = pools.iter().collect();
    ranked.sort_by_key(|pool| {
        Reverse((pool.failure.is_some(), pool.memory != Sort::Pinned, pool.peak.bytes))
    });
    let shown = &ranked[..ranked.len().min(top)];
    if pools.is_empty() {
        page.paragraph("The trace has no allocations. torch.profiler writes them only with profile_memory=True.");
    } else {
        let columns = [
            column("peak", shown, |pool| units::bytes(pool.peak.bytes as f64)),
            column("allocations", shown, |pool| units::count(pool.allocations)),
            column("failed", shown, |pool| units::count(pool.failures)),
        ];
        page.table(
            "MEMORY",
            &shown.iter().map(|pool| label(pool, one_host)).collect::<Vec<_>>(),
            &columns,
        );
    }
    if let more @ 1.. = ranked.len() - shown.len() {
        page.paragraph(&format!("… {} more; --all lists them.", units::count(more as u64)));
    }
    if analysis.verdict.omits(PAUSED_ALLOCATIONS) {
        page.paragraph("Only what was allocated within a window counts, and only until that ends.");
    }
    if let Some(framework) = caching_allocator(analysis, pools).filter(|_| !pools.is_empty()) {
        page.paragraph(&format!(
            "{framework}'s caching allocator hides single tensors: these are the blocks that it took from \
             the driver, each under the code that first needed it."
        ));
    }
    for pool in shown.iter().take(if top == usize::MAX { top } else { MAX_DETAILED }) {
        details(&mut page, pool, &label(pool, one_host), top);
    }
    page.text
}

fn label(pool: &Pool, one_host: bool) -> String {
    let host = pool.host.as_ref().filter(|_| !one_host).map(|host| format!("{host}: "));
    let device = pool.device.map_or("any device".into(), |device| format!("device {device}"));
    host.unwrap_or_default()
        + &match pool.memory {
            Sort::Device => device,
            Sort::Tensors => format!("tensors on {device}"),
            Sort::Pinned => "pinned on the host".into(),
        }
}

fn details(page: &mut Page, pool: &Pool, label: &str, top: usize) {
    let since = |time_ns: i64| units::duration(time_ns.abs_diff(pool.start_ns) as f64);
    let peak = units::bytes(pool.peak.bytes as f64);
    page.blank();
    page.paragraph(&format!(
        "Memory of {label} over {}, with a peak of {peak} at {}:",
        since(pool.end_ns),
        since(pool.peak.time_ns)
    ));
    let bar = |&bytes: &u64| match bytes {
        0 => ' ',
        _ => BARS[((u128::from(bytes) * 8 - 1) / u128::from(pool.peak.bytes)) as usize],
    };
    page.line(&format!("|{}|", pool.bytes_over_time.iter().map(bar).collect::<String>()));
    if pool.unmatched_frees > 0 {
        let frees = units::counted(pool.unmatched_frees, ["free", "frees"]);
        page.paragraph(&format!(
            "{frees} had no allocation in the trace, so more was in use than is shown."
        ));
    }
    if let Some(failure) = &pool.failure {
        let Holding { origin, bytes, .. } = &failure.request;
        let places = [
            marker(origin).map(|it| format!(" in {it}")),
            frames(origin).map(|it| format!(" at {it}")),
        ];
        let [bytes, live] = [*bytes, failure.moment.bytes].map(|it| units::bytes(it as f64));
        let (places, time) =
            (places.into_iter().flatten().collect::<String>(), since(failure.moment.time_ns));
        page.blank();
        page.paragraph(&format!(
            "At {time}, with {live} live, a request for {bytes} failed{places}."
        ));
        live_at(page, "THE FAILURE", &failure.moment, top);
    }
    if pool.failure.as_ref().is_none_or(|failure| failure.moment.live != pool.peak.live) {
        live_at(page, "THE PEAK", &pool.peak, top);
    }
}

fn marker(origin: &Origin) -> Option<String> {
    let path = origin.marker_path.iter().flat_map(|path| path.lines());
    let names: Vec<_> = path.chain(origin.operator.as_deref()).collect();
    (!names.is_empty()).then(|| names.join(" > "))
}

/// The innermost three. Where there are Python's, those say more than the allocator's own.
fn frames(origin: &Origin) -> Option<String> {
    let stack = origin.stack.as_deref()?;
    let is_python = |frame: &str| frame.contains(".py");
    let frames = stack.lines().rev().filter(|frame| is_python(frame) || !is_python(stack));
    Some(frames.take(3).collect::<Vec<_>>().join(" < "))
}

fn live_at(page: &mut Page, when: &str, moment: &Moment, top: usize) {
    let has_stacks = moment.live.iter().any(|it| it.origin.stack.is_some());
    let views = [("MARKER", marker as fn(&Origin) -> Option<String>), ("STACK", frames)];
    for (by, name_of) in views.into_iter().take(if has_stacks { 2 } else { 1 }) {
        let mut sums = BTreeMap::<_, (u64, f64)>::new();
        for holding in &moment.live {
            let sum = sums.entry(name_of(&holding.origin).unwrap_or("(none)".into())).or_default();
            *sum = (sum.0 + holding.count, sum.1 + holding.bytes as f64);
        }
        let mut rows: Vec<_> = sums.into_iter().collect();
        rows.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
        let (shown, hidden) = rows.split_at(rows.len().min(top));
        if shown.is_empty() {
            return;
        }
        let columns = [
            column("share", shown, |(_, sum)| units::share(sum.1, moment.bytes as f64)),
            column("bytes", shown, |(_, sum)| units::bytes(sum.1)),
            column("count", shown, |(_, sum)| units::count(sum.0)),
        ];
        page.blank();
        let names: Vec<_> = shown.iter().map(|row| row.0.clone()).collect();
        page.paths(&format!("LIVE AT {when}, BY {by}"), &names, &columns);
        if !hidden.is_empty() {
            page.paragraph(&format!(
                "… {} more; --all lists them.",
                units::count(hidden.len() as u64)
            ));
        }
    }
}
