//! Wall time, steps and idle samples in the text report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavetap_analysis::Text;
use wavetap_analysis::explain::{Breakdown, Cause, Explanation, StepSource, Steps, Timeline};

use super::page::{Column, Page, column};
use super::{outline, units};

/// With more devices than this, only the extremes are shown, unless all rows are asked for.
const MAX_DEVICES: usize = 8;
const MAX_OUTLIERS: usize = 3;
const MAX_FUNCTIONS: usize = 5;

pub(super) fn write(page: &mut Page, explanation: &Explanation, top: usize) {
    let all = &explanation.devices;
    let shown = extremes(all, if top == usize::MAX { top } else { MAX_DEVICES });
    wall_time(page, all, &shown);
    steps(page, all, &shown);
    idle_functions(page, all, if top == usize::MAX { top } else { MAX_FUNCTIONS });
    outline::write(page, "DEVICE TIME BY MARKER", &explanation.by_marker, top);
    outline::write(page, "DEVICE TIME BY STACK", &explanation.by_stack, top);
}

/// Such as `device 0`, or `node:0` if `all` are on several hosts.
pub(super) fn device_label(host: &Text, device: i64, all: &[Timeline]) -> String {
    let one_host = all.first().map(|it| &it.host) == all.last().map(|it| &it.host);
    match host.as_ref().filter(|_| !one_host) {
        Some(host) => format!("{host}:{device}"),
        None => format!("device {device}"),
    }
}

fn label(device: &Timeline, all: &[Timeline]) -> String {
    device_label(&device.host, device.device, all)
}

/// All, or those with the least and the greatest share of compute.
fn extremes(all: &[Timeline], limit: usize) -> Vec<&Timeline> {
    let mut devices: Vec<_> = all.iter().collect();
    if devices.len() > limit {
        let share = |it: &Timeline| it.wall.compute_ns as f64 / it.wall.total_ns().max(1) as f64;
        devices.sort_by(|a, b| share(a).total_cmp(&share(b)));
        devices.drain(2..devices.len() - 2);
    }
    devices
}

fn wall_time(page: &mut Page, all: &[Timeline], shown: &[&Timeline]) {
    // A name, a sum, and how many things that is the sum of.
    let mut rows: Vec<(String, Breakdown, u64)> = Vec::new();
    if shown.len() < all.len() {
        let mut sum = Breakdown::default();
        all.iter().for_each(|device| sum += device.wall);
        rows.push((
            format!("mean of {} devices", units::count(all.len() as u64)),
            sum,
            all.len() as u64,
        ));
    }
    for device in shown {
        let name = label(device, all);
        rows.push((name.clone(), device.wall, 1));
        rows.extend(
            device.steps.iter().map(|it| (format!("{name}, mean step"), it.wall, it.count)),
        );
    }
    if rows.is_empty() {
        return;
    }
    let shares: Vec<_> =
        rows.iter().map(|(_, wall, _)| units::shares(Cause::ALL.map(|it| wall[it]))).collect();
    let mut columns = vec![column("wall", &rows, |(_, wall, count)| {
        units::duration(wall.total_ns() as f64 / *count as f64)
    })];
    let titles = ["compute", "copies", "comm.", "launch", "sync", "host"];
    columns.extend(
        titles.into_iter().zip(0..).map(|(title, at)| column(title, &shares, |it| it[at].clone())),
    );
    page.blank();
    page.table("WALL TIME", &rows.iter().map(|row| row.0.clone()).collect::<Vec<_>>(), &columns);
    page.paragraph("The last three are idle time: waiting for launches, after synchronisation, other host work.");
    if shown.len() < all.len() {
        page.paragraph(
            "The devices with the least and the most compute are shown; --all lists all.",
        );
    }
}

fn steps(page: &mut Page, all: &[Timeline], shown: &[&Timeline]) {
    let stepped = shown.iter().filter_map(|it| Some((label(it, all), it.steps.as_ref()?)));
    let (names, rows): (Vec<_>, Vec<_>) = stepped.unzip();
    if rows.is_empty() {
        return;
    }
    let time = |title, time_ns: fn(&Steps) -> u64| -> Column {
        column(title, &rows, |steps| units::duration(time_ns(steps) as f64))
    };
    let columns = [
        column("count", &rows, |it| units::count(it.count)),
        column("work", &rows, |it| units::count((it.work + it.count / 2) / it.count)),
        time("min", |it| it.min_ns),
        time("p25", |it| it.p25_ns),
        time("p50", |it| it.p50_ns),
        time("p75", |it| it.p75_ns),
        time("max", |it| it.max_ns),
        column("outliers", &rows, |it| units::count(it.outlier_count)),
        column("warm-up", &rows, |it| match it.warm_up {
            0 => "0".into(),
            count => format!("{count} in {}", units::duration(it.warm_up_ns as f64)),
        }),
    ];
    page.blank();
    page.table("STEPS", &names, &columns);
    let mut sources: Vec<_> = rows
        .iter()
        .map(|steps| match &steps.source {
            StepSource::Markers(name) => format!("the marker \"{name}\""),
            StepSource::Kernels => "the order of kernels".into(),
        })
        .collect();
    sources.sort();
    sources.dedup();
    page.paragraph(&format!(
        "Found from {}. Work is kernels and copies in a step.",
        sources.join(" and ")
    ));

    let mut outliers = Vec::new();
    for (device, steps) in all.iter().filter_map(|it| Some((it, it.steps.as_ref()?))) {
        outliers.extend(steps.outliers.iter().map(|step| (device, steps, step)));
    }
    outliers
        .sort_by_key(|(_, steps, step)| Reverse(step.wall.total_ns().saturating_sub(steps.p50_ns)));
    for (device, steps, step) in outliers.into_iter().take(MAX_OUTLIERS) {
        let excess_ns = |cause| step.wall[cause].saturating_sub(steps.wall[cause] / steps.count);
        let cause = Cause::ALL.into_iter().max_by_key(|&it| excess_ns(it)).expect("there are six");
        let [time, excess] =
            [step.wall.total_ns(), excess_ns(cause)].map(|it| units::duration(it as f64));
        let (index, device, cause) = (step.index, label(device, all), cause.label());
        page.paragraph(&format!(
            "Step {index} of {device} took {time}: {excess} over the mean in {cause}."
        ));
    }
}

fn idle_functions(page: &mut Page, all: &[Timeline], limit: usize) {
    let mut times_ns = BTreeMap::<_, f64>::new();
    for function in all.iter().flat_map(|device| &device.idle_functions) {
        *times_ns.entry(function.function.as_deref()).or_default() += function.time_ns as f64;
    }
    let sampled_ns: f64 = times_ns.values().sum();
    let mut rows: Vec<_> =
        times_ns.into_iter().filter_map(|(name, ns)| Some((name?, ns))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    rows.truncate(limit);
    if rows.is_empty() {
        return;
    }
    let columns = [
        column("share", &rows, |(_, time_ns)| units::share(*time_ns, sampled_ns)),
        column("sampled", &rows, |(_, time_ns)| units::duration(*time_ns)),
    ];
    page.blank();
    page.table(
        "ON THE HOST WHILE IDLE",
        &rows.iter().map(|row| row.0.into()).collect::<Vec<_>>(),
        &columns,
    );
}
