//! The GPUs that the kernel driver lists.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use wavetap_model::DeviceDescription;

const FOLDER: &str = "/sys/class/kfd/kfd/topology";
const FOLDER_VARIABLE: &str = "ROCPROFILER_KFD_TOPOLOGY";

/// In `location_id`: the PCI function, which the driver reuses to number partitions.
const FUNCTION_BITS: u64 = 7;

/// A GPU, or one partition of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its number among the driver's nodes, which CPUs share.
    pub node: u32,
    /// What the driver says of it, by the driver's names, with `gpu_id` and what follows from
    /// those: `cu_count`, `num_shader_banks`, `cu_per_engine` and `max_waves_per_cu`.
    pub properties: BTreeMap<String, u64>,
    /// The size of its own memory.
    pub memory_bytes: Option<u64>,
    /// Which part it is, of a GPU that is split.
    pub partition: Option<Partition>,
}

/// One of the equal parts of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// From 0.
    pub index: u32,
    /// How many parts of that GPU are listed.
    pub count: u32,
}

/// The GPUs of this machine, or of the topology in `ROCPROFILER_KFD_TOPOLOGY`.
pub fn devices() -> Vec<Gpu> {
    devices_in(&folder())
}

fn folder() -> PathBuf {
    env::var_os(FOLDER_VARIABLE).map_or(FOLDER.into(), PathBuf::from)
}

/// The number and the folder of each node of that topology, CPUs included, in order.
pub fn node_folders() -> BTreeMap<u32, PathBuf> {
    let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.parse().ok()?, path));
    nodes_in(&folder()).filter_map(numbered).collect()
}

fn nodes_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let nodes = fs::read_dir(folder.join("nodes")).or_else(|_| fs::read_dir(folder));
    nodes.into_iter().flatten().flatten().map(|node| node.path())
}

/// The GPUs of the topology in `folder`, which holds `nodes` or is that. A node that cannot be
/// read, as in a container that was not given it, is left out.
pub fn devices_in(folder: &Path) -> Vec<Gpu> {
    let mut gpus: Vec<_> = nodes_in(folder).filter_map(|node| Gpu::read(&node)).collect();
    gpus.sort_by_key(|gpu| gpu.node);

    let packages: Vec<_> = gpus.iter().map(Gpu::package).collect();
    for (gpu, package) in gpus.iter_mut().zip(&packages) {
        let count = packages.iter().filter(|&other| other == package).count() as u32;
        let index = (gpu.get("location_id").unwrap_or(0) & FUNCTION_BITS) as u32;
        gpu.partition = (package.is_some() && count > 1).then_some(Partition { index, count });
    }
    gpus
}

/// How many nodes of that topology are processors without a GPU.
pub(crate) fn processor_nodes() -> usize {
    nodes_in(&folder()).filter(|node| read_properties(node).get("simd_count") == Some(&0)).count()
}

impl Gpu {
    /// One that the topology does not list, of which only the [`location`](Self::location) is known.
    pub(crate) fn at((domain, location): (u64, u64)) -> Self {
        let properties = [("domain".into(), domain), ("location_id".into(), location)].into();
        Self { node: 0, properties, memory_bytes: None, partition: None }
    }

    fn read(folder: &Path) -> Option<Self> {
        let node = folder.file_name()?.to_str()?.parse().ok()?;
        let mut properties = read_properties(folder);
        properties.get("simd_count").filter(|&&count| count > 0)?;
        let id = fs::read_to_string(folder.join("gpu_id")).ok();
        properties.extend(id.and_then(|id| Some(("gpu_id".to_owned(), id.trim().parse().ok()?))));
        properties.entry("num_xcc".to_owned()).or_insert(1);
        for version in ["fw_version", "sdma_fw_version"] {
            properties.entry(version.to_owned()).and_modify(|version| *version &= 0x3ff);
        }
        let mut derive = |name: &str, a: &str, how: fn(u64, u64) -> Option<u64>, b: &str| {
            let operands = properties.get(a).zip(properties.get(b));
            let value = operands.and_then(|(&a, &b)| how(a, b));
            properties.extend(value.map(|value| (name.to_owned(), value)));
        };
        derive("cu_count", "simd_count", u64::checked_div, "simd_per_cu");
        derive("num_shader_banks", "array_count", u64::checked_div, "simd_arrays_per_engine");
        derive("cu_per_engine", "cu_count", u64::checked_div, "num_shader_banks");
        derive("max_waves_per_cu", "simd_per_cu", u64::checked_mul, "max_waves_per_simd");

        let banks = fs::read_dir(folder.join("mem_banks")).into_iter().flatten().flatten();
        let sizes = banks.map(|bank| read_properties(&bank.path())).filter_map(|bank| {
            // These are the device's own memory, within and beyond the CPU's reach.
            matches!(bank.get("heap_type"), Some(1 | 2)).then_some(*bank.get("size_in_bytes")?)
        });
        let memory_bytes = sizes.reduce(u64::saturating_add);
        Some(Self { node, properties, memory_bytes, partition: None })
    }

    /// One of its [`properties`](Self::properties).
    pub fn get(&self, property: &str) -> Option<u64> {
        self.properties.get(property).copied()
    }

    /// A property for which the driver writes 0 if it does not know.
    fn known(&self, property: &str) -> Option<u64> {
        self.get(property).filter(|&value| value != 0)
    }

    /// Such as `gfx90a`. Old drivers do not say.
    pub fn architecture(&self) -> Option<String> {
        let version = self.known("gfx_target_version")?;
        Some(format!("gfx{}{}{:x}", version / 10_000, version / 100 % 100, version % 100))
    }

    /// The PCI domain and `location_id`, by which ROCr knows it too.
    pub(crate) fn location(&self) -> Option<(u64, u64)> {
        Some((self.get("domain").unwrap_or(0), self.get("location_id")?))
    }

    /// What the partitions of one GPU have in common.
    fn package(&self) -> Option<(u64, u64, u64)> {
        let (domain, location) = self.location()?;
        Some((domain, location & !FUNCTION_BITS, self.known("unique_id")?))
    }

    /// Where the graphics driver keeps its files for the GPU.
    pub(crate) fn sysfs_folder(&self) -> Option<PathBuf> {
        // Only the first partition has the files. The others have the render nodes after it.
        let earlier = self.partition.map_or(0, |partition| partition.index);
        let minor = self.known("drm_render_minor")?.checked_sub(earlier.into())?;
        Some(format!("/sys/class/drm/renderD{minor}/device").into())
    }

    /// As the trace lists it.
    pub fn description(&self) -> DeviceDescription {
        let small = |property| self.known(property).and_then(|value| u32::try_from(value).ok());
        let product = self.sysfs_folder().map(|folder| folder.join("product_name"));
        let product = product.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        let function_mask = if self.partition.is_some() { 0 } else { FUNCTION_BITS };
        DeviceDescription {
            vendor: "amd".into(),
            name: match product.trim() {
                "" => format!("AMD {}", self.architecture().as_deref().unwrap_or("GPU")),
                product => product.into(),
            },
            architecture: self.architecture(),
            uuid: self.uuid(),
            pci_address: self.location().map(|(domain, at)| {
                format!("{domain:04x}:{:02x}:{:02x}.{}", at >> 8, at >> 3 & 31, at & function_mask)
            }),
            compute_units: small("cu_count"),
            warp_size: small("wave_front_size"),
            clock_khz: small("max_engine_clk_fcompute").and_then(|mhz| mhz.checked_mul(1000)),
            memory_bytes: self.memory_bytes,
        }
    }

    /// HIP and AMD's OpenCL take the 16 digits of the id for the 16 bytes of a UUID.
    fn uuid(&self) -> Option<String> {
        let digits = format!("{:016x}", self.known("unique_id")?);
        let uuid = DeviceDescription::format_uuid(digits.as_bytes().try_into().ok()?);
        Some(match self.partition {
            Some(Partition { index: index @ 1.., .. }) => format!("{uuid}/{index}"),
            _ => uuid,
        })
    }
}

/// The lines of the form `name decimal` in the folder's file `properties`.
pub fn read_properties(folder: &Path) -> BTreeMap<String, u64> {
    let text = fs::read_to_string(folder.join("properties")).unwrap_or_default();
    let property = |line: &str| {
        let (name, value) = line.split_once(' ')?;
        Some((name.to_owned(), value.trim().parse().ok()?))
    };
    text.lines().filter_map(property).collect()
}
