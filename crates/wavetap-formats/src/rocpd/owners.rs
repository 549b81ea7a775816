//! The rows that events refer to. rocpd's views drop an event that lacks any of them, so what the
//! trace does not know gets a row too: thread 0, queue 0, stream 0, or an agent with no name.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rusqlite::Result;
use serde_json::{Map, Value, json};
use wavetap_analysis::{Row, Text};

use super::Export;
use super::database::insert;
use crate::roster::{Device, Process, UniqueIds};

/// The ids of a node and a process, which nearly every row has.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) nid: i64,
    pub(super) pid: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Agent {
    /// A row of `devices`, or a device that the trace does not describe.
    Device(Option<i64>),
    /// The host's end of a copy.
    Host,
}

#[derive(Default)]
pub(super) struct Owners {
    nodes: HashMap<Text, i64>,
    processes: HashMap<i64, Owner>,
    threads: HashMap<(i64, i64), i64>,
    agents: HashMap<(i64, Agent), i64>,
    /// By process, the logical indices of its processors and of its GPUs.
    indices: HashMap<i64, [BTreeSet<i64>; 2]>,
    queues: HashSet<i64>,
    streams: HashSet<i64>,
    process_ids: UniqueIds,
    thread_ids: UniqueIds,
    agent_ids: UniqueIds,
}

impl Export<'_> {
    /// Writes the process with its node and its agents, unless that was done.
    pub(super) fn owner(&mut self, process: &Process) -> Result<Owner> {
        if let Some(&owner) = self.owners.processes.get(&process.id) {
            return Ok(owner);
        }
        let owner = Owner {
            nid: self.node(&process.host)?,
            pid: self.owners.process_ids.claim(Some(process.pid)),
        };
        self.owners.processes.insert(process.id, owner);
        let extdata = process.rank.map_or(json!({}), |rank| json!({ "rank": rank }));
        insert!(
            self.database,
            "info_process",
            id = owner.pid,
            nid = owner.nid,
            ppid = process.parent_pid,
            pid = process.pid,
            init = process.start_ns,
            fini = process.end_ns,
            start = process.start_ns,
            end = process.end_ns,
            command = process.command.as_deref(),
            extdata = extdata.to_string(),
        )?;
        self.queue_and_stream(owner, 0, 0)?;
        // AMD's devices have their numbers, and the others take what is left.
        let mut devices: Vec<_> = self.roster.devices_of(&process.host).collect();
        devices.sort_by_key(|(_, device)| (device.node.is_none(), device.node));
        for (number, device) in devices {
            let id = self.add_agent(process, owner, device.node.or(Some(number)), device)?;
            self.owners.agents.insert((process.id, Agent::Device(Some(number))), id);
            if device.is_cpu() {
                self.owners.agents.entry((process.id, Agent::Host)).or_insert(id);
            }
        }
        Ok(owner)
    }

    fn node(&mut self, host: &Text) -> Result<i64> {
        if let Some(&id) = self.owners.nodes.get(host) {
            return Ok(id);
        }
        // The trace has no machine id, and both of these must be unique.
        let number = self.owners.nodes.len() as i64 + 1;
        let id = insert!(
            self.database,
            "info_node",
            hash = number,
            machine_id = format!("{number:032x}"),
            system_name = "Linux",
            hostname = host.as_deref(),
        )?;
        self.owners.nodes.insert(host.clone(), id);
        Ok(id)
    }

    pub(super) fn thread(&mut self, process: &Process, tid: Option<i64>) -> Result<i64> {
        let key = (process.id, tid.unwrap_or(0));
        if let Some(&id) = self.owners.threads.get(&key) {
            return Ok(id);
        }
        let Owner { nid, pid } = self.owner(process)?;
        let id = insert!(
            self.database,
            "info_thread",
            id = self.owners.thread_ids.claim(Some(key.1)),
            nid = nid,
            ppid = process.parent_pid,
            pid = pid,
            tid = key.1,
            name = self.roster.thread_name(process, tid),
        )?;
        self.owners.threads.insert(key, id);
        Ok(id)
    }

    pub(super) fn agent(&mut self, process: &Process, agent: Agent) -> Result<i64> {
        let owner = self.owner(process)?;
        if let Some(&id) = self.owners.agents.get(&(process.id, agent)) {
            return Ok(id);
        }
        let (wanted, vendor) = match agent {
            Agent::Device(number) => (number, None),
            Agent::Host => (None, Some("cpu".into())),
        };
        let id = self.add_agent(process, owner, wanted, &Device { vendor, ..Device::default() })?;
        self.owners.agents.insert((process.id, agent), id);
        Ok(id)
    }

    fn add_agent(
        &mut self,
        process: &Process,
        Owner { nid, pid }: Owner,
        wanted: Option<i64>,
        device: &Device,
    ) -> Result<i64> {
        let indices = self.owners.indices.entry(process.id).or_default();
        let is_free = |index: &i64| indices.iter().all(|taken| !taken.contains(index));
        let index = wanted.into_iter().chain(0..).find(is_free).unwrap_or_default();
        let of_type = &mut indices[usize::from(!device.is_cpu())];
        let type_index = of_type.len() as i64;
        of_type.insert(index);

        let record = agent_record(device, index, type_index);
        let text = |name: &str| record[name].as_str().unwrap_or_default();
        let absolute_index = record["node_id"].as_i64();
        insert!(
            self.database,
            "info_agent",
            id = self.owners.agent_ids.claim(absolute_index),
            nid = nid,
            pid = pid,
            r#type = if device.is_cpu() { "CPU" } else { "GPU" },
            absolute_index = absolute_index,
            logical_index = index,
            type_index = type_index,
            uuid = record["device_id"].as_i64().unwrap_or(0),
            name = text("name"),
            model_name = text("model_name"),
            vendor_name = text("vendor_name"),
            product_name = text("product_name"),
            user_name = text("product_name"),
            extdata = record.to_string(),
        )
    }

    /// The ids of the row's queue and stream, which are their numbers.
    pub(super) fn lanes(&mut self, owner: Owner, row: Row) -> Result<(i64, i64)> {
        let (queue, stream) = (row.int("queue").unwrap_or(0), row.int("stream").unwrap_or(0));
        self.queue_and_stream(owner, queue, stream).map(|()| (queue, stream))
    }

    /// Processes that use one number share its row, since events hold the number as the row's id.
    fn queue_and_stream(&mut self, owner: Owner, queue: i64, stream: i64) -> Result<()> {
        let Owner { nid, pid } = owner;
        let name =
            |kind, id| if id == 0 { format!("Default {kind}") } else { format!("{kind} {id}") };
        if self.owners.queues.insert(queue) {
            let name = name("Queue", queue);
            insert!(self.database, "info_queue", id = queue, nid = nid, pid = pid, name = name)?;
        }
        if self.owners.streams.insert(stream) {
            let name = name("Stream", stream);
            insert!(self.database, "info_stream", id = stream, nid = nid, pid = pid, name = name)?;
        }
        Ok(())
    }
}

/// The agent as rocprofv3's JSON has it, as far as the trace knows.
fn agent_record(device: &Device, index: i64, type_index: i64) -> Value {
    let properties = device.properties.as_deref().and_then(|it| serde_json::from_str(it).ok());
    let mut properties: Map<String, Value> = properties.unwrap_or_default();
    let general = [
        ("node_id", json!(index)),
        ("name", json!(device.architecture.as_deref().or(device.name.as_deref()))),
        ("product_name", json!(device.name.as_deref())),
        ("vendor_name", json!(device.vendor.as_deref().map(str::to_uppercase))),
        ("cu_count", json!(device.compute_units)),
        ("wave_front_size", json!(device.warp_size)),
        ("max_engine_clk_fcompute", json!(device.clock_khz.map(|khz| khz / 1000))),
    ];
    for (name, value) in general.into_iter().filter(|(_, value)| !value.is_null()) {
        properties.entry(name).or_insert(value);
    }
    properties.remove("agent_type");
    let mut record = json!({});
    for (name, value) in properties {
        match (name.as_str(), name.split_once("_dim_")) {
            ("fw_version", _) => record[name] = json!({ "uCode": value }),
            ("sdma_fw_version", _) => record[name] = json!({ "uCodeSDMA": value }),
            (_, Some((size @ ("grid_max" | "workgroup_max"), axis))) => {
                let sizes = &mut record[format!("{size}_dim")];
                if !sizes.is_object() {
                    *sizes = json!({});
                }
                sizes[axis] = value;
            }
            _ => record[name] = value,
        }
    }
    record["type"] = json!(if device.is_cpu() { 1 } else { 2 });
    record["logical_node_id"] = json!(index);
    record["logical_node_type_id"] = json!(type_index);
    if let Some(bytes) = device.memory_bytes {
        record["mem_banks"] = json!([{ "size_in_bytes": bytes }]);
    }
    record
}
