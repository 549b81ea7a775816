//! The end of the journal that is outside the profiled processes.
//!
//! It trusts nothing that it finds. Chunks are copied out with `pread`, so a process that scribbles
//! on them, or a file that was cut short, can spoil records but cannot crash the reader.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use memmap2::MmapOptions;
use wavetap_model::clock::Anchor;

use crate::layout::{HEADER_BYTES, Header, Mapped, chunk_offset};
use crate::presence::Party;
use crate::room;
use crate::switch::futex;
use crate::{CHUNK_BYTES, ChunkView, Dropped, ProcessId, Settings, Switch};

/// No process has this id, so a claim that outlives us is freed like a dead one's.
const COLLECTOR: ProcessId = ProcessId(u32::MAX);

/// Reads a journal.
pub struct Reader {
    pub(crate) file: File,
    mapped: Mapped,
}

impl Reader {
    /// Makes a journal whose chunks may grow to `max_bytes`, and becomes its collector.
    pub fn create(path: &Path, settings: &Settings, max_bytes: u64) -> io::Result<Self> {
        let file = create_private(path)?;
        Party::Collector.arrive(&file)?;
        let reader = Self { mapped: Mapped::create(&file, settings, max_bytes)?, file };
        reader.switch().reset(!settings.start_paused);
        Ok(reader)
    }

    /// Opens a journal to change it: to move its [`Switch`], or to [`collect`](Self::collect).
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = open_plain(path, true)?;
        let mapped = Mapped::open(&file, || MmapOptions::new().len(HEADER_BYTES).map_raw(&file))?;
        Ok(Self { file, mapped })
    }

    /// Opens a journal that may be read-only. Nothing done through the result reaches the file.
    pub fn inspect(path: &Path) -> io::Result<Self> {
        let file = open_plain(path, false)?;
        // SAFETY: the mapping is only ever accessed through atomics.
        let private = || unsafe { MmapOptions::new().len(HEADER_BYTES).map_copy(&file) };
        let mapped = Mapped::open(&file, || private().map(Into::into))?;
        Ok(Self { file, mapped })
    }

    /// Becomes the journal's one collector. `WouldBlock` if it has one.
    pub fn collect(&self) -> io::Result<()> {
        Party::Collector.arrive(&self.file)?;
        self.header().successor_due_ns.store(0, Relaxed);
        Ok(())
    }

    /// Asks lossless writers to bear with the lack of a collector for this long.
    pub fn expect_successor(&self, within: Duration) {
        let due_ns = Anchor::now().boot_ns + within.as_nanos() as i64;
        self.header().successor_due_ns.store(due_ns, Release);
    }

    /// Shows in [`has_readers`](Self::has_readers) until this is dropped.
    pub fn announce_reader(&self) {
        // Some servers offer no locks.
        let _ = Party::AnyReader.arrive(&self.file);
    }

    /// Whether a command is reading the trace.
    pub fn has_readers(&self) -> bool {
        Party::AnyReader.is_present(&self.file)
    }

    /// Tells this journal from any other.
    pub fn id(&self) -> u64 {
        self.header().id.load(Relaxed)
    }

    /// About how many chunks its limit and its disk allow.
    pub fn max_chunks(&self) -> usize {
        let on_disk = room::free_bytes(&self.file) / 2 / CHUNK_BYTES as u64;
        self.header().slots().len().min(on_disk as usize)
    }

    /// How many chunks writers have opened. A later [`chunks`](Self::chunks) lists each of them that
    /// is neither freed nor damaged.
    pub fn opened(&self) -> u64 {
        self.header().opened.load(Acquire)
    }

    /// Changes whenever a lossless writer has to wait.
    pub fn waits(&self) -> u64 {
        self.header().waits.load(Relaxed)
    }

    /// What its first collector asked of the processes.
    pub fn settings(&self) -> io::Result<Settings> {
        self.mapped.settings(&self.file)
    }

    /// The switch that turns recording on and off.
    pub fn switch(&self) -> Switch<'_> {
        Switch(self)
    }

    /// Whether another reader is its collector.
    pub fn has_collector(&self) -> bool {
        Party::Collector.is_present(&self.file)
    }

    /// Whether any process could still write to it.
    pub fn has_processes(&self) -> bool {
        Party::AnyProcess.is_present(&self.file)
    }

    /// Whether the process is running. If not, [`chunks`](Self::chunks) shows all that it wrote.
    pub fn is_alive(&self, process: ProcessId) -> bool {
        Party::Process(process).is_present(&self.file)
    }

    /// Whether the file has been deleted.
    pub fn is_removed(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// How many records of this sort found no room.
    pub fn dropped(&self, what: Dropped) -> u64 {
        self.header().dropped[what as usize].load(Relaxed)
    }

    /// Counts a process of the job that will not be recorded here.
    pub fn count_absent_process(&self) {
        self.header().dropped[Dropped::Process as usize].fetch_add(1, Relaxed);
    }

    /// The chunks that hold records, oldest first. Each thread's are complete up to its last.
    pub fn chunks(&self) -> Vec<ChunkView> {
        // A thread may fill several chunks while the slots are read. Leaving out those claimed from
        // here on makes sure that no chunk is listed without the whole of the one before it.
        let horizon = self.header().next_serial.load(Acquire);
        let slots = self.header().used_slots().iter().enumerate();
        let views = slots.filter_map(|(index, slot)| slot.view(index));
        let mut chunks: Vec<_> = views.filter(|chunk| chunk.serial < horizon).collect();
        chunks.sort_unstable_by_key(|chunk| chunk.serial);
        chunks
    }

    /// Replaces `bytes` with the chunk's published bytes from `offset` on, as far as the file goes.
    pub fn read(&self, chunk: &ChunkView, offset: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize(chunk.published.saturating_sub(offset), 0);
        let start = chunk_offset(chunk.index) + offset as u64;
        match self.file.read_exact_at(bytes, start) {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                bytes.truncate(self.file.metadata()?.len().saturating_sub(start) as usize);
                self.file.read_exact_at(bytes, start)
            }
            read => read,
        }
    }

    /// Makes the pages of the next `count` chunks that writers would take, if they are new. Writers
    /// would else stop at every page for the kernel to find and clear one. One write for each chunk
    /// lets the kernel map all of it at its first touch.
    pub fn prepare_chunks(&self, count: usize) {
        static ZEROS: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];
        let slots = self.header().slots().iter().enumerate();
        for (index, slot) in slots.filter(|(_, slot)| slot.is_free()).take(count) {
            if !slot.is_backed() && slot.claim(COLLECTOR) {
                self.header().used_chunks.fetch_max(index as u32 + 1, Relaxed);
                let made = room::reserve_chunk(&self.file, index)
                    .and_then(|()| self.file.write_all_at(&ZEROS, chunk_offset(index)));
                if slot.back(|| made.is_ok()) {
                    slot.free();
                }
            }
        }
    }

    /// Hands chunks back to the writers, with any that a process claimed just as it died.
    pub fn free(&self, indices: impl IntoIterator<Item = usize>) {
        let slots = self.header().used_slots();
        indices.into_iter().filter_map(|index| slots.get(index)).for_each(|slot| slot.free());
        for slot in slots {
            // Asked again, because the process may have opened the chunk before it died.
            if slot.claimant().is_some_and(|it| !self.is_alive(it) && slot.claimant() == Some(it)) {
                slot.free();
            }
        }
        self.shrink();
        self.header().freed.fetch_add(1, Release);
        futex(&self.header().freed, libc::FUTEX_WAKE, i32::MAX as u32, None);
    }

    /// Gives the space of free chunks back while the disk is short of room for commits.
    pub fn shrink(&self) {
        let slots = self.header().used_slots().iter().enumerate().rev();
        for (index, slot) in slots.filter(|(_, slot)| slot.is_free() && slot.is_backed()) {
            if room::free_bytes(&self.file) >= room::headroom_bytes(index) {
                return;
            }
            if slot.claim(COLLECTOR) {
                slot.unback();
                room::release_chunk(&self.file, index);
                slot.free();
            }
        }
    }

    pub(crate) fn header(&self) -> &Header {
        self.mapped.header()
    }
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// A pipe in place of the file would block for ever.
fn open_plain(path: &Path, write: bool) -> io::Result<File> {
    let file = File::options().read(true).write(write).custom_flags(libc::O_NONBLOCK).open(path)?;
    let not_plain = || io::Error::new(ErrorKind::InvalidData, "it is not a plain file");
    file.metadata()?.is_file().then_some(file).ok_or_else(not_plain)
}
