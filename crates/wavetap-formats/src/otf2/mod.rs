//! Writes a trace as an archive of the Open Trace Format 2, in the layout of its version 3.0.
//!
//! Each lane of the timeline is a location, with a file of events of its own.

mod definitions;
mod records;

use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashMap;
use wavetap_trace::{Rows, Texts, Trace};

use self::definitions::{Definitions, Paradigm, RegionRole, Side, Type};
use self::records::{Chunks, END_OF_FILE, Fields, MAGIC};
use crate::roster::Roster;
use crate::timeline::{
    self, Argument, Canvas, Place, Role, SORT_BUDGET_BYTES, Source, Track, known, label,
};
use crate::{Error, extent_ns};

/// The least that OTF2 allows. A reader holds a chunk for each location.
const EVENT_CHUNK_BYTES: u64 = 256 << 10;

const TIMESTAMP: u8 = 5;
const ATTRIBUTES: u8 = 6;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;

/// Writes `NAME.otf2`, which readers open, `NAME.def` and `NAME/` into `folder`. None of them may
/// be there.
pub fn export(trace: &Trace, folder: &Path, name: &str) -> Result<(), Error> {
    let (first_ns, last_ns) = extent_ns(trace)?.map_or((0, 0), |it| it.into_inner());
    let roster = &Roster::of(trace)?;
    let file = |ending| folder.join(format!("{name}{ending}"));
    fs::create_dir(file(""))?;
    let mut export = Export {
        roster,
        folder: file(""),
        definitions: Definitions::new(file(".def"), first_ns.max(0), last_ns.max(0))?,
        groups: HashMap::default(),
        tracks: Vec::new(),
        locations: Vec::new(),
        attributes: Fields::default(),
        details: Fields::default(),
    };
    timeline::draw(trace, &roster.clocks, &mut export, SORT_BUDGET_BYTES, false)?;
    if export.locations.is_empty() {
        // Readers refuse an archive with no location.
        export.track(Track { host: None, pid: None, process: 0, place: Place::Thread(None) })?;
    }

    let Export { mut definitions, tracks, locations, folder, .. } = export;
    let location_count = locations.len() as u64;
    for (id, Location { name, track, events, .. }) in locations.into_iter().enumerate() {
        definitions.location(&name, tracks[track].side, events.events, tracks[track].group)?;
        events.finish()?;
        Chunks::new(folder.join(format!("{id}.def")), definitions::CHUNK_BYTES).finish()?;
    }

    let mut anchor = Fields::default();
    // The versions of this file, of the records, and of the library that writes them so.
    anchor.bytes(&MAGIC).text("OTF2").byte(3).byte(2).bytes(&[3, 0, 2]);
    // After the sizes: plain files, and no compression.
    anchor.fixed(EVENT_CHUNK_BYTES).fixed(definitions::CHUNK_BYTES).byte(1).byte(1);
    anchor.fixed(location_count).fixed(definitions.finish()?);
    // The machine, the creator and a description.
    anchor.text("").text(concat!("wavetap ", env!("CARGO_PKG_VERSION")));
    anchor.text(if roster.is_complete { "" } else { "from an incomplete trace" });
    // No properties, the archive's id, no snapshots and no thumbnails.
    anchor.bytes(&[0; 4]).fixed(uuid::Uuid::now_v7().as_u64_pair().1).bytes(&[0; 8]);
    Ok(fs::write(file(".otf2"), &anchor.bytes(&END_OF_FILE).byte(0).0)?)
}

struct Export<'a> {
    roster: &'a Roster,
    /// Of the locations' files.
    folder: PathBuf,
    definitions: Definitions,
    /// By process and, for an accelerator, its device.
    groups: HashMap<(i64, Option<Option<i64>>), u64>,
    tracks: Vec<Lanes>,
    locations: Vec<Location>,
    attributes: Fields,
    details: Fields,
}

/// What the locations of a track share.
struct Lanes {
    name: String,
    side: Side,
    group: u64,
    count: usize,
}

struct Location {
    name: String,
    track: usize,
    events: Chunks,
    /// The regions that were entered and not left.
    open: Vec<u64>,
}

struct Batch<'a> {
    source: &'static Source,
    names: &'a Texts,
    runtimes: &'a Texts,
    /// By the codes of name and runtime, and whether the row is unfinished.
    regions: HashMap<(Option<u32>, Option<u32>, bool), u64>,
    attributes: Vec<(u64, Type, Argument<'a>)>,
}

impl Export<'_> {
    fn region(&mut self, batch: &Batch, row: usize, is_unfinished: bool) -> io::Result<u64> {
        let name = batch.names.get(row);
        let role = match batch.source.role {
            Role::Work if batch.source.category == "copy" => RegionRole::DataTransfer,
            Role::Work => RegionRole::Function,
            Role::Call => RegionRole::Wrapper,
            Role::Marker => RegionRole::Code,
            Role::Allocation if matches!(name, Some("free" | "unmap")) => RegionRole::Deallocate,
            Role::Allocation => RegionRole::Allocate,
        };
        let paradigm = match batch.runtimes.get(row) {
            _ if batch.source.role == Role::Marker => Paradigm::User,
            Some("cuda") => Paradigm::Cuda,
            Some("hip" | "hsa") => Paradigm::Hip,
            Some("opencl") => Paradigm::OpenCl,
            _ => Paradigm::None,
        };
        self.definitions.region(&label(name, is_unfinished), role, paradigm)
    }

    /// The group of the track's process, or of a device in it.
    fn group(&mut self, track: &Track, device: Option<Option<i64>>) -> io::Result<u64> {
        if let Some(&group) = self.groups.get(&(track.process, device)) {
            return Ok(group);
        }
        let host = self.definitions.host(track.host.as_deref().unwrap_or("host"))?;
        let (name, creator) = if let Some(device) = device {
            (self.roster.device_label(&track.host, device), Some(self.group(track, None)?))
        } else {
            let process = self.roster.processes.get(&track.process);
            let command = process.and_then(|it| it.command.as_deref()).unwrap_or("process");
            let rank = process.and_then(|it| it.rank).map(|rank| format!("rank {rank}: "));
            (format!("{}{command} (pid {})", rank.unwrap_or_default(), known(track.pid)), None)
        };
        let group = self.definitions.group(&name, host, creator)?;
        self.groups.insert((track.process, device), group);
        Ok(group)
    }
}

impl Location {
    fn event(&mut self, time_ns: i64, attributes: &[u8], kind: u8, region: u64) -> io::Result<()> {
        let length = 8 - region.leading_zeros() as usize / 8;
        let (time, event) = (time_ns.to_le_bytes(), [kind, length as u8]);
        let region = &region.to_le_bytes()[..length];
        self.events.add(&[&[TIMESTAMP], &time, attributes, &event, region], 1)
    }
}

impl Canvas for Export<'_> {
    type Batch<'a> = Batch<'a>;

    fn batch<'a>(&mut self, source: &'static Source, rows: &'a Rows) -> io::Result<Batch<'a>> {
        let arguments = source.arguments(rows, |text| self.definitions.string(text))?;
        let attributes = arguments.into_iter().map(|(name, values)| {
            let kind =
                if matches!(values, Argument::Text { .. }) { Type::String } else { Type::Int64 };
            Ok((self.definitions.attribute(name, kind)?, kind, values))
        });
        Ok(Batch {
            source,
            names: source.names(rows),
            runtimes: rows.texts(source.column("runtime").expect("every event has a runtime")),
            regions: HashMap::default(),
            attributes: attributes.collect::<io::Result<_>>()?,
        })
    }

    /// The region, and then the record of attributes.
    fn describe(
        &mut self,
        batch: &mut Batch,
        row: usize,
        is_unfinished: bool,
    ) -> io::Result<&[u8]> {
        let key = (batch.names.codes()[row], batch.runtimes.codes()[row], is_unfinished);
        let region = match batch.regions.get(&key) {
            Some(&region) => region,
            None => self.region(batch, row, is_unfinished)?,
        };
        batch.regions.insert(key, region);
        self.details.0.clear();
        self.details.fixed(region);

        let present = batch.attributes.iter();
        let present = present.filter_map(|(id, kind, values)| Some((*id, *kind, values.get(row)?)));
        let count = present.clone().count();
        if count > 0 {
            self.attributes.0.clear();
            self.attributes.number(count as u64);
            for (id, kind, value) in present {
                self.attributes.number(id).byte(kind as u8).number(value);
            }
            self.details.record(ATTRIBUTES, &self.attributes);
        }
        Ok(&self.details.0)
    }

    fn track(&mut self, track: Track) -> io::Result<Option<u64>> {
        let thread = |tid: Option<i64>| {
            let name =
                tid.and_then(|tid| self.roster.threads.get(&(track.process, tid))?.as_deref());
            format!("{} {}", name.unwrap_or("thread"), known(tid))
        };
        let (name, side, device) = match track.place {
            Place::Thread(tid) => (thread(tid), Side::Host, None),
            Place::Ranges(tid) => (thread(tid) + ", ranges", Side::Host, None),
            Place::Device { device, kind, number } => {
                (format!("{kind} {}", known(number)), Side::Device, Some(device))
            }
        };
        let group = self.group(&track, device)?;
        self.tracks.push(Lanes { name, side, group, count: 0 });
        matches!(track.place, Place::Thread(_))
            .then(|| self.lane(self.tracks.len() - 1))
            .transpose()
    }

    fn lane(&mut self, track: usize) -> io::Result<u64> {
        let (id, Lanes { name, count, .. }) = (self.locations.len(), &mut self.tracks[track]);
        *count += 1;
        let name = if *count == 1 { name.clone() } else { format!("{name}, lane {count}") };
        let events = Chunks::new(self.folder.join(format!("{id}.evt")), EVENT_CHUNK_BYTES);
        self.locations.push(Location { name, track, events, open: Vec::new() });
        Ok(id as u64)
    }

    fn begin(&mut self, lane: u64, time_ns: i64, details: &[u8]) -> io::Result<()> {
        let (region, attributes) = details.split_first_chunk().expect("what `describe` gave");
        let (location, region) = (&mut self.locations[lane as usize], u64::from_le_bytes(*region));
        location.open.push(region);
        location.event(time_ns, attributes, ENTER, region)
    }

    fn end(&mut self, lane: u64, time_ns: i64) -> io::Result<()> {
        let location = &mut self.locations[lane as usize];
        let region = location.open.pop().expect("every end follows its beginning");
        location.event(time_ns, &[], LEAVE, region)
    }
}
