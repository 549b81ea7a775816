//! The agents of each host: its processors and its GPUs, numbered together.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use wavetap_analysis::{Row, Text, for_each_row};
use wavetap_trace::Trace;
use wavetap_trace::schema::DEVICES;

use super::AgentIndex;
use crate::Error;
use crate::roster::columns;

/// The columns of `agent_info`, in lower case.
pub(crate) const PROPERTIES: &str = "node_id logical_node_id agent_type cpu_cores_count simd_count \
    cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws \
    wave_front_size num_xcc cu_count array_count num_shader_banks simd_arrays_per_engine \
    cu_per_simd_array simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id device_id \
    location_id domain drm_render_minor num_sdma_engines num_sdma_xgmi_engines \
    num_sdma_queues_per_engine num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute \
    sdma_fw_version fw_version capability cu_per_engine max_waves_per_cu family_id \
    workgroup_max_size grid_max_size local_mem_size hive_id gpu_id workgroup_max_dim_x \
    workgroup_max_dim_y workgroup_max_dim_z grid_max_dim_x grid_max_dim_y grid_max_dim_z name \
    vendor_name product_name model_name";

#[derive(Default)]
pub(super) struct Agent {
    /// `None` for a processor that the trace has no row of.
    device: Option<i64>,
    node: i64,
    pub(super) is_gpu: bool,
    /// Its place among the agents of its type.
    ordinal: u64,
    memory_bytes: Option<i64>,
    properties: Map<String, Value>,
}

impl Agent {
    fn of(row: Row) -> Self {
        // The driver's first node is always a processor.
        let is_gpu = row.str("vendor").map_or(row.int("node") != Some(0), |it| it != "cpu");
        let pci = row.str("pci_address").and_then(pci_location);
        let generic = [
            ("cu_count", json!(row.int("compute_units"))),
            ("wave_front_size", json!(row.int("warp_size"))),
            ("max_engine_clk_fcompute", json!(row.int("clock_khz").map(|khz| khz / 1000))),
            ("local_mem_size", json!(row.int("memory_bytes"))),
            ("domain", json!(pci.map(|it| it.0))),
            ("location_id", json!(pci.map(|it| it.1))),
            ("name", json!(row.str("architecture"))),
            ("vendor_name", json!(row.str("vendor").map(str::to_uppercase))),
            ("product_name", json!(row.str("name"))),
        ];
        let own = row.str("properties").and_then(|text| serde_json::from_str(text).ok());
        let mut properties: Map<_, _> = own.unwrap_or_default();
        for (name, value) in generic.into_iter().filter(|(_, value)| !value.is_null()) {
            properties.entry(name).or_insert(value);
        }
        let (device, memory_bytes) = (row.int("device"), row.int("memory_bytes"));
        Self { device, is_gpu, memory_bytes, properties, ..Self::default() }
    }

    /// One of the [`PROPERTIES`]. What is not known is 0 or empty, as for rocprofv3's processors.
    pub(super) fn property(&self, name: &str) -> Value {
        let known = self.properties.get(name).cloned();
        match name {
            "logical_node_id" => self.node.into(),
            "node_id" => known.unwrap_or(self.node.into()),
            "agent_type" => if self.is_gpu { "GPU" } else { "CPU" }.into(),
            _ if name.ends_with("name") => known.unwrap_or("".into()),
            _ => known.unwrap_or(0.into()),
        }
    }

    pub(super) fn label(&self, index: AgentIndex) -> String {
        match index {
            AgentIndex::Absolute => format!("Agent {}", self.property("node_id")),
            AgentIndex::Relative => format!("Agent {}", self.node),
            AgentIndex::TypeRelative if self.is_gpu => format!("GPU {}", self.ordinal),
            AgentIndex::TypeRelative => format!("CPU {}", self.ordinal),
        }
    }

    /// The handle 0 is no agent.
    pub(super) fn handle(agent: Option<&Self>) -> i64 {
        agent.map_or(0, |agent| agent.node.wrapping_add(1))
    }

    pub(super) fn to_json(&self) -> Value {
        let banks = self.memory_bytes.map(|bytes| json!({"size_in_bytes": bytes}));
        let mut record = json!({
            "size": 312,
            "id": {"handle": Self::handle(Some(self))},
            "type": if self.is_gpu { 2 } else { 1 },
            "logical_node_type_id": self.ordinal,
            "mem_banks_count": banks.iter().len(),
            "mem_banks": banks.as_slice(),
            "caches_count": 0,
            "caches": [],
            "io_links_count": 0,
            "io_links": [],
        });
        for name in PROPERTIES.split(' ') {
            let value = self.property(name);
            match (name, name.split_once("_dim_")) {
                ("agent_type", _) => {}
                ("fw_version", _) => record[name] = json!({"uCode": value}),
                ("sdma_fw_version", _) => record[name] = json!({"uCodeSDMA": value}),
                (_, Some((size, axis))) => record[format!("{size}_dim")][axis] = value,
                _ => record[name] = value,
            }
        }
        record
    }
}

/// The domain and the location of an address such as `0000:05:00.0`.
fn pci_location(address: &str) -> Option<(u32, u32)> {
    let mut parts = address.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
    let [domain, bus, device, function] = [(); 4].map(|()| parts.next().flatten());
    Some((domain?, bus? << 8 | device? << 3 | function?))
}

/// The agents of one host, by node.
#[derive(Default)]
pub(super) struct Agents(pub(super) Vec<Agent>);

impl Agents {
    pub(super) fn by_host(trace: &Trace) -> Result<BTreeMap<Text, Self>, Error> {
        let mut hosts = BTreeMap::<Text, BTreeMap<_, _>>::new();
        for_each_row(trace, DEVICES, &columns(DEVICES), |row| {
            let host = hosts.entry(row.text("host")).or_default();
            host.entry(row.int("device")).or_insert_with(|| (row.int("node"), Agent::of(row)));
            Ok::<_, Error>(())
        })?;
        Ok(hosts.into_iter().map(|(host, it)| (host, Self::number(it.into_values()))).collect())
    }

    /// Agents keep their nodes. The others take the free numbers, a processor first.
    fn number(agents: impl Iterator<Item = (Option<i64>, Agent)>) -> Self {
        let (mut nodes, mut waiting) = (BTreeMap::new(), Vec::new());
        for (node, agent) in agents {
            match node.filter(|node| !nodes.contains_key(node)) {
                Some(node) => _ = nodes.insert(node, agent),
                None => waiting.push(agent),
            }
        }
        if nodes.values().chain(&waiting).all(|agent| agent.is_gpu) {
            waiting.push(Agent::default());
        }
        waiting.sort_by_key(|agent| agent.is_gpu);
        let free: Vec<_> = (0..).filter(|it| !nodes.contains_key(it)).take(waiting.len()).collect();
        nodes.extend(free.into_iter().zip(waiting));

        let mut counts = [0; 2];
        let numbered = nodes.into_iter().map(|(node, agent)| {
            let count = &mut counts[usize::from(agent.is_gpu)];
            *count += 1;
            // A trace may lack the GPUs that were hidden from its processes.
            let stated = agent.properties.get("logical_node_type_id").and_then(Value::as_u64);
            Agent { node, ordinal: stated.unwrap_or(*count - 1), ..agent }
        });
        Self(numbered.collect())
    }

    pub(super) fn device(&self, device: Option<i64>) -> Option<&Agent> {
        self.0.iter().find(|agent| device.is_some() && agent.device == device)
    }

    /// The agent of host memory.
    pub(super) fn processor(&self) -> Option<&Agent> {
        self.0.iter().find(|agent| !agent.is_gpu)
    }
}
