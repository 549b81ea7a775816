//! Agents: a machine's GPUs and processors, which AMD's tools number together.

use foldhash::HashMap;
use serde_json::{Map, Value};
use wavetap_trace::schema::DeviceRow;

use crate::import::run::Run;
use crate::import::{Result, Text, number};
use crate::rocprof::PROPERTIES;

/// An agent as one of the formats describes it.
#[derive(Default)]
pub(super) struct Agent {
    /// Some of the [`PROPERTIES`].
    pub(super) properties: Map<String, Value>,
    memory_bytes: Option<i64>,
}

impl Agent {
    /// From the record in rocprofv3's JSON, which rocpd holds too.
    pub(super) fn from_json(record: &Value) -> Self {
        let find = |name: &str| match name {
            "agent_type" => {
                whole(&record["type"]).map(|it| if it == 1 { "CPU" } else { "GPU" }.into())
            }
            "fw_version" => record[name].get("uCode").or(record.get(name)).cloned(),
            "sdma_fw_version" => record[name].get("uCodeSDMA").or(record.get(name)).cloned(),
            _ if let Some((size, axis)) = name.split_once("_dim_") => {
                record[format!("{size}_dim")].get(axis).cloned()
            }
            _ => record.get(name).cloned(),
        };
        let known = PROPERTIES.split(' ').filter_map(|name| Some((name.to_owned(), find(name)?)));
        let properties = known.filter_map(|(name, value)| match is_text(&name) {
            true => value.is_string().then_some((name, value)),
            false => Some((name, whole(&value)?.into())),
        });
        let banks = record["mem_banks"].as_array().into_iter().flatten();
        let sizes = banks.filter_map(|bank| i64::try_from(whole(&bank["size_in_bytes"])?).ok());
        Self { properties: properties.collect(), memory_bytes: sizes.reduce(i64::saturating_add) }
    }

    fn int(&self, name: &str) -> Option<i64> {
        self.properties.get(name)?.as_i64()
    }

    fn text(&self, name: &str) -> &str {
        self.properties.get(name).and_then(Value::as_str).unwrap_or_default()
    }
}

/// Whether one of the [`PROPERTIES`] is a text, and not a number.
pub(super) fn is_text(property: &str) -> bool {
    property.ends_with("name") || property == "agent_type"
}

/// A whole number, also in quotes or as `2.0`.
pub(super) fn whole(value: &Value) -> Option<u64> {
    number::whole(value.to_string().trim_matches('"')).map(|it| it as u64)
}

/// The agents of a run.
#[derive(Default)]
pub(super) struct Agents {
    /// By host and number.
    is_gpu: HashMap<(Text, i64), bool>,
    /// The numbers of the described processors and of the described GPUs, in order.
    by_type: [Vec<i64>; 2],
}

impl Agents {
    /// Adds the agent's row, and gives its number.
    pub(super) fn describe(&mut self, run: &mut Run, host: Text, agent: &Agent) -> Result<i64> {
        let node = agent.int("logical_node_id").or(agent.int("node_id"));
        let device = node.unwrap_or(self.is_gpu.len() as i64);
        let is_gpu = !agent.text("agent_type").eq_ignore_ascii_case("cpu");
        if self.is_gpu.insert((host, device), is_gpu).is_none() {
            let numbers = &mut self.by_type[usize::from(is_gpu)];
            numbers.insert(numbers.partition_point(|&number| number < device), device);
        }

        let known = |name| agent.int(name).filter(|&value| value > 0);
        let on_gpu = |name| known(name).filter(|_| is_gpu);
        let vendor = match agent.text("vendor_name") {
            _ if !is_gpu => "cpu".into(),
            "" => "amd".into(),
            vendor => vendor.to_lowercase(),
        };
        let names = [agent.text("product_name"), agent.text("name")];
        let pci_address = on_gpu("location_id").map(|at| {
            let domain = agent.int("domain").unwrap_or(0);
            format!("{domain:04x}:{:02x}:{:02x}.{}", at >> 8, at >> 3 & 31, at & 7)
        });
        let megahertz = on_gpu("max_engine_clk_fcompute");
        let row = DeviceRow {
            host,
            device,
            vendor: run.out.name(&vendor)?,
            name: run.out.name(names.into_iter().find(|it| !it.is_empty()).unwrap_or_default())?,
            architecture: run.out.name(if is_gpu { names[1] } else { "" })?,
            pci_address: run.out.name(&pci_address.unwrap_or_default())?,
            compute_units: known("cu_count"),
            warp_size: on_gpu("wave_front_size"),
            clock_khz: megahertz.and_then(|megahertz| megahertz.checked_mul(1000)),
            memory_bytes: agent.memory_bytes.or(known("local_mem_size")),
            node: Some(device),
            properties: run.out.name(&Value::from(agent.properties.clone()).to_string())?,
            ..Default::default()
        };
        run.device(row).map(|()| device)
    }

    /// Gives an agent that no file describes a row with the little that is known.
    pub(super) fn mention(
        &mut self,
        run: &mut Run,
        process: i64,
        node: Option<i64>,
        is_gpu: bool,
    ) -> Result<()> {
        let host = run.processes[process as usize].host;
        let Some(device) = node.filter(|&it| !self.is_gpu.contains_key(&(host, it))) else {
            return Ok(());
        };
        self.is_gpu.insert((host, device), is_gpu);
        let vendor = run.out.name(if is_gpu { "amd" } else { "cpu" })?;
        run.device(DeviceRow { host, device, vendor, node, ..Default::default() })
    }

    pub(super) fn is_gpu(&self, run: &Run, process: i64, node: Option<i64>) -> Option<bool> {
        self.is_gpu.get(&(run.processes[process as usize].host, node?)).copied()
    }

    /// The number of `GPU 0` or `CPU 0`. With no description, GPUs keep theirs and processors,
    /// whose numbers would be the same, have none.
    pub(super) fn of_type(&self, is_gpu: bool, index: i64) -> Option<i64> {
        let described = self.by_type[usize::from(is_gpu)].get(index as usize).copied();
        described.or(is_gpu.then_some(index))
    }
}
