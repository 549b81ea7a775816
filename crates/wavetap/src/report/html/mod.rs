//! The report as one page that needs nothing else.
//!
//! The page is fixed text, and all that comes from the trace is in one block of JSON, from which
//! its scripts make text nodes. Every list has a limit, so the page is small at any size of trace.

mod counters;

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use wavetap_analysis::explain::{Cause, Explanation, Timeline, Tree};
use wavetap_analysis::overview::{Overview, Owner};
use wavetap_analysis::{Analysis, Group, Kind, Text};
use wavetap_trace::Trace;

use super::explanation::device_label;
use super::page::Page;
use super::shorten::{cut, shorten};
use super::{findings, name_of, named, nouns, terminal};
use crate::output::escape;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("summary.js"),
    include_str!("timeline.js"),
    include_str!("flame.js"),
    include_str!("tables.js"),
    include_str!("counters.js"),
    include_str!("page.js"),
);

const MAX_ROWS: usize = 500;
const MAX_DEVICES: usize = 64;
const MAX_NODES: usize = 2000;
const MAX_LANE_NAMES: usize = 2000;
const MAX_VERDICT_LINES: usize = 200;
const NAME_WIDTH: usize = 400;
const LABEL_WIDTH: usize = 60;
const RANKS_WIDTH: usize = 140;
const HISTOGRAM_BARS: usize = 24;
/// Wide enough that the browser does the wrapping.
const UNWRAPPED: usize = 2000;

/// `path` is the trace as the user would type it.
pub(crate) fn write(trace: &Trace, path: &Path, out: &mut dyn Write) -> anyhow::Result<()> {
    let (analysis, explanation) = &Analysis::explained(trace)?;
    let span_ns = analysis.duration_ns.unwrap_or(0);
    let overview = Overview::of(trace, analysis.start_ns.unwrap_or(0), span_ns)?;
    let verdict = terminal::check(analysis, path, UNWRAPPED);
    let devices = &explanation.devices;
    let mut ranks = Page::new(RANKS_WIDTH);
    super::ranks::write(&mut ranks, &analysis.ranks, MAX_DEVICES);
    let data = json!({
        "title": escape(&path.file_name().unwrap_or_default().to_string_lossy()),
        "command": analysis.command.as_deref().map(full),
        "contents": terminal::contents(analysis),
        "complete": analysis.verdict.is_complete(),
        "verdict": Vec::from_iter(verdict.lines().take(MAX_VERDICT_LINES).map(full)),
        "findings": findings(explanation),
        "causes": Cause::ALL.map(Cause::label),
        "devices": Vec::from_iter(devices.iter().take(MAX_DEVICES).map(|it| wall(it, devices))),
        "all_devices": devices.len(),
        "steps": devices.iter().find_map(|it| steps(it, devices)),
        "ranks": ranks.text.trim_matches('\n'),
        "timeline": timeline(&overview, span_ns),
        "by_marker": flames(&explanation.by_marker),
        "by_stack": flames(&explanation.by_stack),
        "tables": Kind::ALL.map(|kind| table(kind, analysis.groups(kind))),
        "rooflines": counters::rooflines(analysis),
        "heat_maps": counters::heat_maps(trace, analysis)?,
    });
    // JSON has this character only inside strings, where it could end the block.
    let data = data.to_string().replace('<', "\\u003c");
    let page = PAGE.replace("/* style */", STYLE).replace("/* script */", SCRIPT);
    Ok(out.write_all(page.replace("/* data */", &data).as_bytes())?)
}

fn full(text: &str) -> String {
    cut(&escape(text), NAME_WIDTH)
}

fn label(name: Option<&str>) -> String {
    shorten(&[escape(named(name)).into_owned()], LABEL_WIDTH).remove(0)
}

fn findings(explanation: &Explanation) -> Vec<Value> {
    let worded = findings::worded(explanation).into_iter().take(MAX_DEVICES).map(|it| {
        let finding = it.finding;
        json!({
            "title": it.title,
            "summary": escape(&it.summary),
            "next_step": it.next_step,
            "at_stake_ns": finding.at_stake_ns,
            "of_ns": finding.of_ns,
            "place": escape(&device_label(&finding.host, finding.device, &explanation.devices)),
            "sql": finding.sql,
        })
    });
    worded.collect()
}

fn wall(device: &Timeline, all: &[Timeline]) -> Value {
    json!({
        "name": escape(&device_label(&device.host, device.device, all)),
        "all": Cause::ALL.map(|cause| device.wall[cause]),
        "step": device.steps.as_ref().map(|it| Cause::ALL.map(|cause| it.wall[cause] / it.count)),
    })
}

fn steps(device: &Timeline, all: &[Timeline]) -> Option<Value> {
    let steps = device.steps.as_ref()?;
    let list = steps.steady().iter().map(|step| Cause::ALL.map(|cause| step.wall[cause]));
    Some(json!({
        "name": escape(&device_label(&device.host, device.device, all)),
        "warm_up": steps.warm_up,
        "count": steps.count,
        "outliers": steps.outlier_count,
        "quartiles": [steps.p25_ns, steps.p50_ns, steps.p75_ns],
        "list": Vec::from_iter(list),
    }))
}

/// A slice is four numbers: its start after the one before, its length, its name, and the
/// percentage of it that is busy.
fn timeline(overview: &Overview, span_ns: u64) -> Value {
    let mut names = vec!["(one of many names)".to_owned()];
    let mut numbers = HashMap::<&Text, u64>::new();
    let one_host = overview.lanes.iter().all(|it| it.0.host == overview.lanes[0].0.host);
    let unit_ns = overview.bucket_ns.unwrap_or(1);
    let mut lanes = Vec::new();
    for (owner, slices) in &overview.lanes {
        let (mut before_ns, mut figures) = (0, Vec::new());
        for slice in slices {
            if !numbers.contains_key(&slice.name) && names.len() < MAX_LANE_NAMES {
                numbers.insert(&slice.name, names.len() as u64);
                names.push(label(slice.name.as_deref()));
            }
            let name = numbers.get(&slice.name).copied().unwrap_or(0);
            let busy = (100.0 * slice.busy_ns as f64 / slice.length_ns.max(1) as f64).ceil() as u64;
            let gap_ns = slice.start_ns - std::mem::replace(&mut before_ns, slice.start_ns);
            figures.extend([gap_ns / unit_ns, slice.length_ns.div_ceil(unit_ns), name, busy]);
        }
        lanes.push(json!({ "name": lane_name(owner, one_host), "slices": figures }));
    }
    json!({
        "span_ns": span_ns,
        "bucket_ns": overview.bucket_ns,
        "names": names,
        "lanes": lanes,
        "omitted": overview.omitted_lanes,
    })
}

fn lane_name(Owner { kind, host, number, domain, depth }: &Owner, one_host: bool) -> String {
    let host = host.as_ref().filter(|_| !one_host).map(|host| format!("{host} "));
    let number = number.map_or("?".into(), |number| number.to_string());
    let owner = if matches!(kind, Kind::Kernel | Kind::Copy) { "device" } else { "thread" };
    let depth = depth.filter(|&depth| depth > 0).map(|depth| format!(" +{depth}"));
    let (host, depth) = (host.unwrap_or_default(), depth.unwrap_or_default());
    full(&format!("{host}{owner} {number} {}{depth}", domain.as_deref().unwrap_or(nouns(*kind)[1])))
}

/// The nodes with the most time. Each has at most that of its parent, so none is left without it.
fn flames(tree: &Tree) -> Vec<Value> {
    let mut totals_ns = Vec::from_iter(tree.0.iter().map(|node| node.total_ns));
    totals_ns.sort_unstable();
    let too_little_ns = totals_ns.iter().nth_back(MAX_NODES).copied().unwrap_or(0);
    let shown = tree.0.iter().filter(|node| node.total_ns > too_little_ns).map(|it| {
        let name = label(Some(&it.name));
        json!([it.depth, name, it.total_ns, it.self_ns, it.count, it.inferred_ns > 0, it.kind])
    });
    shown.collect()
}

fn table(kind: Kind, groups: &[Group]) -> Value {
    let rows = groups.iter().take(MAX_ROWS).map(|group| {
        let times = &group.durations;
        json!({
            "label": label(group.name.as_deref()),
            "name": full(&name_of(group)),
            "count": group.count(),
            "total": (times.count() > 0).then(|| times.total_ns() as f64),
            "mean": times.mean_ns().map(f64::round),
            "min": times.min_ns(),
            "p50": times.percentile_ns(50),
            "p99": times.percentile_ns(99),
            "max": times.max_ns(),
            "histogram": times.histogram(HISTOGRAM_BARS),
        })
    });
    let total_ns: u128 = groups.iter().map(|group| group.durations.total_ns()).sum();
    json!({
        "title": nouns(kind)[1],
        "names": groups.len(),
        "total": total_ns as f64,
        "rows": Vec::from_iter(rows),
    })
}
