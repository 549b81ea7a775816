//! The global definitions. Each is written before the first that refers to it.

use std::io;
use std::path::PathBuf;

use foldhash::HashMap;

use super::records::{Chunks, Fields};

pub(super) const CHUNK_BYTES: u64 = 4 << 20;
/// A record must fit a chunk, even if every NUL in its text becomes three bytes.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Record {
    Clock = 5,
    String = 10,
    Attribute = 11,
    SystemNode = 12,
    LocationGroup = 13,
    Location = 14,
    Region = 15,
}

/// Of an attribute's value.
#[derive(Clone, Copy)]
pub(super) enum Type {
    Int64 = 8,
    String = 11,
}

/// What kind of code a region is.
#[derive(Clone, Copy)]
pub(super) enum RegionRole {
    Function = 1,
    Wrapper = 2,
    Code = 4,
    DataTransfer = 30,
    Allocate = 35,
    Deallocate = 36,
}

#[derive(Clone, Copy)]
pub(super) enum Paradigm {
    User = 1,
    Cuda = 5,
    OpenCl = 19,
    None = 22,
    Hip = 23,
}

/// A group is a process or an accelerator, and a location in it a thread or a stream.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Host = 1,
    Device = 2,
}

pub(super) struct Definitions {
    file: Chunks,
    count: u64,
    /// The next id of each kind of record.
    next: HashMap<Record, u64>,
    strings: HashMap<Box<str>, u64>,
    /// By kind and fields, those that are asked for again and again.
    known: HashMap<(Record, Vec<u8>), u64>,
}

impl Definitions {
    pub(super) fn new(path: PathBuf, first_ns: i64, last_ns: i64) -> io::Result<Self> {
        let (file, (next, strings, known)) = (Chunks::new(path, CHUNK_BYTES), Default::default());
        let mut this = Self { file, count: 0, next, strings, known };
        // Ticks a second, the first tick, the length, and the date, which imported times lack.
        let mut clock = Fields::default();
        clock.number(1_000_000_000).number(first_ns as u64).number(last_ns.abs_diff(first_ns));
        this.write(Record::Clock, clock.undefined())?;
        this.string("")?;
        Ok(this)
    }

    pub(super) fn string(&mut self, text: &str) -> io::Result<u64> {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.add(Record::String, Fields::default().text(text))?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    pub(super) fn attribute(&mut self, name: &str, kind: Type) -> io::Result<u64> {
        let (name, description) = (self.string(name)?, self.string("")?);
        self.once(
            Record::Attribute,
            Fields::default().number(name).byte(kind as u8).number(description),
        )
    }

    pub(super) fn region(
        &mut self,
        name: &str,
        role: RegionRole,
        paradigm: Paradigm,
    ) -> io::Result<u64> {
        let (name, description) = (self.string(name)?, self.string("")?);
        let mut fields = Fields::default();
        // After the description: a type that is no longer used, and a source file with two lines.
        fields.number(name).number(description).byte(0).undefined().number(0).number(0);
        // The canonical name comes first, and flags last.
        fields.number(name).byte(role as u8).byte(paradigm as u8).number(0);
        self.once(Record::Region, &fields)
    }

    /// A host, under the root of the system tree.
    pub(super) fn host(&mut self, name: &str) -> io::Result<u64> {
        let (machine, node, name) =
            (self.string("machine")?, self.string("node")?, self.string(name)?);
        let root = self.once(
            Record::SystemNode,
            Fields::default().number(machine).number(machine).undefined(),
        )?;
        self.once(Record::SystemNode, Fields::default().number(name).number(node).number(root))
    }

    /// A process, or an accelerator as the process `creator` uses it.
    pub(super) fn group(&mut self, name: &str, host: u64, creator: Option<u64>) -> io::Result<u64> {
        let mut fields = Fields::default();
        fields.number(self.string(name)?);
        match creator {
            None => fields.byte(Side::Host as u8).number(host).undefined(),
            Some(creator) => fields.byte(Side::Device as u8).number(host).number(creator),
        };
        self.add(Record::LocationGroup, &fields)
    }

    /// Locations get the ids 0, 1, 2 and so on.
    pub(super) fn location(
        &mut self,
        name: &str,
        side: Side,
        events: u64,
        group: u64,
    ) -> io::Result<()> {
        let name = self.string(name)?;
        let mut fields = Fields::default();
        self.add(
            Record::Location,
            fields.number(name).byte(side as u8).number(events).number(group),
        )
        .map(drop)
    }

    /// Gives the number of definitions.
    pub(super) fn finish(self) -> io::Result<u64> {
        self.file.finish().map(|()| self.count)
    }

    fn once(&mut self, record: Record, fields: &Fields) -> io::Result<u64> {
        let key = (record, fields.0.clone());
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        let id = self.add(record, fields)?;
        self.known.insert(key, id);
        Ok(id)
    }

    fn add(&mut self, record: Record, fields: &Fields) -> io::Result<u64> {
        let next = self.next.entry(record).or_default();
        let id = std::mem::replace(next, *next + 1);
        self.write(record, Fields::default().number(id).bytes(&fields.0)).map(|()| id)
    }

    fn write(&mut self, record: Record, fields: &Fields) -> io::Result<()> {
        self.count += 1;
        self.file.add(&[&Fields::default().record(record as u8, fields).0], 0)
    }
}
