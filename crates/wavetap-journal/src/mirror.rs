//! A copy of a node-local journal inside a trace on a network file system, where shared memory is
//! slow and a lost server raises SIGBUS. If the node dies, the copy reads like any other journal.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Reader;
use crate::layout::{HEADER_BYTES, MAX_CHUNKS, chunk_offset, slot_range};
use crate::presence::Party;
use crate::reader::create_private;

/// The header is compared and written in pieces of this size, since little of it changes.
const PAGE_BYTES: usize = 4096;

/// Keeps the copy up to date.
pub struct Mirror {
    file: File,
    /// By chunk: its serial, and how many of its bytes the copy has.
    shipped: Vec<(u64, usize)>,
    header: Vec<u8>,
    /// Chunks that the copy may still list, though the journal has freed them.
    stale: Vec<usize>,
}

impl Mirror {
    /// Makes the copy at `path`, or takes it over from a collector that died.
    pub fn open(path: &Path, journal: &Reader) -> io::Result<Self> {
        let existing = File::options().read(true).write(true).open(path);
        let file = existing.or_else(|_| create_private(path))?;
        // Tells readers on other hosts that recording goes on. Some servers offer no locks.
        let _ = Party::Collector.arrive(&file);
        let shipped = vec![(0, 0); MAX_CHUNKS];
        let mut mirror = Self { file, shipped, header: Vec::new(), stale: Vec::new() };
        mirror.ship(journal).map(|()| mirror)
    }

    /// Copies what is new. The header is read first and written last, so that it never describes
    /// records that the copy lacks. Only the collector may call this, as it alone frees chunks.
    pub fn ship(&mut self, journal: &Reader) -> io::Result<()> {
        let mut header = vec![0; HEADER_BYTES];
        journal.file.read_exact_at(&mut header, 0)?;
        let mut bytes = Vec::new();
        for chunk in journal.chunks() {
            let (serial, length) = &mut self.shipped[chunk.index];
            let offset = if *serial == chunk.serial { *length } else { 0 };
            journal.read(&chunk, offset, &mut bytes)?;
            self.file.write_all_at(&bytes, chunk_offset(chunk.index) + offset as u64)?;
            (*serial, *length) = (chunk.serial, offset + bytes.len());
        }
        self.file.sync_data()?;
        // Backwards, so that the first page, with the horizon of serials, comes after the slots.
        for (index, page) in header.chunks(PAGE_BYTES).enumerate().rev() {
            if self.header.chunks(PAGE_BYTES).nth(index) != Some(page) {
                self.file.write_all_at(page, (index * PAGE_BYTES) as u64)?;
            }
        }
        self.header = header;
        self.file.sync_data().map(|()| self.stale.clear())
    }

    /// Notes that the journal has freed these chunks.
    pub fn freed(&mut self, indices: impl IntoIterator<Item = usize>) {
        self.stale.extend(indices);
    }

    /// Frees them in the copy too. This must come before a checkpoint that no longer says how far
    /// they were read, or a reader of the copy would take their records for new ones.
    pub fn forget_freed(&mut self) -> io::Result<()> {
        if self.stale.is_empty() {
            return Ok(());
        }
        for slot in self.stale.iter().map(|&index| slot_range(index)) {
            self.header[slot.clone()].fill(0);
            self.file.write_all_at(&self.header[slot.clone()], slot.start as u64)?;
        }
        self.file.sync_data().map(|()| self.stale.clear())
    }
}
