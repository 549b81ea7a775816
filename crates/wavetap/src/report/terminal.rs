//! The report, the summary and the check, as text for people.

use std::path::Path;

use wavetap_analysis::explain::Explanation;
use wavetap_analysis::{Analysis, Device, EXACT_QUANTILES_UP_TO, Group, Kind, Statistics};

use super::page::{Column, Page, column};
use super::{counters, name_of, nouns, units, verdict};

const SUMMARY_ROWS: usize = 5;
const SUMMARY_DEVICES: usize = 8;

/// The whole report, with at most `top` rows in each table of names.
pub(crate) fn report(
    analysis: &Analysis,
    explanation: &Explanation,
    path: &Path,
    width: usize,
    top: usize,
) -> String {
    let mut page = Page::new(width);
    heading(&mut page, analysis, path);
    verdict::write(&mut page, analysis, path, top);
    super::findings::write(&mut page, explanation, path, top);
    if !analysis.devices.is_empty() {
        page.blank();
        let mut shown: Vec<_> = analysis.devices.iter().collect();
        if shown.len() > top {
            shown.sort_by_key(|device| device.usage.busy_ns == 0);
            shown.truncate(top);
        }
        devices(&mut page, &shown);
    }
    if let more @ 1.. = analysis.devices.len().saturating_sub(top) {
        page.paragraph(&format!("… {} more; --all lists them.", units::count(more as u64)));
    }
    super::explanation::write(&mut page, explanation, top);
    super::ranks::write(&mut page, &analysis.ranks, top);
    let mut estimated = false;
    for kind in Kind::ALL {
        let groups = analysis.groups(kind);
        let (shown, hidden) = groups.split_at(top.min(groups.len()));
        if shown.is_empty() {
            continue;
        }
        page.blank();
        let columns = match kind {
            Kind::Mark => vec![count_column(shown)],
            _ => [brief_columns(shown, groups), spread_columns(shown)].concat(),
        };
        table(&mut page, kind, "", shown, &columns);
        if !hidden.is_empty() {
            let names = units::counted(hidden.len() as u64, ["more name", "more names"]);
            let rows = units::counted(hidden.iter().map(Group::count).sum(), nouns(kind));
            let share = units::share(total_ns(hidden), total_ns(groups));
            let share = if kind == Kind::Mark { "" } else { &format!(" and {share} of the time") };
            page.paragraph(&format!("… {names}, with {rows}{share}; --all lists them."));
        }
        estimated |= shown.iter().any(|group| group.durations.count() > EXACT_QUANTILES_UP_TO);
    }
    if estimated {
        let limit = units::count(EXACT_QUANTILES_UP_TO);
        page.blank();
        page.paragraph(&format!("Where the count is over {limit}, p50 and p99 are within 0.4%."));
    }
    counters::write(&mut page, analysis, width, top);
    page.text
}

/// The gist, and what to run next.
pub(super) fn summary(analysis: &Analysis, path: &Path, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph(&format!("{}: {}", path.display(), contents(analysis)));
    verdict::write(&mut page, analysis, path, SUMMARY_ROWS);
    let used: Vec<_> = analysis.devices.iter().filter(|it| it.usage.busy_ns > 0).collect();
    if !used.is_empty() {
        devices(&mut page, &used[..used.len().min(SUMMARY_DEVICES)]);
    }
    if let more @ 1.. = used.len().saturating_sub(SUMMARY_DEVICES) {
        page.line(&format!("… {more} more"));
    }
    for kind in [Kind::Kernel, Kind::Call, Kind::Marker] {
        let groups = analysis.groups(kind);
        let shown = &groups[..groups.len().min(SUMMARY_ROWS)];
        let of = format!(", top {} of {}", shown.len(), units::count(groups.len() as u64));
        let of = if shown.len() < groups.len() { &of } else { "" };
        if !shown.is_empty() {
            table(&mut page, kind, of, shown, &brief_columns(shown, groups));
        }
    }
    super::ranks::stragglers(&mut page, &analysis.ranks, SUMMARY_ROWS);
    counters::mention(&mut page, analysis);
    page.line("Next:");
    page.command("report", path, "");
    page.command("export", path, "--format perfetto -o timeline.pftrace");
    page.text
}

/// The verdict with all of its causes.
pub(crate) fn check(analysis: &Analysis, path: &Path, width: usize) -> String {
    let mut page = Page::new(width);
    verdict::write(&mut page, analysis, path, usize::MAX);
    page.text
}

pub(super) fn heading(page: &mut Page, analysis: &Analysis, path: &Path) {
    let command = analysis.command.as_ref().map(|command| format!(": {command}"));
    page.line(&format!("{}{}", path.display(), command.unwrap_or_default()));
    page.paragraph(&contents(analysis));
}

pub(super) fn contents(analysis: &Analysis) -> String {
    let mut text = units::counted(analysis.records, ["record", "records"]);
    if let Some(duration_ns) = analysis.duration_ns {
        text += &format!(" in {}", units::duration(duration_ns as f64));
    }
    if analysis.processes > 0 {
        let processes = units::counted(analysis.processes as u64, ["process", "processes"]);
        text += &format!(" from {processes}");
    }
    if !analysis.runtimes.is_empty() {
        let runtimes: Vec<_> = analysis.runtimes.iter().map(|runtime| &**runtime).collect();
        text += &format!(" ({})", runtimes.join(", "));
    }
    format!("{text}, {}", units::bytes(analysis.bytes as f64))
}

fn devices(page: &mut Page, devices: &[&Device]) {
    let one_host = devices.iter().all(|device| device.host == devices[0].host);
    let name = |device: &&Device| {
        let host = device.host.as_ref().filter(|_| !one_host).map(|host| format!("{host}:"));
        let name = device.name.as_deref().unwrap_or_default();
        format!("{}{} {name}", host.unwrap_or_default(), device.device)
    };
    let times = |title, time_ns: fn(&Device) -> u64| {
        column(title, devices, |device| units::duration(time_ns(device) as f64))
    };
    let mut columns = vec![
        column("use", devices, |Device { usage, .. }| {
            units::share(usage.busy_ns as f64, (usage.busy_ns + usage.idle_ns) as f64)
        }),
        times("busy", |device| device.usage.busy_ns),
        times("idle", |device| device.usage.idle_ns),
    ];
    if devices.iter().any(|device| device.usage.unrecorded_ns > 0) {
        columns.push(times("unrecorded", |device| device.usage.unrecorded_ns));
    }
    page.table("DEVICES", &devices.iter().map(name).collect::<Vec<_>>(), &columns);
}

fn table(page: &mut Page, kind: Kind, remark: &str, groups: &[Group], columns: &[Column]) {
    let name = |group: &Group| match group.bytes {
        Some(bytes) => format!("{} ({})", name_of(group), units::bytes(bytes as f64)),
        None => name_of(group),
    };
    let title = nouns(kind)[1].to_uppercase() + remark;
    let names: Vec<_> = groups.iter().map(name).collect();
    let serialised = |group: &Group| group.serialised.unwrap_or(0);
    if groups.iter().all(|group| serialised(group) == 0) {
        return page.table(&title, &names, columns);
    }
    let serialised = column("serialised", groups, |group| units::count(serialised(group)));
    page.table(&title, &names, &[columns, &[serialised]].concat());
    page.paragraph("Serialised kernels ran under counters, so their times are not the usual ones.");
}

fn count_column(groups: &[Group]) -> Column {
    column("count", groups, |group| units::count(group.count()))
}

fn brief_columns(shown: &[Group], all: &[Group]) -> Vec<Column> {
    let whole_ns = total_ns(all);
    let total = |it: &Statistics| (it.count() > 0).then(|| it.total_ns() as f64);
    vec![
        column("share", shown, |group| {
            total(&group.durations).map_or("-".into(), |total| units::share(total, whole_ns))
        }),
        duration_column("total", shown, total),
        count_column(shown),
        duration_column("mean", shown, Statistics::mean_ns),
    ]
}

fn spread_columns(groups: &[Group]) -> Vec<Column> {
    let whole = |title, value: fn(&Statistics) -> Option<u64>| {
        duration_column(title, groups, |durations| value(durations).map(|ns| ns as f64))
    };
    vec![
        duration_column("stddev", groups, Statistics::stddev_ns),
        whole("min", Statistics::min_ns),
        whole("p50", |durations| durations.percentile_ns(50)),
        whole("p99", |durations| durations.percentile_ns(99)),
        whole("max", Statistics::max_ns),
    ]
}

fn duration_column(
    title: &'static str,
    groups: &[Group],
    value_ns: impl Fn(&Statistics) -> Option<f64>,
) -> Column {
    column(title, groups, |group| value_ns(&group.durations).map_or("-".into(), units::duration))
}

fn total_ns(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.durations.total_ns()).sum::<u128>() as f64
}
