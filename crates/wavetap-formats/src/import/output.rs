//! The trace that is being made, and what its runs share.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use wavetap_trace::schema::{CounterInfoRow, DeviceRow};
use wavetap_trace::{Name, Row, TraceWriter};

use super::error::SPLIT;
use super::{Error, Result, Text};

/// Distinct texts stay in memory until the trace is written.
const MAX_TEXT_BYTES: usize = 1 << 30;
/// What a text takes besides its characters.
const TEXT_OVERHEAD_BYTES: usize = 64;

/// A host and a device of it.
type Place = (Text, Option<i64>);

pub(super) struct Output {
    writer: TraceWriter,
    text_bytes: usize,
    pub(super) notes: Vec<String>,
    /// By mangled name.
    pub(super) demangled: HashMap<Name, Name>,
    /// How many have been numbered.
    pub(super) processes: i64,
    devices: HashMap<Place, DeviceRow>,
    /// The machines that no file names. The first has no name in the trace either.
    unnamed_hosts: Vec<Text>,
    /// The counters of each pass.
    passes: Vec<HashSet<Name>>,
    /// With the positions at which the counter has values.
    counters: HashMap<(Place, Text), (CounterInfoRow, HashSet<Text>)>,
}

impl Output {
    pub(super) fn create(path: &Path, notes: Vec<String>) -> Result<Self> {
        Ok(Self {
            writer: TraceWriter::create(path)?,
            text_bytes: 0,
            notes,
            demangled: HashMap::default(),
            processes: 0,
            devices: HashMap::default(),
            unnamed_hosts: vec![None],
            passes: Vec::new(),
            counters: HashMap::default(),
        })
    }

    pub(super) fn intern(&mut self, text: &str) -> Result<Name> {
        let known = self.writer.names().len();
        let name = self.writer.name(text);
        if name.index() == known {
            self.text_bytes += text.len() + TEXT_OVERHEAD_BYTES;
            self.has_room_for(0)?;
        }
        Ok(name)
    }

    pub(super) fn has_room_for(&self, text_bytes: usize) -> Result<()> {
        if self.text_bytes + text_bytes <= MAX_TEXT_BYTES {
            return Ok(());
        }
        let cause = format!("the distinct names take more than {} GiB", MAX_TEXT_BYTES >> 30);
        Err(Error::new(cause, SPLIT))
    }

    /// NULL if `text` is empty.
    pub(super) fn name(&mut self, text: &str) -> Result<Text> {
        if text.is_empty() { Ok(None) } else { self.intern(text).map(Some) }
    }

    pub(super) fn text(&self, name: Name) -> &Arc<str> {
        self.writer.names().text(name)
    }

    pub(super) fn push(&mut self, row: &impl Row) -> Result<()> {
        Ok(self.writer.push(row)?)
    }

    /// The host of a run that names none. Runs share one unless they describe different devices
    /// under one number; then the later is called `label`.
    pub(super) fn unnamed_host(&mut self, devices: &[&DeviceRow], label: &str) -> Result<Text> {
        let differ = |a: Text, b: Text| a.is_some() && b.is_some() && a != b;
        let fits = |&host: &Text| {
            devices.iter().all(|new| {
                self.devices.get(&(host, Some(new.device))).is_none_or(|old| {
                    !(differ(old.name, new.name) || differ(old.properties, new.properties))
                })
            })
        };
        if let Some(host) = self.unnamed_hosts.iter().copied().find(fits) {
            return Ok(host);
        }
        let host = self.name(label)?;
        self.unnamed_hosts.push(host);
        Ok(host)
    }

    /// A later row replaces an earlier only if that says nothing but the number.
    pub(super) fn device(&mut self, row: DeviceRow) {
        let known = self.devices.entry((row.host, Some(row.device))).or_insert(row.clone());
        if known.name.is_none() && row.name.is_some() {
            *known = row;
        }
    }

    /// The number of the pass that collects these counters.
    pub(super) fn pass(&mut self, counters: &HashSet<Name>) -> i64 {
        let known = self.passes.iter().position(|pass| pass == counters);
        known.unwrap_or_else(|| {
            self.passes.push(counters.clone());
            self.passes.len() - 1
        }) as i64
    }

    /// Notes that the counter of `info` has a value at `position`.
    pub(super) fn counted(&mut self, info: &CounterInfoRow, position: Text) {
        let known = self.counters.entry(((info.host, info.device), info.counter));
        known.or_insert_with(|| (info.clone(), HashSet::default())).1.insert(position);
    }

    /// Writes the rest, and gives the notes.
    pub(super) fn finish(mut self) -> Result<Vec<String>> {
        let index = |text: Text| text.map(Name::index);
        let mut devices: Vec<_> = self.devices.values().cloned().collect();
        devices.sort_by_key(|row| (index(row.host), row.device));
        let counted: HashSet<Place> = self.counters.keys().map(|&(place, _)| place).collect();
        for device in &devices {
            self.push(device)?;
            if counted.contains(&(device.host, Some(device.device))) {
                self.write_constants(device)?;
            }
        }
        let mut counters: Vec<_> = std::mem::take(&mut self.counters).into_values().collect();
        counters.sort_by_key(|(row, _)| (index(row.host), row.device, index(row.counter)));
        for (row, positions) in counters {
            let shape = self.name(&self.shape(&positions))?;
            self.push(&CounterInfoRow { shape, ..row })?;
        }
        self.writer.finish()?;
        Ok(self.notes)
    }

    /// So that expressions can use `simd_count` and the like.
    fn write_constants(&mut self, device: &DeviceRow) -> Result<()> {
        let properties = device.properties.and_then(|it| serde_json::from_str(self.text(it)).ok());
        let properties: serde_json::Map<_, _> = properties.unwrap_or_default();
        let place = (device.host, Some(device.device));
        for (name, value) in properties.iter().filter(|(_, value)| value.is_number()) {
            let row = CounterInfoRow {
                host: place.0,
                device: place.1,
                counter: self.name(name)?,
                description: self.name("A property of the device.")?,
                shape: self.name("NONE=1")?,
                expression: self.name(&value.to_string())?,
                ..Default::default()
            };
            if !self.counters.contains_key(&(place, row.counter)) {
                self.push(&row)?;
            }
        }
        Ok(())
    }

    /// Empty unless the positions are one scalar, or instances from 0 without a gap.
    fn shape(&self, positions: &HashSet<Text>) -> String {
        let texts: BTreeSet<&str> =
            positions.iter().flatten().map(|&it| &**self.text(it)).collect();
        if texts.iter().all(|text| text.is_empty()) {
            "NONE=1".into()
        } else if (0..texts.len()).all(|index| texts.contains(&*format!("INSTANCE={index}"))) {
            format!("INSTANCE={}", texts.len())
        } else {
            String::new()
        }
    }
}
