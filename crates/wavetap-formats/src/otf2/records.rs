//! OTF2's files: records in chunks of one size, with numbers in as few bytes as they need.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Of a chunk or the anchor file: the start of a header, and "little-endian".
pub(super) const MAGIC: [u8; 2] = [3, 0x42];
/// The ends of the file and of its last buffer.
pub(super) const END_OF_FILE: [u8; 2] = [2, 1];

/// A location's file is written once this much waits.
const BUFFER_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Fields(pub(super) Vec<u8>);

impl Fields {
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub(super) fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes(&[byte])
    }

    pub(super) fn fixed(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    /// The count of its bytes, and those.
    pub(super) fn number(&mut self, value: u64) -> &mut Self {
        let length = 8 - value.leading_zeros() as usize / 8;
        self.byte(length as u8).bytes(&value.to_le_bytes()[..length])
    }

    pub(super) fn undefined(&mut self) -> &mut Self {
        self.byte(0xff)
    }

    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.replace('\0', "\u{fffd}").as_bytes()).byte(0)
    }

    /// A record that states its length, as all do but the commonest events.
    pub(super) fn record(&mut self, kind: u8, fields: &Self) -> &mut Self {
        match u8::try_from(fields.0.len()) {
            Ok(length @ ..=0xfe) => self.byte(kind).byte(length),
            _ => self.byte(kind).byte(0xff).fixed(fields.0.len() as u64),
        }
        .bytes(&fields.0)
    }
}

/// A file of records. It is open only while it is written, so there may be any number.
pub(super) struct Chunks {
    path: PathBuf,
    chunk_bytes: u64,
    /// Where the current chunk and `waiting` begin.
    chunk_offset: u64,
    offset: u64,
    waiting: Vec<u8>,
    /// The events before the current chunk, and in all.
    earlier_events: u64,
    pub(super) events: u64,
}

impl Chunks {
    const HEADER_BYTES: u64 = 18;

    pub(super) fn new(path: PathBuf, chunk_bytes: u64) -> Self {
        let (offset, waiting) = (Self::HEADER_BYTES, Vec::new());
        Self { path, chunk_bytes, chunk_offset: 0, offset, waiting, earlier_events: 0, events: 0 }
    }

    /// Adds records that must stay in one chunk, and hold this many events.
    pub(super) fn add(&mut self, pieces: &[&[u8]], events: u64) -> io::Result<()> {
        let length = pieces.iter().map(|piece| piece.len()).sum::<usize>() + END_OF_FILE.len();
        let chunk_end = self.chunk_offset + self.chunk_bytes;
        if self.offset + (self.waiting.len() + length) as u64 >= chunk_end {
            // What is skipped reads as zeros, which end a chunk.
            self.flush()?;
            (self.chunk_offset, self.offset) = (chunk_end, chunk_end + Self::HEADER_BYTES);
            self.earlier_events = self.events;
        }
        pieces.iter().for_each(|piece| self.waiting.extend_from_slice(piece));
        self.events += events;
        if self.waiting.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.waiting.extend(END_OF_FILE);
        self.flush()
    }

    /// Also brings the chunk's header up to date, which has the numbers of its events.
    fn flush(&mut self) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        let mut header = Fields::default();
        header.bytes(&MAGIC).fixed(self.earlier_events + 1).fixed(self.events);
        file.write_all_at(&header.0, self.chunk_offset)?;
        file.write_all_at(&self.waiting, self.offset)?;
        self.offset += self.waiting.len() as u64;
        self.waiting.clear();
        Ok(())
    }
}
