//! The nodes of AMD's kernel driver, as records of agents.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bytemuck::Zeroable;
use wavetap_amd::{Gpu, Visibility, read_properties};

use crate::abi::{self, AgentCache, AgentIoLink, AgentMemBank, AgentV0, Dim3, agent_type};
use crate::names::address_of;

/// In `runtime_visibility`: the bit of HSA, and those of HIP and of the libraries that are on it.
const VISIBLE_TO_HSA: u32 = 0b0001;
const VISIBLE_TO_HIP: u32 = 0b1110;

type Properties = BTreeMap<String, u64>;

/// Sets each field to the property of its name, or else to 0.
macro_rules! fill {
    ($record:ident from $properties:ident: $($field:ident)*) => {
        $($record.$field = get($properties, stringify!($field).trim_start_matches("r#")) as _;)*
    };
}

fn get(properties: &Properties, name: &str) -> u64 {
    properties.get(name).copied().unwrap_or(0)
}

/// Each node that can be read, without the numbers that depend on the other agents.
pub(crate) fn nodes() -> Vec<(AgentV0, Option<Gpu>)> {
    let gpus = wavetap_amd::devices();
    let visibility = Visibility::of(&gpus, |name| std::env::var(name).ok());
    let read = |(node, folder): (u32, std::path::PathBuf)| {
        let gpu = gpus.iter().zip(&visibility).find(|(gpu, _)| gpu.node == node);
        let properties = gpu.map_or_else(|| read_properties(&folder), |it| it.0.properties.clone());
        let mut agent = match gpu {
            Some((gpu, visibility)) => of_gpu(gpu, visibility),
            None if get(&properties, "cpu_cores_count") > 0 => cpu(),
            None => return None,
        };
        add_properties(&mut agent, &properties, &folder);
        agent.node_id = node;
        Some((agent, gpu.map(|(gpu, _)| gpu.clone())))
    };
    wavetap_amd::node_folders().into_iter().filter_map(read).collect()
}

/// The host's processors, of which only the name is filled in.
pub(crate) fn cpu() -> AgentV0 {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let name = address_of(model.map_or("CPU", |(_, name)| name.trim()));
    AgentV0 {
        r#type: agent_type::CPU,
        name,
        product_name: name,
        vendor_name: address_of("CPU"),
        model_name: address_of(""),
        runtime_visibility: VISIBLE_TO_HSA | VISIBLE_TO_HIP,
        ..abi::sized()
    }
}

fn of_gpu(gpu: &Gpu, visibility: &Visibility) -> AgentV0 {
    let limits = gpu.agent_properties(0);
    let limit = |name: &str| get(&limits, name) as u32;
    let extents = |name| {
        let [x, y, z] = ["x", "y", "z"].map(|axis| limit(&format!("{name}_{axis}")));
        Dim3 { x, y, z }
    };
    AgentV0 {
        r#type: agent_type::GPU,
        name: address_of(gpu.architecture().unwrap_or_default()),
        product_name: address_of(gpu.description().name),
        vendor_name: address_of("AMD"),
        workgroup_max_size: limit("workgroup_max_size"),
        workgroup_max_dim: extents("workgroup_max_dim"),
        grid_max_size: limit("grid_max_size"),
        grid_max_dim: extents("grid_max_dim"),
        runtime_visibility: visibility.hsa.map_or(0, |_| VISIBLE_TO_HSA)
            | visibility.hip.map_or(0, |_| VISIBLE_TO_HIP),
        uuid: [gpu.get("unique_id").unwrap_or(0), 0],
        ..abi::sized()
    }
}

fn add_properties(agent: &mut AgentV0, properties: &Properties, folder: &Path) {
    fill! {
        agent from properties: cpu_cores_count simd_count cpu_core_id_base simd_id_base
        max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size num_xcc cu_count
        array_count num_shader_banks simd_arrays_per_engine cu_per_simd_array simd_per_cu
        max_slots_scratch_cu gfx_target_version vendor_id device_id location_id domain
        drm_render_minor num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine
        num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute sdma_fw_version fw_version
        capability cu_per_engine max_waves_per_cu local_mem_size hive_id gpu_id
    }
    if agent.r#type == agent_type::CPU {
        (agent.cu_count, agent.num_xcc) = (agent.cpu_cores_count, 1);
    }
    agent.model_name =
        address_of(fs::read_to_string(folder.join("name")).unwrap_or_default().trim());
    (agent.mem_banks, agent.mem_banks_count) = parts(folder, "mem_banks", |properties| {
        let mut bank = AgentMemBank::zeroed();
        fill!(bank from properties: heap_type flags width mem_clk_max size_in_bytes);
        bank
    });
    (agent.caches, agent.caches_count) = parts(folder, "caches", |properties| {
        let mut cache = AgentCache::zeroed();
        fill! {
            cache from properties: processor_id_low size level cache_line_size cache_lines_per_tag
            association latency r#type
        }
        cache
    });
    (agent.io_links, agent.io_links_count) = parts(folder, "io_links", |properties| {
        let mut link = AgentIoLink::zeroed();
        fill! {
            link from properties: r#type version_major version_minor node_from node_to weight
            min_latency max_latency min_bandwidth max_bandwidth recommended_transfer_size flags
        }
        link
    });
}

/// An array of the numbered folders in a node's folder `name`, and its length.
fn parts<T>(node: &Path, name: &str, read: fn(&Properties) -> T) -> (usize, u32) {
    let folders = (0..).map(|index: u32| node.join(name).join(index.to_string()));
    let all = folders.take_while(|folder| folder.exists()).map(|it| read(&read_properties(&it)));
    let all = Vec::from_iter(all).leak();
    (if all.is_empty() { 0 } else { all.as_ptr() as usize }, all.len() as u32)
}
