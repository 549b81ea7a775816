//! Reads a trace as rocprofv3's records.

use std::collections::BTreeMap;
use std::io;

use wavetap_analysis::{Row, Text, for_each_row};
use wavetap_trace::Trace;
use wavetap_trace::schema::{
    ALLOCATIONS, API_CALLS, COPIES, COUNTERS, KERNELS, MARKERS, PC_SAMPLES, Table,
};

use super::agents::Agents;
use super::counters::{Counted, Counter, Join};
use super::processes::{Process, Processes};
use super::records::{Allocation, Body, Kernel, Marker, PcSample, Record, Stamp, Transfer};
use super::{Domain, Options};
use crate::Error;
use crate::roster::columns;

fn ids(row: Row) -> Stamp {
    let [tid, correlation, external] = ints(row, ["tid", "correlation_id", "external_id"]);
    Stamp { tid, correlation, external, ..Stamp::default() }
}

fn ints<const N: usize>(row: Row, columns: [&str; N]) -> [i64; N] {
    columns.map(|column| row.int(column).unwrap_or(0))
}

fn span(row: Row) -> [Option<i64>; 2] {
    [row.int("start_ns"), row.int("end_ns")]
}

/// Takes each record, with its process.
pub(super) type Visit<'a> = dyn FnMut(&Process, &Record) -> io::Result<()> + 'a;

/// What is left when the records have been visited.
pub(super) struct Source<'a> {
    trace: &'a Trace,
    options: &'a Options,
    pub(super) processes: Processes,
    hosts: Hosts,
    pub(super) counters: Vec<Counter>,
    pub(super) left_out: u64,
}

struct Hosts(BTreeMap<Text, Agents>);

impl Hosts {
    fn of(&self, process: &Process) -> &Agents {
        static NONE: Agents = Agents(Vec::new());
        self.0.get(&process.host).unwrap_or(&NONE)
    }
}

impl<'a> Source<'a> {
    /// Visits the records of the chosen domains.
    pub(super) fn read(
        trace: &'a Trace,
        options: &'a Options,
        visit: &mut Visit,
    ) -> Result<Self, Error> {
        let processes = Processes::read(trace)?;
        let hosts = Hosts(Agents::by_host(trace)?);
        let mut this = Self { trace, options, processes, hosts, counters: Vec::new(), left_out: 0 };
        this.each(API_CALLS, visit, Self::call)?;
        this.each(MARKERS, visit, Self::marker)?;
        this.each(COPIES, visit, Self::copy)?;
        this.each(ALLOCATIONS, visit, Self::allocation)?;
        this.each(PC_SAMPLES, visit, Self::pc_sample)?;
        this.kernels(visit)?;
        Ok(this)
    }

    pub(super) fn agents(&self, process: usize) -> &Agents {
        self.hosts.of(&self.processes.all[process])
    }

    /// `None` if a time is missing.
    fn stamp(&self, process: usize, row: Row, times: [Option<i64>; 2]) -> Option<Stamp> {
        let [start_ns, end_ns] = [times[0]?, times[1]?];
        let offset_ns = self.processes.offsets_ns[process];
        let [start_ns, end_ns] = [start_ns, end_ns].map(|it| it.saturating_add(offset_ns));
        Some(Stamp { start_ns, end_ns, ..ids(row) })
    }

    fn wants(&self, domain: Domain) -> bool {
        self.options.domains.contains(&domain)
    }

    /// `read` gives `None` for an event that cannot be a record.
    fn each(
        &mut self,
        table: &'static Table,
        visit: &mut Visit,
        read: impl Fn(&Self, usize, Row, &mut Visit) -> Option<io::Result<()>>,
    ) -> Result<(), Error> {
        for_each_row(self.trace, table, &columns(table), |row| {
            let process = self.processes.of(row);
            self.left_out += u64::from(read(self, process, row, visit).transpose()?.is_none());
            Ok(())
        })
    }

    fn call(&self, process: usize, row: Row, visit: &mut Visit) -> Option<io::Result<()>> {
        let [runtime, name] = ["runtime", "name"].map(|it| row.str(it).unwrap_or_default());
        let domain = Domain::of_call(runtime, name);
        if !self.wants(domain) {
            return Some(Ok(()));
        }
        let kind = match domain {
            Domain::OtherApi if !runtime.is_empty() => &format!("{}_API", runtime.to_uppercase()),
            Domain::Marker if name.starts_with("roctxName") => "MARKER_NAME_API",
            Domain::Marker => "MARKER_CONTROL_API",
            domain => domain.kind(),
        };
        let body = Body::Call { kind, ancestor: row.int("ancestor_id").unwrap_or(0) };
        let stamp = self.stamp(process, row, span(row))?;
        Some(visit(&self.processes.all[process], &Record { process, domain, name, stamp, body }))
    }

    fn marker(&self, process: usize, row: Row, visit: &mut Visit) -> Option<io::Result<()>> {
        let domain = Domain::Marker;
        if !self.wants(domain) {
            return Some(Ok(()));
        }
        let (marker, times) = match row.str("kind") {
            Some("mark") => (Marker::Mark, [row.int("start_ns"); 2]),
            Some("start_end") => (Marker::ProcessRange, span(row)),
            _ => (Marker::ThreadRange, span(row)),
        };
        let (name, body) = (row.str("name").unwrap_or_default(), Body::Marker(marker));
        let stamp = self.stamp(process, row, times)?;
        Some(visit(&self.processes.all[process], &Record { process, domain, name, stamp, body }))
    }

    fn copy(&self, process: usize, row: Row, visit: &mut Visit) -> Option<io::Result<()>> {
        let domain = Domain::MemoryCopy;
        if !self.wants(domain) {
            return Some(Ok(()));
        }
        let agents = self.agents(process);
        let (gpu, cpu) = (agents.device(row.int("device")), agents.processor());
        let (name, usual) = match row.str("direction").unwrap_or_default() {
            "host_to_host" => ("MEMORY_COPY_HOST_TO_HOST", [cpu, cpu]),
            "host_to_device" => ("MEMORY_COPY_HOST_TO_DEVICE", [cpu, gpu]),
            "device_to_host" => ("MEMORY_COPY_DEVICE_TO_HOST", [gpu, cpu]),
            "device_to_device" => ("MEMORY_COPY_DEVICE_TO_DEVICE", [gpu, gpu]),
            "peer_to_peer" => ("MEMORY_COPY_DEVICE_TO_DEVICE", [gpu, None]),
            "memset" => ("MEMORY_COPY_MEMSET", [None, gpu]),
            _ => ("MEMORY_COPY_NONE", [None, gpu]),
        };
        let ends = ["source_device", "destination_device"].map(|it| agents.device(row.int(it)));
        let [stream, bytes] = ints(row, ["stream", "bytes"]);
        let addresses = ints(row, ["source_address", "destination_address"]);
        let agents = [0, 1].map(|end| ends[end].or(usual[end]));
        let body = Body::Copy(Transfer { stream, bytes, agents, addresses });
        let stamp = self.stamp(process, row, span(row))?;
        Some(visit(&self.processes.all[process], &Record { process, domain, name, stamp, body }))
    }

    fn allocation(&self, process: usize, row: Row, visit: &mut Visit) -> Option<io::Result<()>> {
        let is_scratch = row.str("memory") == Some("scratch");
        let domain = if is_scratch { Domain::ScratchMemory } else { Domain::MemoryAllocation };
        if !self.wants(domain) {
            return Some(Ok(()));
        }
        let name = match row.str("operation")? {
            "allocate" if is_scratch => "SCRATCH_MEMORY_ALLOC",
            "free" if is_scratch => "SCRATCH_MEMORY_FREE",
            "allocate" => "MEMORY_ALLOCATION_ALLOCATE",
            "free" => "MEMORY_ALLOCATION_FREE",
            "map" => "MEMORY_ALLOCATION_VMEM_ALLOCATE",
            "unmap" => "MEMORY_ALLOCATION_VMEM_FREE",
            _ => return None,
        };
        let agents = self.agents(process);
        let device = agents.device(row.int("device"));
        let agent = match row.str("memory") {
            Some("pinned" | "pageable") => device.filter(|it| !it.is_gpu).or(agents.processor()),
            _ => device,
        };
        let [address, bytes, stream, queue, flags] =
            ints(row, ["address", "bytes", "stream", "queue", "flags"]);
        let body = Body::Allocation(Allocation { agent, address, bytes, stream, queue, flags });
        let time_ns = row.int("time_ns");
        let stamp = self.stamp(process, row, [time_ns, row.int("end_ns").or(time_ns)])?;
        Some(visit(&self.processes.all[process], &Record { process, domain, name, stamp, body }))
    }

    fn pc_sample(&self, process: usize, row: Row, visit: &mut Visit) -> Option<io::Result<()>> {
        let domain = row.int("issued").map_or(Domain::PcHostTrap, |_| Domain::PcStochastic);
        if !self.wants(domain) {
            return Some(Ok(()));
        }
        let [name, comment, instruction_type, stall_reason] =
            ["instruction", "source", "instruction_type", "stall_reason"]
                .map(|column| row.str(column).unwrap_or_default());
        let [correlation, dispatch, exec_mask, issued, waves] =
            ints(row, ["correlation_id", "dispatch_id", "exec_mask", "issued", "waves"]);
        let sample = PcSample {
            dispatch,
            exec_mask,
            comment,
            issued,
            instruction_type,
            stall_reason,
            waves,
        };
        let start_ns = row.int("time_ns")?.saturating_add(self.processes.offsets_ns[process]);
        let stamp = Stamp { correlation, start_ns, end_ns: start_ns, ..Stamp::default() };
        let body = Body::PcSample(sample);
        Some(visit(&self.processes.all[process], &Record { process, domain, name, stamp, body }))
    }

    fn kernels(&mut self, visit: &mut Visit) -> Result<(), Error> {
        let has_counters = self.trace.rows(COUNTERS) > 0;
        let (traces, counts) = (self.wants(Domain::Kernel), self.wants(Domain::Counters));
        let mut join = (counts && has_counters)
            .then(|| {
                Join::new(self.trace, self.options.counter_instances, |row| self.processes.of(row))
            })
            .transpose()?;
        if !traces && join.is_none() {
            return Ok(());
        }
        for_each_row(self.trace, KERNELS, &columns(KERNELS), |row| {
            let process = self.processes.of(row);
            let dispatch = self.processes.symbols[process].dispatch(row, self.options);
            let timed = self.stamp(process, row, span(row));
            let stamp = timed.unwrap_or_else(|| ids(row));
            let kernel = Counted { process, device: row.int("device"), stamp, dispatch };
            match timed {
                Some(_) if traces => self.kernel(&kernel, Domain::Kernel, Body::Kernel, visit)?,
                _ => self.left_out += u64::from(traces),
            }
            Ok::<_, Error>(join.as_mut().map_or(Ok(()), |join| join.add(kernel))?)
        })?;
        let Some(join) = join else { return Ok(()) };
        self.counters = join.drain(|kernel, readings| {
            let Some(kernel) = kernel else {
                self.left_out += 1;
                return Ok(());
            };
            self.kernel(kernel, Domain::Counters, |it| Body::Counters(it, readings), visit)
        })?;
        Ok(())
    }

    fn kernel<'b>(
        &'b self,
        &Counted { process, device, stamp, ref dispatch }: &'b Counted,
        domain: Domain,
        body: impl FnOnce(Kernel<'b>) -> Body<'b>,
        visit: &mut Visit,
    ) -> io::Result<()> {
        let symbol = &self.processes.symbols[process].by_id[&dispatch.kernel_id];
        let body = body(Kernel { agent: self.agents(process).device(device), symbol, dispatch });
        let record = Record { process, domain, name: &symbol.shown, stamp, body };
        visit(&self.processes.all[process], &record)
    }
}
