//! Agents: the nodes of AMD's driver, and behind them the devices of other runtimes as they come.

use std::sync::{LazyLock, Mutex, MutexGuard};

use foldhash::HashMap;
use wavetap_amd::Gpu;
use wavetap_engine::{find_devices, lock};
use wavetap_model::Device;

use crate::abi::status::*;
use crate::abi::{self, AgentV0, agent_type, agent_version};
use crate::names::address_of;
use crate::status::{Status, given, reply, require};
use crate::topology;

const NVIDIA_PCI_VENDOR: u16 = 0x10de;

type Callback = extern "C" fn(i32, *const *const AgentV0, usize, usize) -> Status;

pub(crate) struct Agent {
    pub(crate) record: AgentV0,
    pub(crate) hardware: Hardware,
}

pub(crate) enum Hardware {
    Host,
    /// Known before its runtime is up.
    Amd(Gpu),
    Other(&'static Device),
}

#[derive(Default)]
struct Agents {
    /// By handle, from 1.
    all: Vec<&'static Agent>,
    /// By the engine's index.
    of_device: HashMap<u32, &'static Agent>,
}

fn agents() -> MutexGuard<'static, Agents> {
    static AGENTS: LazyLock<Mutex<Agents>> = LazyLock::new(|| {
        let mut agents = Agents::default();
        for (record, gpu) in topology::nodes() {
            agents.add(record, gpu.map_or(Hardware::Host, Hardware::Amd));
        }
        Mutex::new(agents)
    });
    lock(&AGENTS)
}

impl Agents {
    fn add(&mut self, mut record: AgentV0, hardware: Hardware) -> &'static Agent {
        let alike = self.all.iter().filter(|other| other.record.r#type == record.r#type);
        record.logical_node_type_id = alike.count() as u32;
        record.logical_node_id = self.all.len() as u32;
        record.id = self.all.len() as u64 + 1;
        let agent = Box::leak(Box::new(Agent { record, hardware }));
        self.all.push(agent);
        agent
    }

    fn next_node(&self) -> u32 {
        self.all.last().map_or(0, |last| last.record.node_id + 1)
    }

    /// Without AMD's driver there is no node for the host, and copies need one.
    fn host(&mut self) -> &'static Agent {
        let known = self.all.iter().copied().find(|it| matches!(it.hardware, Hardware::Host));
        known.unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(0, |cores| cores.get() as u32);
            let record = AgentV0 { cpu_cores_count: cores, cu_count: cores, ..topology::cpu() };
            self.add(AgentV0 { node_id: self.next_node(), ..record }, Hardware::Host)
        })
    }

    fn find_or_add(&mut self, device: &'static Device) -> &'static Agent {
        let described = device.description();
        let is_it = |agent: &&Agent| match &agent.hardware {
            Hardware::Amd(gpu) => {
                let listed = gpu.description();
                listed.pci_address.is_some()
                    && (&listed.pci_address, &listed.uuid)
                        == (&described.pci_address, &described.uuid)
            }
            _ => false,
        };
        self.all.iter().copied().find(is_it).unwrap_or_else(|| {
            self.host();
            let record = AgentV0 { node_id: self.next_node(), ..describe(device) };
            self.add(record, Hardware::Other(device))
        })
    }
}

/// Whatever runs kernels is a GPU to tools, be it OpenCL on the host's processors.
fn describe(device: &Device) -> AgentV0 {
    let (vendor, architecture) = (device.vendor.as_str(), device.architecture.as_str());
    let uuid = u128::from_str_radix(&device.uuid.as_str().replace('-', ""), 16).unwrap_or(0);
    let address = device.pci_address.as_str().split([':', '.']);
    let address: Vec<_> = address.map_while(|part| u32::from_str_radix(part, 16).ok()).collect();
    let [domain, bus, slot, function] = address.try_into().unwrap_or_default();
    AgentV0 {
        r#type: agent_type::GPU,
        name: address_of(if architecture.is_empty() { device.name.as_str() } else { architecture }),
        product_name: address_of(device.name.as_str()),
        vendor_name: address_of(vendor.to_uppercase()),
        model_name: address_of(device.runtime.name.as_str()),
        vendor_id: if vendor == "nvidia" { NVIDIA_PCI_VENDOR } else { 0 },
        domain,
        location_id: bus << 8 | slot << 3 | function,
        cu_count: device.compute_units,
        wave_front_size: device.warp_size,
        num_xcc: 1,
        max_engine_clk_fcompute: device.clock_khz / 1000,
        local_mem_size: device.memory_bytes,
        // A runtime declares only what it can see.
        runtime_visibility: 0b1111,
        uuid: bytemuck::cast(uuid.to_be_bytes()),
        ..abi::sized()
    }
}

impl Agent {
    pub(crate) fn get(handle: u64) -> Result<&'static Self, Status> {
        agents().all.get((handle as usize).wrapping_sub(1)).copied().ok_or(ERROR_AGENT_NOT_FOUND)
    }

    pub(crate) fn of(device: &'static Device) -> &'static Self {
        let mut agents = agents();
        agents.of_device.get(&device.index).copied().unwrap_or_else(|| {
            let agent = agents.find_or_add(device);
            agents.of_device.insert(device.index, agent);
            agent
        })
    }
}

/// The handle of the device's agent; without a device, of the host's.
pub(crate) fn handle(device: Option<&'static Device>) -> u64 {
    device.map_or_else(|| agents().host(), Agent::of).record.id
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_available_agents(
    version: i32,
    callback: Option<Callback>,
    agent_bytes: usize,
    data: usize,
) -> Status {
    reply(|| {
        let callback = given(callback)?;
        require(version == agent_version::_0, ERROR_INVALID_ARGUMENT)?;
        require(agent_bytes <= size_of::<AgentV0>(), ERROR_INCOMPATIBLE_ABI)?;
        find_devices().into_iter().for_each(|device| _ = Agent::of(device));
        let list: Vec<_> = agents().all.iter().map(|agent| &raw const agent.record).collect();
        let status = callback(version, list.as_ptr(), list.len(), data);
        require(status == SUCCESS, status)
    })
}
