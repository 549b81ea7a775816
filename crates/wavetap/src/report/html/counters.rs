//! What the page draws of counters: rooflines and heat maps.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use wavetap_analysis::counters::{CounterId, Instances, Moments, Store};
use wavetap_analysis::{Analysis, Group, Kind, Text};
use wavetap_trace::Trace;

use super::{full, label};

const MAX_POINTS: usize = 50;
const MAX_ROOFLINES: usize = 8;
const MAX_MAP_KERNELS: usize = 10;
/// The most values and positions in all heat maps together.
const MAX_CELLS: usize = 30_000;

/// NVIDIA's counters for the share of a peak, and the peak's name.
const PIPES: [(&str, &str); 3] = [
    ("fp32_share_of_peak", "FP32"),
    ("fp64_share_of_peak", "FP64"),
    ("tensor_share_of_peak", "tensor cores"),
];

/// The counters of one device.
struct Counters<'a>(HashMap<&'a str, &'a Store>);

impl Counters<'_> {
    fn mean(&self, counter: &str, kernel: &Text) -> Option<f64> {
        self.0.get(counter)?.kernels.get(kernel)?.values.mean()
    }

    /// Operations for each byte and for each second.
    fn point(&self, Group { name, durations, .. }: &Group) -> Option<[f64; 2]> {
        let mean = |counter| self.mean(counter, name);
        let of_amd = || {
            let kinds = ["TOTAL_16_OPS", "TOTAL_32_OPS", "TOTAL_64_OPS"];
            let operations = kinds.into_iter().filter_map(mean).reduce(|a, b| a + b)?;
            let bytes = 1024.0 * (mean("FETCH_SIZE")? + mean("WRITE_SIZE")?);
            Some((operations / bytes, 1e9 * operations / durations.mean_ns()?))
        };
        let point = mean("flops_per_byte").zip(mean("flops_per_second")).or_else(of_amd)?;
        Some(<[f64; 2]>::from(point)).filter(|it| it.iter().all(|it| it.is_normal() && *it > 0.0))
    }

    /// A trace has no peaks, but rates with their shares of one. The tensor cores have a peak
    /// for each number format, and this gives the highest.
    fn peak<'a>(&self, rate: &str, share: &str, of: impl Iterator<Item = &'a Text>) -> Option<f64> {
        let pairs = of.filter_map(|name| self.mean(rate, name).zip(self.mean(share, name)));
        let telling = pairs.filter(|&(rate, share)| share >= 1.0 && rate > 0.0);
        telling.map(|(rate, share)| 100.0 * rate / share).max_by(f64::total_cmp)
    }

    fn roofline(&self, device: &str, kernels: &[Group]) -> Option<Value> {
        let points =
            kernels.iter().filter_map(|it| Some((label(it.name.as_deref()), self.point(it)?)));
        let points = Vec::from_iter(points.take(MAX_POINTS));
        let names = || kernels.iter().map(|group| &group.name);
        let ceilings = PIPES.into_iter().filter_map(|(pipe, title)| {
            // All operations of such a kernel, nearly, went through this pipe.
            let uses_it_alone = |name: &&Text| {
                let share = |counter| self.mean(counter, name).unwrap_or(0.0);
                PIPES.iter().all(|(other, _)| *other == pipe || 50.0 * share(other) < share(pipe))
            };
            Some((title, self.peak("flops_per_second", pipe, names().filter(uses_it_alone))?))
        });
        (!points.is_empty()).then(|| {
            json!({
                "device": device,
                "points": points,
                "bandwidth": self.peak("dram_bandwidth", "dram_share_of_peak", names()),
                "ceilings": Vec::from_iter(ceilings),
            })
        })
    }
}

fn device(CounterId { host, device, .. }: &CounterId) -> String {
    let device = device.map_or("?".into(), |number| number.to_string());
    full(format!("{} device {device}", host.as_deref().unwrap_or_default()).trim_start())
}

pub(super) fn rooflines(analysis: &Analysis) -> Vec<Value> {
    let mut devices = BTreeMap::<_, HashMap<_, _>>::new();
    for store in &analysis.stores {
        devices
            .entry(device(&store.counter.id))
            .or_default()
            .insert(&*store.counter.id.name, store);
    }
    let kernels = analysis.groups(Kind::Kernel);
    let all = devices.into_iter().filter_map(|(name, it)| Counters(it).roofline(&name, kernels));
    all.take(MAX_ROOFLINES).collect()
}

/// For each counter with several instances, their mean values in the kernels with the most time.
pub(super) fn heat_maps(trace: &Trace, analysis: &Analysis) -> anyhow::Result<Value> {
    let all = Instances::all(trace)?;
    let (mut maps, mut room) = (Vec::new(), MAX_CELLS);
    for Instances { counter, positions, kernels } in &all {
        let by_time = analysis.groups(Kind::Kernel).iter().map(|it| &it.name);
        let names = by_time.filter(|name| name.is_some()).chain([&None]);
        let kernels = names.filter_map(|name| {
            // Five digits are more than a colour shows.
            let rounded = |values: &Moments| format!("{:.4e}", values.mean()?).parse::<f64>().ok();
            Some((label(name.as_deref()), Vec::from_iter(kernels.get(name)?.iter().map(rounded))))
        });
        let fair = (MAX_CELLS / all.len() / positions.len()).saturating_sub(1);
        let kernels = Vec::from_iter(kernels.take(fair.clamp(1, MAX_MAP_KERNELS)));
        let Some(left) = room.checked_sub((kernels.len() + 1) * positions.len()) else { continue };
        room = left;
        maps.push(json!({
            "counter": format!("{} on {}", label(Some(&counter.id.name)), device(&counter.id)),
            "description": counter.description.as_deref().map(full),
            "positions": Vec::from_iter(positions.iter().map(|it| label(it.as_deref()))),
            "kernels": kernels,
        }));
    }
    Ok(json!({ "omitted": all.len() - maps.len(), "maps": maps }))
}
