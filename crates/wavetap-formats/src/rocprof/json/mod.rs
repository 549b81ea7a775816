//! The JSON file, with an element for each process.

mod record;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use wavetap_analysis::Verdict;
use wavetap_journal::bare_name;
use wavetap_trace::Trace;

use self::record::Strings;
use super::agents::Agent;
use super::kernels::Symbol;
use super::records::Body;
use super::source::Source;
use super::spool::Spool;
use super::statistics::Tally;
use super::{Domain, DomainStatistics, Durations, Options, Written};
use crate::{Error, INCOMPLETE};

/// Markers' messages are found by correlation id, so those that have none get one from here on.
/// No process makes so many calls, and a reader's floats still hold it.
const FIRST_MADE_UP_ID: i64 = 1 << 48;

/// An array of a process that may be too large for memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Array {
    Records(Domain),
    Messages,
}

/// What is known of a process once its records have passed.
#[derive(Default)]
struct Tables {
    strings: Strings,
    tally: Tally,
}

/// Writes what rocprofv3 calls `PREFIX_results.json`.
pub fn write_json(trace: &Trace, options: &Options, out: &mut dyn Write) -> Result<Written, Error> {
    let (mut tables, mut spool) = (BTreeMap::<usize, Tables>::new(), Spool::new());
    let mut made_up_id = FIRST_MADE_UP_ID;
    let source = Source::read(trace, options, &mut |_, record| {
        let Tables { strings, tally } = tables.entry(record.process).or_default();
        if options.statistics {
            tally.add(record);
        }
        let mut stamp = record.stamp;
        if let Body::Marker(_) = record.body {
            if stamp.correlation == 0 {
                made_up_id += 1;
                stamp.correlation = made_up_id;
            }
            let message = json!({"key": stamp.correlation, "value": record.name});
            spool.append((record.process, Array::Messages), ",", |out| write!(out, "{message}"))?;
        }
        let array = (record.process, Array::Records(record.domain.file()));
        spool.append(array, ",\n", |out| record::write(out, record, stamp, strings))
    })?;

    let is_complete = Verdict::of(trace)?.is_complete();
    out.write_all(b"{\"rocprofiler-sdk-tool\":[")?;
    for process in 0..source.processes.all.len() {
        out.write_all(if process == 0 { b"\n{" } else { b",\n{" })?;
        let Tables { strings, tally } = tables.remove(&process).unwrap_or_default();
        for (key, value) in descriptions(&source, process, tally) {
            writeln!(out, "\"{key}\":{value},")?;
        }
        if !is_complete {
            writeln!(out, "\"{INCOMPLETE}\":true,")?;
        }
        out.write_all(b"\"strings\":{")?;
        for (key, value) in strings.members() {
            write!(out, "\"{key}\":{value},")?;
        }
        out.write_all(b"\"marker_api\":[")?;
        spool.copy(&(process, Array::Messages), out)?;
        out.write_all(b"]},\n\"callback_records\":{")?;
        write_array(out, &spool, process, Domain::Counters)?;
        out.write_all(b"},\n\"buffer_records\":{\"kfd\":[]")?;
        for domain in Domain::ALL.into_iter().filter(|&it| it.file() == it) {
            if domain != Domain::Counters {
                out.write_all(b",\n")?;
                write_array(out, &spool, process, domain)?;
            }
        }
        out.write_all(b"}}")?;
    }
    out.write_all(b"]}\n")?;
    Ok(Written { files: Vec::new(), left_out: source.left_out })
}

fn write_array(
    out: &mut dyn Write,
    spool: &Spool<(usize, Array)>,
    process: usize,
    domain: Domain,
) -> io::Result<()> {
    write!(out, "\"{}\":[", domain.title().to_lowercase())?;
    spool.copy(&(process, Array::Records(domain)), out)?;
    out.write_all(b"]")
}

fn descriptions(source: &Source, place: usize, tally: Tally) -> [(&'static str, Value); 7] {
    let (process, agents) = (&source.processes.all[place], source.agents(place));
    let offset_ns = source.processes.offsets_ns[place];
    let time = |ns: Option<i64>| ns.map_or(0, |ns| ns.saturating_add(offset_ns));
    let command = process.command.as_deref().unwrap_or_default();
    let metadata = json!({
        "node": {"hostname": process.host.as_deref().unwrap_or_default()},
        "pid": process.pid,
        "init_time": time(process.start_ns),
        "fini_time": time(process.end_ns),
        "command": shlex::split(command).unwrap_or_else(|| vec![command.into()]),
    });
    let counters = source.counters.iter().flat_map(|counter| {
        let mut devices: Vec<_> = counter.users.iter().filter(|it| it.0 == place).collect();
        devices.sort_unstable();
        devices.into_iter().map(move |&(_, device)| {
            json!({
                "agent_id": {"handle": Agent::handle(agents.device(device))},
                "id": {"handle": counter.id},
                "is_constant": 0,
                "is_derived": u8::from(counter.expression.is_some()),
                "name": counter.name,
                "description": counter.description.as_deref().unwrap_or_default(),
                "block": "",
                "expression": counter.expression.as_deref().unwrap_or_default(),
            })
        })
    });
    [
        ("metadata", metadata),
        ("summary", tally.finish().iter().map(summary).collect()),
        ("agents", agents.0.iter().map(Agent::to_json).collect()),
        ("counters", counters.collect()),
        ("code_objects", json!([])),
        ("kernel_symbols", symbols(&source.processes.symbols[place].by_id)),
        ("host_functions", json!([])),
    ]
}

/// Scripts index the array by kernel id, so it has a blank for each unused one, within reason.
fn symbols(by_id: &BTreeMap<i64, Symbol>) -> Value {
    const MAX_BLANK_ID: i64 = 1 << 14;
    let last = by_id.keys().rfind(|&&id| id < MAX_BLANK_ID).map_or(0, |last| (last + 1).max(0));
    let rest = by_id.keys().copied().filter(|id| !(0..last).contains(id));
    let blank = Symbol::default();
    let symbols = (0..last).chain(rest).map(|id| {
        let it = by_id.get(&id).unwrap_or(&blank);
        json!({
            "size": if by_id.contains_key(&id) { 88 } else { 0 },
            "kernel_id": it.id,
            "code_object_id": 0,
            "kernel_name": it.mangled,
            "group_segment_size": it.shared_bytes,
            "private_segment_size": it.scratch_bytes,
            "arch_vgpr_count": it.registers[0],
            "accum_vgpr_count": it.registers[1],
            "sgpr_count": it.registers[2],
            "formatted_kernel_name": it.shown,
            "demangled_kernel_name": it.demangled,
            "truncated_kernel_name": bare_name(&it.demangled),
        })
    });
    symbols.collect()
}

fn summary(domain: &DomainStatistics) -> Value {
    let figures = |it: &Durations| {
        let (mean, variance, count) = (it.mean_ns(), it.stddev_ns().powi(2), it.calls as f64);
        json!({
            "count": it.calls,
            "sum": it.total_ns.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            "sqr": (variance * (count - 1.0) + mean * mean * count).round(),
            "min": it.min_ns,
            "max": it.max_ns,
            "mean": mean,
            "stddev": it.stddev_ns(),
            "variance": variance,
        })
    };
    let mut stats = figures(&domain.all);
    let operation = |(name, it): &(String, Durations)| json!({"key": name, "value": figures(it)});
    stats["operations"] = domain.operations.iter().map(operation).collect();
    json!({"domain": domain.name, "stats": stats})
}
