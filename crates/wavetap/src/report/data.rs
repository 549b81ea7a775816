//! The report as JSON and CSV. Every key and column here is public and stays: see docs/report.md.

use std::borrow::Cow;
use std::io::Write;

use serde::Serialize;
use wavetap_analysis::explain::{Explanation, Timeline, Tree};
use wavetap_analysis::{Analysis, Group, Kind};
use wavetap_trace::JournalState;

use super::stores::{Cells, SeriesJson, StoreJson, cell};

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    journal: &'static str,
    losses: Vec<Loss<'a>>,
    #[serde(flatten)]
    loose_ends: super::loose_ends::Json<'a>,
    #[serde(flatten)]
    ranks: &'a wavetap_analysis::ranks::Ranks,
    records: u64,
    duration_ns: Option<u64>,
    paused_ns: u64,
    coverage: Option<wavetap_analysis::Coverage>,
    runtimes: Vec<&'a str>,
    devices: Vec<Device<'a>>,
    kernels: Vec<Row<'a>>,
    copies: Vec<Row<'a>>,
    calls: Vec<Row<'a>>,
    markers: Vec<Row<'a>>,
    marks: Vec<Row<'a>>,
    counters: Vec<StoreJson<'a>>,
    samples: Vec<SeriesJson<'a>>,
    findings: Vec<super::findings::Worded<'a>>,
    timelines: &'a [Timeline],
    by_marker: &'a Tree,
    by_stack: &'a Tree,
}

#[derive(Serialize)]
pub(crate) struct Loss<'a> {
    kind: Option<&'a str>,
    count: Option<u64>,
    reason: Option<&'a str>,
}

impl<'a> From<&'a wavetap_analysis::Loss> for Loss<'a> {
    fn from(loss: &'a wavetap_analysis::Loss) -> Self {
        Self { kind: loss.kind.as_deref(), count: loss.count, reason: loss.reason.as_deref() }
    }
}

#[derive(Serialize)]
struct Device<'a> {
    host: Option<&'a str>,
    device: i64,
    name: Option<&'a str>,
    busy_ns: u64,
    idle_ns: u64,
    unrecorded_ns: u64,
}

/// The same in both formats.
#[derive(Default, Serialize)]
struct Row<'a> {
    name: Option<Cow<'a, str>>,
    count: Option<u64>,
    unfinished: Option<u64>,
    total_ns: Option<u128>,
    mean_ns: Option<f64>,
    stddev_ns: Option<f64>,
    min_ns: Option<u64>,
    p50_ns: Option<u64>,
    p99_ns: Option<u64>,
    max_ns: Option<u64>,
    bytes: Option<i128>,
    serialised: Option<u64>,
}

/// The column that tells CSV's rows apart.
#[derive(Serialize)]
struct Leading {
    kind: &'static str,
}

impl<'a> From<&'a Group> for Row<'a> {
    fn from(group: &'a Group) -> Self {
        let durations = &group.durations;
        Self {
            name: group.name.as_deref().map(Cow::from),
            count: Some(group.count()),
            unfinished: Some(group.unfinished),
            total_ns: (durations.count() > 0).then(|| durations.total_ns()),
            mean_ns: durations.mean_ns(),
            stddev_ns: durations.stddev_ns(),
            min_ns: durations.min_ns(),
            p50_ns: durations.percentile_ns(50),
            p99_ns: durations.percentile_ns(99),
            max_ns: durations.max_ns(),
            bytes: group.bytes,
            serialised: group.serialised,
        }
    }
}

/// Writes one object.
pub(crate) fn json(
    analysis: &Analysis,
    explanation: &Explanation,
    mut out: impl Write,
) -> anyhow::Result<()> {
    let rows = |kind| analysis.groups(kind).iter().map(Row::from).collect();
    let losses = analysis.verdict.losses.iter().map(Loss::from);
    let devices = analysis.devices.iter().map(|device| Device {
        host: device.host.as_deref(),
        device: device.device,
        name: device.name.as_deref(),
        busy_ns: device.usage.busy_ns,
        idle_ns: device.usage.idle_ns,
        unrecorded_ns: device.usage.unrecorded_ns,
    });
    let report = Report {
        complete: analysis.verdict.is_complete(),
        journal: match analysis.verdict.journal {
            JournalState::Folded => "folded",
            JournalState::Recording => "recording",
            JournalState::Abandoned => "abandoned",
        },
        losses: losses.collect(),
        loose_ends: analysis.into(),
        ranks: &analysis.ranks,
        records: analysis.records,
        duration_ns: analysis.duration_ns,
        paused_ns: analysis.coverage.paused_ns,
        coverage: Some(analysis.coverage).filter(|it| it.paused_ns > 0),
        runtimes: analysis.runtimes.iter().map(|runtime| &**runtime).collect(),
        devices: devices.collect(),
        kernels: rows(Kind::Kernel),
        copies: rows(Kind::Copy),
        calls: rows(Kind::Call),
        markers: rows(Kind::Marker),
        marks: rows(Kind::Mark),
        counters: analysis.stores.iter().map(Into::into).collect(),
        samples: analysis.series.iter().map(Into::into).collect(),
        findings: super::findings::worded(explanation),
        timelines: &explanation.devices,
        by_marker: &explanation.by_marker,
        by_stack: &explanation.by_stack,
    };
    serde_json::to_writer_pretty(&mut out, &report)?;
    Ok(writeln!(out)?)
}

/// Writes one table.
pub(crate) fn csv(analysis: &Analysis, out: impl Write) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write_with = |kind, row: Row, cells: Cells| {
        let name = row.name.map(|name| cell(&name).into());
        writer.serialize((Leading { kind }, Row { name, ..row }, cells))
    };
    let mut write = |kind, row: Row| write_with(kind, row, Cells::default());
    let verdict = if analysis.verdict.is_complete() { "complete" } else { "incomplete" };
    write("verdict", Row { name: Some(verdict.into()), ..Row::default() })?;
    let losses = analysis.verdict.losses.iter().map(|it| ("loss", &it.kind, &it.reason, it.count));
    let omissions = analysis.verdict.omissions.iter();
    let omissions = omissions.map(|it| ("omission", &it.kind, &it.reason, it.count));
    for (kind, what, reason, count) in losses.chain(omissions) {
        let name = [what, reason].map(|text| text.as_deref().unwrap_or_default()).join(": ");
        write(kind, Row { name: Some(name.into()), count, ..Row::default() })?;
    }
    for unseen in &analysis.loose_ends.unseen {
        let (name, count) = (unseen.name.as_deref().map(Cow::from), Some(unseen.count));
        write("unseen", Row { name, count, ..Row::default() })?;
    }
    for device in &analysis.devices {
        let name = format!("{}:{}", device.host.as_deref().unwrap_or_default(), device.device);
        for (kind, time_ns) in [("busy", device.usage.busy_ns), ("idle", device.usage.idle_ns)] {
            let (name, total_ns) = (Some(name.as_str().into()), Some(time_ns.into()));
            write(kind, Row { name, total_ns, ..Row::default() })?;
        }
    }
    for rank in &analysis.ranks.ranks {
        let name = super::ranks::label(&rank.party);
        let times =
            [("waited", rank.compared, rank.waited_ns), ("held_up", rank.last, rank.held_up_ns)];
        for (kind, count, time_ns) in times.into_iter().filter(|_| rank.compared > 0) {
            let (name, count) = (Some(name.as_str().into()), Some(count));
            write(kind, Row { name, count, total_ns: Some(time_ns.into()), ..Row::default() })?;
        }
    }
    for kind in Kind::ALL {
        for group in analysis.groups(kind) {
            write(super::nouns(kind)[0], group.into())?;
        }
    }
    for store in &analysis.stores {
        for (name, summary) in &store.kernels {
            let (name, count) = (name.as_deref().map(Cow::from), Some(summary.values.count()));
            let cells = Cells::of_kernel(&store.counter, summary);
            write_with("counter", Row { name, count, ..Row::default() }, cells)?;
        }
    }
    for series in &analysis.series {
        let row = Row { count: Some(series.values.count()), ..Row::default() };
        write_with("sample", row, Cells::of_series(series))?;
    }
    Ok(writer.flush()?)
}
