//! The rows of devices, and of the work that ran on them.

use wavetap_journal::message::Described;
use wavetap_journal::record::{self, TextRef, Work};
use wavetap_model::{Kernel, Memory};

use super::decode::{Decoder, id};
use super::process::Owner;
use super::symbols::symbolise;
use super::tables::Tables;
use crate::Name;
use crate::schema::{AllocationRow, CollectiveRow, CopyRow, DeviceRow, KernelRow};

impl Decoder<'_> {
    pub(super) fn kernel(
        &mut self,
        kernel: &record::Kernel,
        tid: u32,
        external_id: Option<i64>,
    ) -> KernelRow {
        let (Owner { host, pid, process }, work) = (self.owner, &kernel.work);
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) =
            (kernel.grid.map(id), kernel.block.map(id));
        let known = |value: u32| (value != Kernel::UNKNOWN).then_some(value.into());
        let (start_ns, end_ns) = self.interval(work, "kernel times");
        self.process.unseen.add(self.text(work.runtime), -1);
        let [marker_path, operator, stack, attribution] = self.take_origin();
        let symbol = self.text(work.name);
        let name = symbol.map(|symbol| self.demangle(symbol));
        let renamed = self.text(work.marker).filter(|_| self.naming.by_marker);
        KernelRow {
            host,
            pid,
            process,
            tid: id(tid),
            runtime: self.text(work.runtime),
            device: self.device(work.device),
            stream: Some(kernel.stream as i64),
            dispatch_id: id(kernel.dispatch),
            name: renamed.or(name),
            symbol: symbol.filter(|_| renamed.or(name) != symbol),
            start_ns,
            end_ns,
            correlation_id: id(work.correlation),
            external_id,
            marker: self.text(work.marker),
            marker_path,
            operator,
            stack,
            attribution,
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            registers: known(kernel.registers),
            shared_bytes: known(kernel.shared_bytes),
            scratch_bytes: known(kernel.scratch_bytes),
            graph: id(kernel.graph),
            graph_node: id(kernel.graph).and(Some(kernel.graph_node as i64)),
            code_id: id(kernel.code_id),
            serialised: Some((kernel.serialised != 0).into()),
            ..Default::default()
        }
    }

    pub(super) fn hsa_kernel(&mut self, hsa: &record::HsaKernel, tid: u32, external: Option<i64>) {
        let mut row = self.kernel(&hsa.kernel, tid, external);
        (row.queue, row.kernel_id) = (id(hsa.queue), id(hsa.kernel_id));
        if hsa.scalar_registers != 0 {
            let accumulation = i64::from(hsa.accumulation_registers);
            row.registers = row.registers.map(|all| all - accumulation);
            row.accumulation_registers = Some(accumulation);
            row.scalar_registers = Some(hsa.scalar_registers.into());
        }
        let record::Kernel { grid, block, .. } = hsa.kernel;
        if (0..3).any(|axis| grid[axis].checked_mul(block[axis]) != Some(hsa.threads[axis])) {
            [row.threads_x, row.threads_y, row.threads_z] = hsa.threads.map(id);
        }
        self.tables.push(&row);
    }

    pub(super) fn copy(&mut self, copy: &record::Transfer, tid: u32, external_id: Option<i64>) {
        let (Owner { host, pid, process }, work) = (self.owner, &copy.work);
        let (start_ns, end_ns) = self.interval(work, "copy times");
        let [marker_path, operator, stack, attribution] = self.take_origin();
        let row = CopyRow {
            host,
            pid,
            process,
            tid: id(tid),
            runtime: self.text(work.runtime),
            device: self.device(work.device),
            stream: Some(copy.stream as i64),
            direction: self.text(work.name),
            bytes: Some(copy.bytes as i64),
            start_ns,
            end_ns,
            correlation_id: id(work.correlation),
            external_id,
            marker: self.text(work.marker),
            marker_path,
            operator,
            stack,
            attribution,
            source_memory: self.constant(Memory(copy.source.into()).name()),
            destination_memory: self.constant(Memory(copy.destination.into()).name()),
            graph: id(copy.graph),
            graph_node: id(copy.graph).and(Some(copy.graph_node as i64)),
            ..Default::default()
        };
        self.tables.push(&row);
    }

    pub(super) fn allocation(
        &mut self,
        allocation: &record::Allocation,
        tid: u32,
        external_id: Option<i64>,
    ) {
        let (Owner { host, pid, process }, work) = (self.owner, &allocation.work);
        let [marker_path, operator, stack, attribution] = self.take_origin();
        let row = AllocationRow {
            host,
            pid,
            process,
            tid: id(tid),
            runtime: self.text(work.runtime),
            device: self.device(work.device),
            operation: self.text(work.name),
            memory: self.constant(Memory(allocation.memory).name()),
            address: id(allocation.address),
            // A refused request may be for any number.
            bytes: id(allocation.bytes.min(i64::MAX as u64)),
            time_ns: self.ns(work.start),
            end_ns: (work.end > work.start).then(|| self.ns(work.end)),
            correlation_id: id(work.correlation),
            external_id,
            marker: self.text(work.marker),
            marker_path,
            operator,
            stack,
            attribution,
            ..Default::default()
        };
        self.tables.push(&row);
    }

    pub(super) fn collective(
        &mut self,
        collective: &record::Collective,
        tid: u32,
        time: Option<i64>,
    ) {
        let Owner { host, pid, process } = self.owner;
        let communicator = id(collective.communicator).map(|id| format!("{id:016x}"));
        let row = CollectiveRow {
            host,
            pid,
            process,
            communicator: self.constant(communicator.as_deref()),
            sequence: id(collective.sequence),
            operation: self.text(collective.operation),
            bytes: collective.bytes.try_into().ok(),
            correlation_id: id(collective.correlation),
            tid: id(tid),
            time_ns: time.map(|ticks| self.ns(ticks as u64)),
            ranks: id(collective.ranks),
        };
        self.tables.push(&row);
    }

    /// The columns `marker_path`, `operator`, `stack` and `attribution`.
    fn take_origin(&mut self) -> [Option<Name>; 4] {
        let record::Origin { path, operator, stack, attribution } =
            std::mem::take(&mut self.origin);
        let attribution = match attribution {
            1 => self.constant(Some("inferred")),
            2 => self.constant(Some("capture")),
            _ => None,
        };
        let stack = self.text(stack).and_then(|raw| {
            let Tables { symbolised, names, .. } = self.tables;
            *symbolised.entry(raw).or_insert_with(|| {
                let text = symbolise(names.text(raw));
                (!text.is_empty()).then(|| names.intern(&text))
            })
        });
        [self.text(path), self.text(operator), stack, attribution]
    }

    /// Work without both times, or with an end before its start, cannot be timed.
    fn interval(&mut self, work: &Work, kind: &str) -> (Option<i64>, Option<i64>) {
        let end = if work.end < work.start { 0 } else { work.end };
        if work.start == 0 || end == 0 {
            let reason = "the work was still running when recording stopped or the process \
                          exited, or its device gave no time";
            self.process.lose(kind, Some(1), reason);
        }
        (self.time(work.start), self.time(end))
    }

    pub(super) fn device(&mut self, description: TextRef) -> Option<i64> {
        self.described_device(self.text(description)?)
    }

    /// The device's number. Its first description makes its row.
    pub(super) fn described_device(&mut self, text: Name) -> Option<i64> {
        if let Some(&number) = self.tables.device_numbers.get(&text) {
            return number;
        }
        let description = serde_json::from_str(self.tables.names.text(text)).ok();
        let number = description.map(|Described { description: device, properties }| {
            let (number, is_new) = self.devices.number(&device);
            if is_new {
                let row = DeviceRow {
                    host: self.owner.host,
                    device: number as i64,
                    vendor: self.constant(Some(&device.vendor)),
                    name: self.constant(Some(&device.name)),
                    architecture: self.constant(device.architecture.as_deref()),
                    uuid: self.constant(device.uuid.as_deref()),
                    pci_address: self.constant(device.pci_address.as_deref()),
                    compute_units: device.compute_units.and_then(id),
                    warp_size: device.warp_size.and_then(id),
                    clock_khz: device.clock_khz.and_then(id),
                    memory_bytes: device.memory_bytes.and_then(id),
                    node: properties
                        .as_ref()
                        .and_then(|it| Some(*it.get("logical_node_id")? as i64)),
                    properties: self.constant(
                        properties.and_then(|it| serde_json::to_string(&it).ok()).as_deref(),
                    ),
                };
                self.tables.push(&row);
            }
            number as i64
        });
        self.tables.device_numbers.insert(text, number);
        number
    }

    pub(super) fn demangle(&mut self, name: Name) -> Name {
        let naming = self.naming;
        let Tables { demangled, names, .. } = self.tables;
        *demangled.entry(name).or_insert_with(|| {
            let symbol = names.text(name).clone();
            names.intern(&naming.spell(&symbol))
        })
    }
}
