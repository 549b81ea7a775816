//! The CSV files. Texts are always quoted and numbers never, so no CSV library's rule fits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use wavetap_trace::Trace;

use super::agents::{Agent, Agents, PROPERTIES};
use super::records::{Body, Kernel, Marker, Record, Stamp};
use super::source::Source;
use super::spool::Spool;
use super::statistics::Tally;
use super::{AgentIndex, Domain, Durations, Options, Process, Written};
use crate::Error;

const STATISTICS: &str = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

fn header(domain: Domain) -> &'static str {
    match domain {
        Domain::Kernel => {
            "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
             Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count \
             Accum_VGPR_Count SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z \
             Grid_Size_X Grid_Size_Y Grid_Size_Z"
        }
        Domain::MemoryCopy => {
            "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id \
             Start_Timestamp End_Timestamp"
        }
        Domain::MemoryAllocation => {
            "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp \
             End_Timestamp"
        }
        Domain::ScratchMemory => {
            "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags Start_Timestamp End_Timestamp \
             Allocation_Size"
        }
        Domain::Counters => {
            "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id \
             Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count \
             SGPR_Count Counter_Name Counter_Value Start_Timestamp End_Timestamp"
        }
        Domain::PcHostTrap => {
            "Sample_Timestamp Exec_Mask Dispatch_Id Instruction Instruction_Comment Correlation_Id"
        }
        Domain::PcStochastic => {
            "Sample_Timestamp Exec_Mask Dispatch_Id Instruction Instruction_Comment Correlation_Id \
             Wave_Issued_Instruction Instruction_Type Stall_Reason Wave_Count"
        }
        _ => "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp",
    }
}

/// The files of the processes that have one prefix.
struct Set {
    prefix: PathBuf,
    /// The first of them.
    process: usize,
    tally: Tally,
}

/// Writes `PREFIX_kernel_trace.csv` and the like, and makes their folders.
///
/// `prefix` is asked once for each process that has records; those with one prefix share their
/// files. A domain with no records has no file. Each file appears whole, by rename.
pub fn write_csv(
    trace: &Trace,
    mut prefix: impl FnMut(&Process) -> PathBuf,
    options: &Options,
) -> Result<Written, Error> {
    let (mut sets, mut spool) = (Vec::new(), Spool::new());
    let (mut by_process, mut by_prefix) = (HashMap::default(), BTreeMap::new());
    let source = Source::read(trace, options, &mut |process, record| {
        let set = *by_process.entry(record.process).or_insert_with(|| {
            *by_prefix.entry(prefix(process)).or_insert_with_key(|prefix| {
                let (prefix, tally) = (prefix.clone(), Tally::default());
                sets.push(Set { prefix, process: record.process, tally });
                sets.len() - 1
            })
        });
        if options.statistics {
            sets[set].tally.add(record);
        }
        let write = |out: &mut _| write_record(out, process, record, options.agent_index);
        spool.append((set, record.domain.file()), "", write)
    })?;

    let mut files = Vec::new();
    for &(set, domain) in spool.keys() {
        let name = domain.file_name("trace");
        let rows = |out: &mut dyn Write| spool.copy(&(set, domain), out);
        files.push(write_file(&sets[set].prefix, &name, header(domain), rows)?);
    }
    for Set { prefix, process, tally } in sets {
        let agents = |out: &mut dyn Write| write_agents(out, source.agents(process));
        files.push(write_file(&prefix, "agent_info", &title_case(PROPERTIES), agents)?);
        let mut domains = tally.finish();
        for it in &domains {
            let rows = it.operations.iter().map(|(name, durations)| (&**name, durations));
            let rows = |out: &mut dyn Write| write_statistics(out, rows);
            files.push(write_file(&prefix, &it.domain.file_name("stats"), STATISTICS, rows)?);
        }
        domains.sort_by_key(|it| Reverse(it.all.total_ns));
        if !domains.is_empty() {
            let rows = domains.iter().map(|it| (it.name, &it.all));
            let rows = |out: &mut dyn Write| write_statistics(out, rows);
            files.push(write_file(&prefix, "domain_stats", STATISTICS, rows)?);
        }
    }
    Ok(Written { files, left_out: source.left_out })
}

fn write_file(
    prefix: &Path,
    name: &str,
    header: &str,
    rows: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut path = prefix.as_os_str().to_owned();
    path.push(format!("_{name}.csv"));
    let path = PathBuf::from(path);
    let write = || {
        let folder = Path::new(".").join(path.parent().unwrap_or(&path));
        fs::create_dir_all(&folder)?;
        let mut staging = tempfile::Builder::new();
        staging.prefix(".wavetap-").permissions(Permissions::from_mode(0o666));
        let mut out = BufWriter::new(staging.tempfile_in(folder)?);
        writeln!(out, "\"{}\"", header.replace(' ', "\",\""))?;
        rows(&mut out)?;
        Ok::<_, io::Error>(out.into_inner()?.persist(&path).map(drop)?)
    };
    write().map_err(|cause| {
        let next_step = "Choose a folder that is writable and has free space.";
        io::Error::new(
            cause.kind(),
            format!("cannot write {}: {cause}\n{next_step}", path.display()),
        )
    })?;
    Ok(path)
}

/// Writes the values as a row.
macro_rules! row {
    ($out:expr, $first:expr $(, $cell:expr)* $(,)?) => {{
        write!($out, "{}", $first)?;
        $(write!($out, ",{}", $cell)?;)*
        writeln!($out)
    }};
}

fn write_record(
    out: &mut Vec<u8>,
    &Process { pid, .. }: &Process,
    record: &Record,
    index: AgentIndex,
) -> io::Result<()> {
    let Stamp { tid, correlation, start_ns, end_ns, .. } = record.stamp;
    let (kind, name) = (Quoted(record.domain.kind()), Quoted(record.name));
    let label = |agent: Option<&Agent>| Quoted(agent.map(|it| it.label(index)).unwrap_or_default());
    match &record.body {
        Body::Call { kind, .. } => {
            row!(out, Quoted(kind), name, pid, tid, correlation, start_ns, end_ns)
        }
        &Body::Marker(marker) => {
            let tid = if marker == Marker::ProcessRange { 0 } else { tid };
            row!(out, kind, name, pid, tid, correlation, start_ns, end_ns)
        }
        Body::Kernel(Kernel { agent, symbol, dispatch: it }) => row!(
            out,
            format_args!("{kind},{},{},{},{tid},{}", label(*agent), it.queue, it.stream, it.id),
            format_args!("{},{name},{correlation},{start_ns},{end_ns}", symbol.id),
            format_args!("{},{}", it.shared_bytes, it.scratch_bytes),
            Three(symbol.registers),
            Three(it.block),
            Three(it.grid),
        ),
        Body::Counters(Kernel { agent, symbol, dispatch: it }, readings) => {
            let product = |size: [i64; 3]| size.into_iter().fold(1, i64::saturating_mul);
            let (agent, grid, block) = (label(*agent), product(it.grid), product(it.block));
            let kernel = format!(
                "{correlation},{},{agent},{},{pid},{tid},{grid},{},{name},{block},{},{},{}",
                it.id,
                it.queue,
                symbol.id,
                it.shared_bytes,
                it.scratch_bytes,
                Three(symbol.registers)
            );
            readings.iter().try_for_each(|reading| {
                let value = match reading.values.iter().sum::<f64>() {
                    sum if !sum.is_finite() => String::new(),
                    sum if sum >= 1.0 => format!("{sum:.6}"),
                    sum => scientific(sum, 8),
                };
                row!(out, kernel, Quoted(&reading.counter.name), value, start_ns, end_ns)
            })
        }
        Body::Copy(it) => {
            let [from, to] = it.agents.map(label);
            row!(out, kind, name, it.stream, from, to, correlation, start_ns, end_ns)
        }
        Body::Allocation(it) if record.domain == Domain::ScratchMemory => {
            let agent = label(it.agent);
            row!(out, kind, name, agent, it.queue, tid, it.flags, start_ns, end_ns, it.bytes)
        }
        Body::Allocation(it) => {
            let agent = label(it.agent.filter(|_| !record.name.ends_with("FREE")));
            let address = format_args!("\"0x{:016x}\"", it.address);
            row!(out, kind, name, agent, it.bytes, address, correlation, start_ns, end_ns)
        }
        Body::PcSample(it) => {
            let (mask, comment) = (it.exec_mask as u64, Quoted(it.comment));
            let sample =
                format!("{start_ns},{mask},{},{name},{comment},{correlation}", it.dispatch);
            if record.domain == Domain::PcHostTrap {
                return row!(out, sample);
            }
            let [issued, stalled] = [it.instruction_type, it.stall_reason].map(Quoted);
            row!(out, sample, it.issued, issued, stalled, it.waves)
        }
    }
}

fn write_agents(out: &mut dyn Write, agents: &Agents) -> io::Result<()> {
    agents.0.iter().try_for_each(|agent| {
        let cells = PROPERTIES.split(' ').map(|name| match agent.property(name) {
            serde_json::Value::Number(number) => number.to_string(),
            other => Quoted(other.as_str().unwrap_or_default()).to_string(),
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join(","))
    })
}

fn write_statistics<'a>(
    out: &mut dyn Write,
    mut rows: impl Iterator<Item = (&'a str, &'a Durations)> + Clone,
) -> io::Result<()> {
    let total_ns = rows.clone().map(|(_, it)| it.total_ns).sum();
    let real = |it: f64| if it > 0.01 { format!("{it:.6}") } else { scientific(it, 8) };
    rows.try_for_each(|(name, it)| {
        let percent = match it.percent_of(total_ns) {
            percent if percent >= 1.0 => format!("{percent:.2}"),
            percent if percent > 0.01 => format!("{percent:.4}"),
            percent => scientific(percent, 3),
        };
        let (name, mean, stddev) = (Quoted(name), real(it.mean_ns()), real(it.stddev_ns()));
        row!(out, name, it.calls, it.total_ns, mean, percent, it.min_ns, it.max_ns, stddev)
    })
}

/// As C's `%.3e` for 3 `digits`: the exponent has a sign and at least two digits.
pub fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$e}");
    let parts = text.split_once('e').and_then(|(it, power)| Some((it, power.parse::<i32>().ok()?)));
    parts.map_or_else(|| text.clone(), |(mantissa, power)| format!("{mantissa}e{power:+03}"))
}

/// `Node_Id Simd_Count` for `node_id simd_count`.
fn title_case(names: &str) -> String {
    let words = names.split_inclusive([' ', '_']);
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

struct Quoted<T>(T);

impl<T: AsRef<str>> Display for Quoted<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.as_ref().split('"').try_for_each(|piece| write!(out, "\"{piece}\""))
    }
}

struct Three([i64; 3]);

impl Display for Three {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{},{},{}", self.0[0], self.0[1], self.0[2])
    }
}
