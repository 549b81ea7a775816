//! Power, clocks, memory and utilisation, from the files that the amdgpu driver keeps in sysfs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use wavetap_counters::{Catalogue, Counter, Input, Shape};

use crate::Gpu;

/// The block of every sensor. Its event is its index in [`SENSORS`].
const BLOCK: &str = "sysfs";

struct Kind {
    name: &'static str,
    unit: &'static str,
    description: &'static str,
    /// In the device's folder or its hwmon folder. GPUs differ in which they have.
    files: &'static [&'static str],
    /// How many of the file's units make one of ours.
    divisor: f64,
}

macro_rules! sensors {
    ($($name:ident $unit:literal $files:tt / $divisor:literal $description:literal;)*) => {
        [$(Kind {
            name: stringify!($name),
            unit: $unit,
            description: $description,
            files: &$files,
            divisor: $divisor,
        }),*]
    };
}

const SENSORS: &[Kind] = &sensors! {
    power "W" ["power1_input", "power1_average"] / 1e6 "The power that the package draws.";
    temperature "°C" ["temp2_input", "temp1_input"] / 1e3 "At the hottest spot, or else the edge.";
    core_clock "MHz" ["freq1_input"] / 1e6 "The clock of the compute units.";
    memory_clock "MHz" ["freq2_input"] / 1e6 "The clock of the device's memory.";
    memory_used "bytes" ["mem_info_vram_used"] / 1.0 "The device's memory that all processes use.";
    gpu_busy "percent" ["gpu_busy_percent"] / 1.0 "How busy the firmware finds the GPU.";
    memory_busy "percent" ["mem_busy_percent"] / 1.0 "How busy the firmware finds its memory.";
};

pub(crate) fn add_to(catalogue: &mut Catalogue) {
    for (Kind { name, unit, description, .. }, event) in SENSORS.iter().zip(0..) {
        let counter = Counter::hardware(*name, BLOCK, event, Shape::SCALAR);
        catalogue.insert(counter.described(*description, *unit));
    }
    catalogue.set_preset("sensors", SENSORS.iter().map(|sensor| sensor.name));
}

/// Whether it is a level that the driver reports, and no count.
pub fn is_sensor(input: &Input) -> bool {
    input.hardware.block == BLOCK
}

/// A file that is kept open.
pub(crate) struct Sensor {
    file: File,
    divisor: f64,
}

impl Sensor {
    /// `None` if this GPU does not have it.
    pub(crate) fn open(gpu: &Gpu, input: &Input) -> Option<Self> {
        let (kind, device) = (SENSORS.get(input.hardware.event as usize)?, gpu.sysfs_folder()?);
        let monitors = fs::read_dir(device.join("hwmon")).into_iter().flatten().flatten();
        let folders: Vec<_> = monitors.map(|entry| entry.path()).chain([device]).collect();
        let paths = kind.files.iter().flat_map(|file| folders.iter().map(move |it| it.join(file)));
        let file = paths.into_iter().find_map(|path| File::open(path).ok())?;
        Some(Self { file, divisor: kind.divisor })
    }

    /// `None` while the driver refuses, as it does when the GPU sleeps.
    pub(crate) fn read(&self) -> Option<f64> {
        let mut text = [0; 32];
        let length = self.file.read_at(&mut text, 0).ok()?;
        let value: f64 = str::from_utf8(&text[..length]).ok()?.trim().parse().ok()?;
        Some(value / self.divisor)
    }
}
