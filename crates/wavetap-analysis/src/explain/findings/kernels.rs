//! The finding that launch geometry shows, and kernels' times for those that counters show.

use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::{COUNTERS, DEVICES, KERNELS};

use super::scope::Scope;
use super::{Finding, Rule};
use crate::explain::device::Sum;
use crate::explain::events::{COMMUNICATION_PREFIXES, by_text};
use crate::explain::is_communication;
use crate::row::collect;
use crate::{Error, Text};

/// A shorter kernel is mostly its launch, and more blocks would not help it.
const MIN_SMALL_GRID_NS: u64 = 50_000;

/// Of one device.
#[derive(Default)]
pub(super) struct Kernels {
    pub(super) has_serialised: bool,
    /// Over the whole trace, by name; only if it has counters.
    pub(super) times_ns: HashMap<Text, u64>,
    compute_units: i64,
    small: BTreeMap<Text, Small>,
}

/// Long kernels with blocks for at most half of the compute units.
#[derive(Default)]
struct Small {
    kernels: Sum,
    most_blocks: u64,
    /// The sum of each one's blocks times its duration.
    block_ns: f64,
}

/// For each scope.
pub(super) fn tally(trace: &Trace, scopes: &[Scope]) -> Result<Vec<Kernels>, Error> {
    let mut positions = HashMap::<&Text, HashMap<i64, usize>>::default();
    for (position, scope) in scopes.iter().enumerate() {
        positions.entry(&scope.timeline.host).or_default().insert(scope.timeline.device, position);
    }
    let mut tallies: Vec<_> = scopes.iter().map(|_| Kernels::default()).collect();
    let listed = collect(trace, DEVICES, &["host", "device", "compute_units"], |row| {
        Some((
            *positions.get(&row.text("host"))?.get(&row.int("device")?)?,
            row.int("compute_units")?,
        ))
    })?;
    listed
        .into_iter()
        .flatten()
        .for_each(|(position, units)| tallies[position].compute_units = units);

    let has_counters = trace.rows(COUNTERS) > 0;
    let columns = [
        "host",
        "name",
        "device",
        "start_ns",
        "end_ns",
        "serialised",
        "grid_x",
        "grid_y",
        "grid_z",
    ];
    let needs_all = has_counters || scopes.iter().any(|it| it.longest_ns >= MIN_SMALL_GRID_NS);
    let wanted = (!needs_all).then_some(("serialised", 1..=1));
    for rows in trace.scan(KERNELS, &columns).wanting(wanted.as_slice()) {
        let rows = rows?;
        let on_host = by_text(rows.texts(0), |host| positions.get(&host.cloned()));
        let names = rows.texts(1);
        let name =
            |row: usize| names.codes()[row].map(|code| names.distinct()[code as usize].clone());
        let [devices, starts, ends, serialised, x, y, z] =
            [2, 3, 4, 5, 6, 7, 8].map(|it| rows.ints(it));
        for row in 0..rows.len() {
            let (Some(device), Some(start_ns), Some(end_ns)) =
                (devices[row], starts[row], ends[row])
            else {
                continue;
            };
            let (time_ns, is_serialised) = (end_ns.abs_diff(start_ns), serialised[row] == Some(1));
            if end_ns < start_ns || !(has_counters || is_serialised || time_ns >= MIN_SMALL_GRID_NS)
            {
                continue;
            }
            let Some(&position) = on_host.at(row).and_then(|it| it.get(&device)) else { continue };
            let tally = &mut tallies[position];
            tally.has_serialised |= is_serialised;
            if has_counters {
                let total_ns = tally.times_ns.entry(name(row)).or_default();
                *total_ns = total_ns.saturating_add(time_ns);
            }
            let blocks = x[row]
                .map(|x| x.saturating_mul(y[row].unwrap_or(1)).saturating_mul(z[row].unwrap_or(1)));
            if let Some(blocks @ 1..) = blocks.filter(|&blocks| blocks <= tally.compute_units / 2)
                && time_ns >= MIN_SMALL_GRID_NS
                && scopes[position].starts_ns.contains(&start_ns)
                && names.get(row).is_some_and(|name| !is_communication(name))
            {
                let small = tally.small.entry(name(row)).or_default();
                small.kernels.add(time_ns);
                small.most_blocks = small.most_blocks.max(blocks as u64);
                small.block_ns += blocks as f64 * time_ns as f64;
            }
        }
    }
    Ok(tallies)
}

impl Kernels {
    pub(super) fn small_grid(&self, scope: &Scope) -> Option<Finding> {
        let (name, worst) = self.small.iter().max_by_key(|(_, small)| small.kernels.time_ns)?;
        let time_ns: f64 = self.small.values().map(|it| it.kernels.time_ns as f64).sum();
        let blocks = self.small.values().map(|it| it.block_ns).sum::<f64>() / time_ns;
        // Kernels on several streams can fill the device together.
        let running_ns = scope.wall.compute_ns.saturating_add(scope.wall.communication_ns);
        let at_once = (scope.symptoms.kernels.time_ns as f64 / running_ns as f64).max(1.0);
        let filled = blocks * at_once / self.compute_units as f64;
        let at_stake_ns = (time_ns / at_once * (1.0 - filled)) as u64;

        let blocks = "grid_x * coalesce(grid_y, 1) * coalesce(grid_z, 1)";
        let others =
            COMMUNICATION_PREFIXES.map(|it| format!("replace(name, 'void ', '') not glob '{it}*'"));
        let sql = format!(
            "select count(*) as kernels, sum(end_ns - start_ns) as kernel_ns, max(blocks) as most_blocks,
  {units} as compute_units, name
from (select *, {blocks} as blocks from kernels)
where blocks between 1 and {units} / 2 and end_ns - start_ns >= {MIN_SMALL_GRID_NS}
  and {} and {}
  and {}
group by name order by kernel_ns desc, name desc",
            scope.on_device(),
            scope.in_time(),
            others.join("\n  and "),
            units = self.compute_units,
        );
        let evidence = [
            ("kernels", worst.kernels.count),
            ("kernel_ns", worst.kernels.time_ns),
            ("most_blocks", worst.most_blocks),
            ("compute_units", self.compute_units as u64),
        ];
        let finding = scope.finding(Rule::SmallGrid, at_stake_ns, &evidence, sql);
        (filled <= 0.51).then(|| Finding { subject: name.clone(), ..finding })
    }
}
