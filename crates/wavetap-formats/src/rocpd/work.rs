//! Kernels, copies and allocations.

use foldhash::HashMap;
use rusqlite::Result;
use serde_json::json;
use wavetap_analysis::{Row, Text};

use super::database::insert;
use super::owners::{Agent, Owner};
use super::{Export, Extra, span};
use crate::roster::{Process, UniqueIds};

/// What tells one row of `rocpd_info_kernel_symbol` from another.
#[derive(PartialEq, Eq, Hash)]
struct Symbol {
    agent: i64,
    kernel_id: Option<i64>,
    name: Text,
    mangled: Text,
    registers: [Option<i64>; 3],
}

#[derive(Default)]
pub(super) struct Symbols {
    rows: HashMap<Symbol, i64>,
    ids: UniqueIds,
    /// By agent. The trace knows no code objects, and every symbol needs one.
    code_objects: HashMap<i64, i64>,
}

impl Export<'_> {
    pub(super) fn kernel(&mut self, process: &Process, row: Row) -> Result<()> {
        let owner = self.owner(process)?;
        let agent = self.agent(process, Agent::Device(row.int("device")))?;
        let (queue, stream) = self.lanes(owner, row)?;
        let (start_ns, end_ns, event) = self.work_event("KERNEL_DISPATCH", process, row)?;
        self.counters.remember(&self.database, process, row, event)?;

        // An unknown size is 0, unless only the product is known, which then stands in x.
        let sizes =
            |sizes: [Option<i64>; 3]| sizes.map(|it| it.unwrap_or(sizes[0].is_some().into()));
        let block = ["block_x", "block_y", "block_z"].map(|column| row.int(column));
        let columns = [("threads_x", "grid_x"), ("threads_y", "grid_y"), ("threads_z", "grid_z")];
        let grid = sizes([0, 1, 2].map(|axis| {
            let (threads, blocks) = columns[axis];
            row.int(threads).or_else(|| row.int(blocks)?.checked_mul(block[axis]?))
        }));
        let block = sizes(block);
        insert!(
            self.database,
            "kernel_dispatch",
            nid = owner.nid,
            pid = owner.pid,
            tid = self.thread(process, row.int("tid"))?,
            agent_id = agent,
            kernel_id = self.symbol(owner, agent, row)?,
            dispatch_id = row.int("dispatch_id").unwrap_or(0),
            queue_id = queue,
            stream_id = stream,
            start = start_ns,
            end = end_ns,
            private_segment_size = row.int("scratch_bytes"),
            group_segment_size = row.int("shared_bytes"),
            workgroup_size_x = block[0],
            workgroup_size_y = block[1],
            workgroup_size_z = block[2],
            grid_size_x = grid[0],
            grid_size_y = grid[1],
            grid_size_z = grid[2],
            region_name_id = self.database.string(row.str("marker").unwrap_or_default())?,
            event_id = event,
        )
        .map(drop)
    }

    fn symbol(&mut self, Owner { nid, pid }: Owner, agent: i64, row: Row) -> Result<i64> {
        let symbol = Symbol {
            agent,
            kernel_id: row.int("kernel_id"),
            name: row.text("name"),
            mangled: row.text("symbol"),
            registers: ["registers", "accumulation_registers", "scalar_registers"]
                .map(|column| row.int(column)),
        };
        if let Some(&id) = self.symbols.rows.get(&symbol) {
            return Ok(id);
        }
        let code_object = match self.symbols.code_objects.get(&agent) {
            Some(&id) => id,
            None => {
                insert!(self.database, "info_code_object", nid = nid, pid = pid, agent_id = agent)?
            }
        };
        self.symbols.code_objects.insert(agent, code_object);
        let id = self.symbols.ids.claim(symbol.kernel_id);
        let name = symbol.name.as_deref().unwrap_or_default();
        let record = json!({
            "kernel_id": symbol.kernel_id,
            "formatted_kernel_name": name,
            "demangled_kernel_name": name,
        });
        insert!(
            self.database,
            "info_kernel_symbol",
            id = id,
            nid = nid,
            pid = pid,
            code_object_id = code_object,
            kernel_name = symbol.mangled.as_deref().unwrap_or(name),
            display_name = name,
            arch_vgpr_count = symbol.registers[0],
            accum_vgpr_count = symbol.registers[1],
            sgpr_count = symbol.registers[2],
            extdata = record.to_string(),
        )?;
        self.symbols.rows.insert(symbol, id);
        Ok(id)
    }

    pub(super) fn copy(&mut self, process: &Process, row: Row) -> Result<()> {
        let owner = self.owner(process)?;
        let (name, on_device) = match row.str("direction") {
            Some("host_to_host") => ("MEMORY_COPY_HOST_TO_HOST", [false, false]),
            Some("host_to_device") => ("MEMORY_COPY_HOST_TO_DEVICE", [false, true]),
            Some("device_to_host") => ("MEMORY_COPY_DEVICE_TO_HOST", [true, false]),
            Some("device_to_device" | "peer_to_peer") => {
                ("MEMORY_COPY_DEVICE_TO_DEVICE", [true; 2])
            }
            Some("memset") => ("MEMORY_COPY_MEMSET", [true; 2]),
            _ => ("MEMORY_COPY_NONE", [true; 2]),
        };
        let agent = |column, on_device: bool| match row.int(column) {
            None if !on_device => Agent::Host,
            known => Agent::Device(known.or(row.int("device"))),
        };
        let (queue, stream) = self.lanes(owner, row)?;
        let (start_ns, end_ns, event) = self.work_event("MEMORY_COPY", process, row)?;
        insert!(
            self.database,
            "memory_copy",
            nid = owner.nid,
            pid = owner.pid,
            tid = self.thread(process, row.int("tid"))?,
            start = start_ns,
            end = end_ns,
            name_id = self.database.string(name)?,
            src_agent_id = self.agent(process, agent("source_device", on_device[0]))?,
            src_address = row.int("source_address"),
            dst_agent_id = self.agent(process, agent("destination_device", on_device[1]))?,
            dst_address = row.int("destination_address"),
            size = row.int("bytes").unwrap_or(0),
            queue_id = queue,
            stream_id = stream,
            region_name_id = self.database.string(row.str("marker").unwrap_or_default())?,
            event_id = event,
        )
        .map(drop)
    }

    /// The start, the end and the event of a kernel or a copy.
    fn work_event(
        &mut self,
        category: &str,
        process: &Process,
        row: Row,
    ) -> Result<(i64, i64, i64)> {
        let (start_ns, end_ns, unfinished) = span(process, row);
        let (graph_exec_id, graph_node_id) = (row.int("graph"), row.int("graph_node"));
        let extra = Extra { unfinished, graph_exec_id, graph_node_id, ..Extra::default() };
        Ok((start_ns, end_ns, self.event(category, row, row.int("correlation_id"), &extra)?))
    }

    pub(super) fn allocation(&mut self, process: &Process, row: Row) -> Result<()> {
        let is_scratch = row.str("memory") == Some("scratch");
        let (kind, level) = match row.str("operation") {
            Some("allocate") => ("ALLOC", "REAL"),
            Some("free") => ("FREE", "REAL"),
            Some("map") => ("ALLOC", "VIRTUAL"),
            Some("unmap") => ("FREE", "VIRTUAL"),
            // rocpd has no word for a request that failed.
            _ => return Ok(()),
        };
        let owner = self.owner(process)?;
        let (queue, stream) = self.lanes(owner, row)?;
        let agent = row.int("device").map(|it| self.agent(process, Agent::Device(Some(it))));
        let start_ns = process.time(row, "time_ns").unwrap_or(0);
        let category = if is_scratch { "SCRATCH_MEMORY" } else { "MEMORY_ALLOCATION" };
        insert!(
            self.database,
            "memory_allocate",
            nid = owner.nid,
            pid = owner.pid,
            tid = self.thread(process, row.int("tid"))?,
            agent_id = agent.transpose()?,
            r#type = kind,
            level = if is_scratch { "SCRATCH" } else { level },
            start = start_ns,
            end = process.time(row, "end_ns").unwrap_or(start_ns),
            address = row.int("address"),
            size = row.int("bytes").unwrap_or(0),
            queue_id = row.int("queue").and(Some(queue)),
            stream_id = row.int("stream").and(Some(stream)),
            event_id = self.event(category, row, row.int("correlation_id"), &Extra::default())?,
            extdata = Extra { flags: row.int("flags"), ..Extra::default() }.json(),
        )
        .map(drop)
    }
}
