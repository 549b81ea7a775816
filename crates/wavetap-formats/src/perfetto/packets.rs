//! Perfetto's `TracePacket`s. The field numbers are those of `protos/perfetto/trace/`.

use std::io::{self, Write};

use foldhash::HashMap;

use super::protobuf::{Message, Pair};
use crate::timeline::Argument;

const TRACE_PACKET: u32 = 1;

mod packet {
    pub(super) const TIMESTAMP: u32 = 8;
    pub(super) const SEQUENCE_ID: u32 = 10;
    pub(super) const TRACK_EVENT: u32 = 11;
    pub(super) const INTERNED_DATA: u32 = 12;
    pub(super) const SEQUENCE_FLAGS: u32 = 13;
    pub(super) const TRACK_DESCRIPTOR: u32 = 60;
    pub(super) const FLAG_STATE_CLEARED: u64 = 1;
    pub(super) const FLAG_NEEDS_STATE: u64 = 2;
}

mod track {
    pub(super) const UUID: u32 = 1;
    pub(super) const NAME: u32 = 2;
    pub(super) const PROCESS: u32 = 3;
    pub(super) const THREAD: u32 = 4;
    pub(super) const PARENT_UUID: u32 = 5;
    pub(super) const COUNTER: u32 = 8;
    pub(super) const UNIT_NAME: u32 = 6;
    pub(super) const PID: u32 = 1;
    pub(super) const TID: u32 = 2;
    pub(super) const THREAD_NAME: u32 = 5;
    pub(super) const PROCESS_NAME: u32 = 6;
}

mod event {
    pub(super) const CATEGORY_IID: u32 = 3;
    pub(super) const ANNOTATION: u32 = 4;
    pub(super) const TYPE: u32 = 9;
    pub(super) const NAME_IID: u32 = 10;
    pub(super) const TRACK_UUID: u32 = 11;
    pub(super) const DOUBLE_VALUE: u32 = 44;
    pub(super) const FLOW_ID: u32 = 47;
    pub(super) const TYPE_BEGIN: u64 = 1;
    pub(super) const TYPE_END: u64 = 2;
    pub(super) const TYPE_COUNTER: u64 = 4;
}

mod annotation {
    pub(super) const NAME_IID: u32 = 1;
    pub(super) const INT: u32 = 4;
    pub(super) const POINTER: u32 = 7;
    pub(super) const TEXT_IID: u32 = 17;
}

/// A dictionary of `InternedData`, as its field number. All have entries of the same shape.
#[derive(Clone, Copy)]
pub(super) enum Dictionary {
    Categories = 1,
    Names = 2,
    ArgumentNames = 3,
    ArgumentTexts = 29,
}

const ENTRY_IID: u32 = 1;
const ENTRY_TEXT: u32 = 2;

/// Packets are handed to the writer once they fill this.
const BUFFER_BYTES: usize = 256 << 10;

/// The details of a slice: all that it has besides its track and its times.
impl Message {
    #[inline]
    pub(super) fn title(&mut self, category: u64, name: u64) -> &mut Self {
        self.uint(event::CATEGORY_IID, category).uint(event::NAME_IID, name)
    }

    #[inline]
    pub(super) fn flow(&mut self, id: u64) {
        self.fixed64(event::FLOW_ID, id);
    }
}

/// What a track stands for.
pub(super) enum Scope<'a> {
    Process { pid: i32 },
    Thread { pid: i32, tid: i32 },
    Child { parent: u64 },
    Counter { parent: u64, unit: Option<&'a str> },
}

/// Writes the packets of one sequence.
pub(super) struct Packets<W> {
    out: W,
    buffer: Message,
    /// Per text, its id and a bit for each dictionary that has it.
    interned: HashMap<Box<str>, (u64, u32)>,
    tracks: u64,
}

impl<W: Write> Packets<W> {
    pub(super) fn new(out: W) -> io::Result<Self> {
        let mut this =
            Self { out, buffer: Message::default(), interned: HashMap::default(), tracks: 0 };
        this.write(|fields| fields.uint(packet::SEQUENCE_FLAGS, packet::FLAG_STATE_CLEARED))?;
        Ok(this)
    }

    /// Declares a track and returns its uuid.
    pub(super) fn track(&mut self, scope: Scope, name: &str) -> io::Result<u64> {
        self.tracks += 1;
        let uuid = self.tracks;
        self.write(|fields| {
            fields.nested(packet::TRACK_DESCRIPTOR, |descriptor| {
                descriptor.uint(track::UUID, uuid);
                match scope {
                    Scope::Process { pid } => descriptor.nested(track::PROCESS, |process| {
                        process.int(track::PID, pid.into()).text(track::PROCESS_NAME, name);
                    }),
                    Scope::Thread { pid, tid } => descriptor.nested(track::THREAD, |thread| {
                        thread.int(track::PID, pid.into()).int(track::TID, tid.into());
                        thread.text(track::THREAD_NAME, name);
                    }),
                    Scope::Counter { parent, unit } => {
                        descriptor.uint(track::PARENT_UUID, parent).text(track::NAME, name);
                        descriptor.nested(track::COUNTER, |counter| {
                            if let Some(unit) = unit {
                                counter.text(track::UNIT_NAME, unit);
                            }
                        })
                    }
                    Scope::Child { parent } => {
                        descriptor.uint(track::PARENT_UUID, parent).text(track::NAME, name)
                    }
                };
            })
        })?;
        Ok(uuid)
    }

    /// What the values of an argument share: the id of its name, and their field.
    pub(super) fn head(&mut self, name: &str, values: &Argument) -> io::Result<Pair> {
        let field = match values {
            Argument::Text { .. } => annotation::TEXT_IID,
            Argument::Integer(_) if name.ends_with("address") => annotation::POINTER,
            Argument::Integer(_) => annotation::INT,
        };
        let name = self.intern(Dictionary::ArgumentNames, name)?;
        Ok(Pair::new(event::ANNOTATION, (annotation::NAME_IID, name), field))
    }

    pub(super) fn begin(&mut self, track: u64, time_ns: i64, details: &[u8]) -> io::Result<()> {
        self.event(event::TYPE_BEGIN, track, time_ns, details)
    }

    /// Ends the innermost slice that is open on `track`.
    pub(super) fn end(&mut self, track: u64, time_ns: i64) -> io::Result<()> {
        self.event(event::TYPE_END, track, time_ns, &[])
    }

    /// Sets a counter track's level from `time_ns` on.
    pub(super) fn count(&mut self, track: u64, time_ns: i64, value: f64) -> io::Result<()> {
        self.write(|fields| {
            fields.int(packet::TIMESTAMP, time_ns).nested(packet::TRACK_EVENT, |fields| {
                fields.uint(event::TYPE, event::TYPE_COUNTER).uint(event::TRACK_UUID, track);
                fields.fixed64(event::DOUBLE_VALUE, value.to_bits());
            })
        })
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(self.buffer.bytes())?;
        self.buffer.clear();
        self.out.flush()
    }

    fn event(&mut self, kind: u64, track: u64, time_ns: i64, details: &[u8]) -> io::Result<()> {
        self.write(|fields| {
            fields.int(packet::TIMESTAMP, time_ns);
            if !details.is_empty() {
                fields.uint(packet::SEQUENCE_FLAGS, packet::FLAG_NEEDS_STATE);
            }
            fields.nested(packet::TRACK_EVENT, |fields| {
                fields.uint(event::TYPE, kind).uint(event::TRACK_UUID, track).join(details);
            })
        })
    }

    /// The id of a text, which is defined at its first use.
    pub(super) fn intern(&mut self, dictionary: Dictionary, text: &str) -> io::Result<u64> {
        let bit = 1 << dictionary as u32;
        let (id, dictionaries) = match self.interned.get(text) {
            Some(&(id, dictionaries)) if dictionaries & bit != 0 => return Ok(id),
            Some(&known) => known,
            None => (self.interned.len() as u64 + 1, 0),
        };
        self.interned.insert(text.into(), (id, dictionaries | bit));
        self.write(|fields| {
            fields.nested(packet::INTERNED_DATA, |data| {
                data.nested(dictionary as u32, |entry| {
                    entry.uint(ENTRY_IID, id).text(ENTRY_TEXT, text);
                });
            })
        })?;
        Ok(id)
    }

    #[inline(always)]
    fn write(&mut self, fill: impl FnOnce(&mut Message) -> &mut Message) -> io::Result<()> {
        self.buffer.nested(TRACE_PACKET, |fields| {
            fill(fields).uint(packet::SEQUENCE_ID, 1);
        });
        if self.buffer.bytes().len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }
}
