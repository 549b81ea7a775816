//! Numbers devices through the whole host.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetap_model::DeviceDescription;

/// Gives each device of a host one number, whichever process or runtime describes it.
///
/// GPUs come first, by vendor and PCI address. That is the order of `nvidia-smi`, and no
/// visibility variable changes it. Other devices follow as they are met.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DeviceNumbers {
    entries: Vec<Entry>,
    /// The list of all a job's recorders on this host, and whether this one may add to it.
    #[serde(skip)]
    shared: Option<(PathBuf, bool)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Entry {
    pci_address: Option<String>,
    /// `None` until a runtime describes the device.
    identity: Option<Identity>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Identity {
    uuid: Option<String>,
    vendor: String,
    name: String,
}

impl DeviceNumbers {
    /// Sets the first numbers aside for the NVIDIA and AMD GPUs on this machine's PCI bus.
    pub fn of_this_host() -> Self {
        Self::of_bus(Path::new("/sys/bus/pci/devices"))
    }

    fn of_bus(folder: &Path) -> Self {
        const VENDORS: [&str; 2] = ["0x10de", "0x1002"];
        // Display controllers and processing accelerators.
        const CLASSES: [&str; 2] = ["0x03", "0x12"];
        let gpu = |entry: fs::DirEntry| {
            let read = |name| fs::read_to_string(entry.path().join(name)).ok();
            let vendor = read("vendor")?;
            let vendor = VENDORS.iter().position(|&known| known == vendor.trim())?;
            let class = read("class")?;
            let is_gpu = CLASSES.iter().any(|prefix| class.starts_with(prefix));
            is_gpu.then_some((vendor, entry.file_name().into_string().ok()?))
        };
        let mut gpus: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().filter_map(gpu).collect();
        gpus.sort();
        let entry = |(_, address)| Entry { pci_address: Some(address), identity: None };
        Self { entries: gpus.into_iter().map(entry).collect(), shared: None }
    }

    /// Agrees on new numbers through `file`, if the folder for that exists.
    pub(super) fn share(&mut self, file: PathBuf, may_add: bool) {
        self.shared = Some((file, may_add));
    }

    /// Only this host's recorders take the lock, so it need not reach other hosts.
    fn shared_number(&self, device: &DeviceDescription) -> Option<usize> {
        let (path, may_add) = self.shared.as_ref()?;
        let file = may_add.then(|| File::options().append(true).create(true).open(path));
        let file = file.transpose().ok()?;
        let _ = file.as_ref().map(File::lock);
        let listed = serde_json::from_slice(&crate::job::read_small(path)?);
        let mut all = listed.unwrap_or(Self { entries: self.entries.clone(), shared: None });
        let (number, is_new) = all.number(device);
        if let Some(file) = file.filter(|_| is_new) {
            let json = serde_json::to_vec(&all).ok()?;
            let _ = file.set_len(0).and_then(|()| file.write_all_at(&json, 0));
        }
        Some(number)
    }

    /// The device's number, and whether this is its first description.
    pub fn number(&mut self, device: &DeviceDescription) -> (usize, bool) {
        let same_place = |entry: &Entry| entry.pci_address == device.pci_address;
        let is_it = |entry: &Entry| match &entry.identity {
            None => false,
            // The partitions of one GPU share its address.
            Some(Identity { uuid: Some(uuid), .. }) if device.uuid.is_some() => {
                device.uuid.as_ref() == Some(uuid)
            }
            Some(_) if device.pci_address.is_some() => same_place(entry),
            Some(known) => known.vendor == device.vendor && known.name == device.name,
        };
        if let Some(number) = self.entries.iter().position(is_it) {
            return (number, false);
        }
        let set_aside =
            self.entries.iter().position(|entry| entry.identity.is_none() && same_place(entry));
        let number = self.shared_number(device).or(set_aside).unwrap_or(self.entries.len());
        self.entries.resize(self.entries.len().max(number + 1), Entry::default());
        let DeviceDescription { uuid, vendor, name, pci_address, .. } = device.clone();
        self.entries[number] =
            Entry { pci_address, identity: Some(Identity { uuid, vendor, name }) };
        (number, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(name: &str, uuid: Option<&str>, pci_address: Option<&str>) -> DeviceDescription {
        let (uuid, pci_address) = (uuid.map(Into::into), pci_address.map(Into::into));
        DeviceDescription { name: name.into(), uuid, pci_address, ..Default::default() }
    }

    #[test]
    fn recorders_of_a_host_agree_whatever_each_meets_first() {
        let folder = tempfile::tempdir().unwrap();
        let [mut first, mut second] = [(); 2].map(|()| {
            let mut numbers = DeviceNumbers::default();
            numbers.share(folder.path().join("devices.json"), true);
            numbers
        });
        let [a, b] = ["a", "b"].map(|uuid| device("H100", Some(uuid), None));
        assert_eq!([first.number(&a), second.number(&b)], [(0, true), (1, true)]);
        assert_eq!([second.number(&a), first.number(&b)], [(0, true), (1, true)]);
        assert_eq!(second.number(&b), (1, false));
    }

    #[test]
    fn numbers_follow_the_bus_whatever_a_process_sees() {
        let bus = tempfile::tempdir().unwrap();
        for (address, vendor, class) in [
            ("0000:01:00.0", "0x1a03", "0x030000"), // the board's own display
            ("0000:02:00.0", "0x1002", "0x120000"),
            ("0000:3b:00.0", "0x10de", "0x030200"),
            ("0000:3b:00.1", "0x10de", "0x040300"), // that GPU's audio
            ("0000:af:00.0", "0x10de", "0x030200"),
        ] {
            let folder = bus.path().join(address);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("vendor"), format!("{vendor}\n")).unwrap();
            fs::write(folder.join("class"), format!("{class}\n")).unwrap();
        }
        let mut numbers = DeviceNumbers::of_bus(bus.path());
        let second = Some("0000:af:00.0");
        assert_eq!(numbers.number(&device("H100", Some("b"), second)), (1, true));
        assert_eq!(numbers.number(&device("CPU", None, None)), (3, true));
        assert_eq!(numbers.number(&device("MI300", None, Some("0000:02:00.0"))), (2, true));
        // The same GPU through another runtime, and then another partition of it.
        assert_eq!(numbers.number(&device("NVIDIA H100", None, second)), (1, false));
        assert_eq!(numbers.number(&device("H100", Some("c"), second)), (4, true));
        assert_eq!(numbers.number(&device("CPU", None, None)), (3, false));
    }
}
