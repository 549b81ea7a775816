//! Counter statistics as a text and a JSON file for each device and counter.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_analysis::counters::{CounterId, CounterInfo, Store, Summary};
use wavetap_trace::Trace;

use crate::exit::Failure;
use crate::output::{Align, Table, escape, write_file};
use crate::report::stores::{StoreJson, number};

/// Leaves room for a number and an extension within a file system's 255 bytes.
const MAX_STEM_BYTES: usize = 200;

/// Writes a text and a JSON file for each store into `folder`, which it makes if need be.
pub(super) fn write(trace: &Trace, folder: &Path) -> Result<()> {
    let stores = Store::all(trace)?;
    if stores.is_empty() {
        let next_step = "Record them with `wavetap record --counters`.";
        return Err(Failure::new("the trace has no counter values for kernels", next_step).into());
    }
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {} for -o", folder.display()))?;
    let hosts: BTreeSet<_> = stores.iter().map(|store| &store.counter.id.host).collect();
    let mut taken = HashSet::new();
    for store in &stores {
        let wanted = stem(&store.counter.id, hosts.len() > 1);
        let (mut stem, mut attempt) = (wanted.clone(), 1);
        while !taken.insert(stem.clone()) {
            attempt += 1;
            stem = format!("{wanted}-{attempt}");
        }
        write_file(&folder.join(format!("{stem}.txt")), |out| text(store, out))?;
        write_file(&folder.join(format!("{stem}.json")), |out| {
            serde_json::to_writer_pretty(&mut *out, &StoreJson::from(store))?;
            Ok(writeln!(out)?)
        })?;
    }
    Ok(())
}

/// As ROCm Systems Profiler names a store, in which `X[3]` becomes `X_3`.
fn stem(id: &CounterId, with_host: bool) -> String {
    let host = id.host.as_ref().filter(|_| with_host).map(|host| format!("-{host}"));
    let stem =
        format!("rocprof-device-{}-{}{}", number(id.device), id.name, host.unwrap_or_default());
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    stem.chars().filter(|&c| c != ']').map(plain).take(MAX_STEM_BYTES).collect()
}

fn text(store: &Store, out: &mut dyn Write) -> Result<()> {
    let CounterInfo { id, description, unit, .. } = &store.counter;
    let unit = unit.as_ref().map(|unit| format!(" ({unit})")).unwrap_or_default();
    writeln!(out, "{} on device {}", escape(&format!("{}{unit}", id.name)), number(id.device))?;
    if let Some(description) = description {
        writeln!(out, "{}", escape(description))?;
    }
    let titles = ["COUNT", "SUM", "MEAN", "MIN", "MAX", "VAR", "STDDEV", "ABSENT", "MIXED"];
    let titles = titles.into_iter().map(|title| (title, Align::Right));
    let mut table = Table::new(titles.chain([("KERNEL", Align::Left)]));
    for (name, Summary { values: it, absent, mixed, .. }) in &store.kernels {
        let figures = [it.sum(), it.mean(), it.min(), it.max(), it.variance(), it.stddev()];
        let cells = [it.count().to_string()].into_iter().chain(figures.map(number));
        let name = name.as_deref().unwrap_or("(unnamed)").to_owned();
        table.push(cells.chain([absent.to_string(), mixed.to_string(), name]));
    }
    Ok(write!(out, "\n{table}")?)
}
