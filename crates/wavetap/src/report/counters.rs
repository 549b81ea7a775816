//! Counters and samples in the text report.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wavetap_analysis::counters::{CounterId, CounterInfo, Moments, Summary};
use wavetap_analysis::{Analysis, Kind};

use super::page::{Column, Page, column};
use super::shorten::shorten;
use super::units;
use crate::output::escape;

/// From this imbalance on, the busiest instance is named.
const NOTABLE_IMBALANCE: f64 = 1.25;
/// What a heading takes besides the kernel's name.
const HEADING_WIDTH: usize = 26;

type Line<'a> = (&'a CounterInfo, &'a Summary);

/// A table for each of the `top` counted kernels that took the most time, then one of samples.
pub(super) fn write(page: &mut Page, analysis: &Analysis, width: usize, top: usize) {
    let by_time = analysis.groups(Kind::Kernel).iter().zip(0..);
    let ranks: HashMap<_, _> = by_time.map(|(group, rank)| (&group.name, rank)).collect();
    let mut kernels = BTreeMap::<_, BTreeMap<_, Vec<Line>>>::new();
    for store in &analysis.stores {
        let CounterId { host, device, .. } = &store.counter.id;
        for (name, summary) in &store.kernels {
            let devices = kernels.entry((ranks.get(name).unwrap_or(&usize::MAX), name));
            devices.or_default().entry((host, device)).or_default().push((&store.counter, summary));
        }
    }
    let counters = analysis.stores.iter().map(|it| &it.counter);
    let counters = counters.chain(analysis.series.iter().map(|it| &it.counter));
    let hosts: BTreeSet<_> = counters.map(|counter| &counter.id.host).collect();
    let device = |id: &CounterId| {
        let host = id.host.as_ref().filter(|_| hosts.len() > 1).map(|host| format!("{host}:"));
        host.unwrap_or_default() + &id.device.map_or("?".into(), |device| device.to_string())
    };

    let names = kernels.keys().take(top).map(|(_, name)| name.as_deref().unwrap_or("(unnamed)"));
    let names: Vec<_> = names.map(|name| escape(name).into_owned()).collect();
    let labels = shorten(&names, width.saturating_sub(HEADING_WIDTH).max(HEADING_WIDTH));
    for (label, devices) in labels.iter().zip(kernels.values()) {
        for lines in devices.values() {
            page.blank();
            page.line(&format!("COUNTERS on device {}: {label}", device(&lines[0].0.id)));
            kernel(page, lines);
        }
    }
    if let more @ 1.. = kernels.len() - labels.len() {
        let more = units::counted(more as u64, ["more kernel", "more kernels"]);
        page.paragraph(&format!("… counters of {more}; --all lists them."));
    }

    let mut sampled = BTreeMap::<_, Vec<_>>::new();
    for series in &analysis.series {
        let CounterId { host, device, .. } = &series.counter.id;
        sampled.entry((host, device)).or_default().push(series);
    }
    for series in sampled.values() {
        let names: Vec<_> = series.iter().map(|it| label(&it.counter)).collect();
        let values: Vec<_> = series.iter().map(|it| (&it.values, it.absent)).collect();
        page.blank();
        let title = format!("SAMPLES on device {}", device(&series[0].counter.id));
        page.table(&escape(&title), &names, &columns(&values));
    }
}

/// One line for the summary of a recording.
pub(super) fn mention(page: &mut Page, analysis: &Analysis) {
    let counted = analysis
        .stores
        .iter()
        .filter(|store| store.kernels.values().any(|summary| summary.values.count() > 0));
    let sampled = analysis.series.iter().filter(|series| series.values.count() > 0);
    let counters = counted.map(|it| &it.counter).chain(sampled.map(|it| &it.counter));
    if let count @ 1.. = counters.map(|it| &it.id.name).collect::<BTreeSet<_>>().len() {
        let counters = units::counted(count as u64, ["counter", "counters"]);
        page.paragraph(&format!("The report has the values of {counters}."));
    }
}

fn kernel(page: &mut Page, lines: &[Line]) {
    let name =
        |(counter, summary): &Line| label(counter) + if summary.mixed > 0 { " *" } else { "" };
    let values: Vec<_> = lines.iter().map(|(_, it)| (&it.values, it.absent)).collect();
    let mut columns = columns(&values);
    let uneven = lines.iter().filter_map(|line| Some((line.1.imbalance()?, line)));
    let worst = uneven.max_by(|a, b| a.0.total_cmp(&b.0));
    if worst.is_some() {
        let times = |(_, it): &Line| it.imbalance().map_or("-".into(), |it| format!("{it:.2}x"));
        columns.push(column("imbalance", lines, times));
    }
    page.table("", &lines.iter().map(name).collect::<Vec<_>>(), &columns);

    if let Some((NOTABLE_IMBALANCE.., (counter, Summary { busiest: Some(at), .. }))) = worst {
        page.paragraph(&format!("{} is the most uneven, and highest at {at}.", counter.id.name));
    }
    if lines.iter().any(|(_, summary)| summary.mixed > 0) {
        page.paragraph("* Mixed from passes: its inputs were not measured together.");
    }
    if let Some(count @ 2..) = lines.iter().map(|(_, summary)| summary.variants()).max() {
        page.paragraph(&format!(
            "Under this name ran {count} variants of code or launch geometry."
        ));
    }
}

fn label(counter: &CounterInfo) -> String {
    let name = &counter.id.name;
    counter.unit.as_ref().map_or(name.to_string(), |unit| format!("{name} ({unit})"))
}

/// Of values, each with the number of those that are absent.
fn columns(rows: &[(&Moments, u64)]) -> Vec<Column> {
    let figure = |title, figure: fn(&Moments) -> Option<f64>| {
        column(title, rows, |(values, _)| figure(values).map_or("-".into(), units::number))
    };
    let mut columns = vec![column("count", rows, |(values, _)| units::count(values.count()))];
    if rows.iter().any(|&(_, absent)| absent > 0) {
        columns.push(column("absent", rows, |&(_, absent)| units::count(absent)));
    }
    columns.extend([
        figure("sum", Moments::sum),
        figure("mean", Moments::mean),
        figure("stddev", Moments::stddev),
        figure("min", Moments::min),
        figure("max", Moments::max),
    ]);
    columns
}
