//! The journal file: a header of [`HEADER_BYTES`], then chunks of [`CHUNK_BYTES`].
//!
//! Every field is a little-endian integer at a fixed offset. No lock is shared between processes,
//! so none can die holding one. The file grows a chunk at a time, and its space is reserved before
//! it is touched, since a store to a page that the disk cannot hold would raise SIGBUS.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use memmap2::MmapRaw;

use crate::Settings;
use crate::room::reserve;
use crate::slot::Slot;

/// The size of a chunk.
pub const CHUNK_BYTES: usize = 256 << 10;
/// The most that the chunks of a journal can take.
pub const MAX_BYTES: u64 = (MAX_CHUNKS * CHUNK_BYTES) as u64;

pub(crate) const MAX_CHUNKS: usize = 4096;
pub(crate) const HEADER_BYTES: usize = 640 << 10;
/// `wavetap`, and the version of the layout.
const MAGIC: u64 = u64::from_le_bytes(*b"wavetap\x01");
const SETTINGS_OFFSET: u64 = size_of::<Header>() as u64;
const MAX_SETTINGS_BYTES: usize = HEADER_BYTES - size_of::<Header>();

/// What a record that found no room stood for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`noun` says what each is")]
pub enum Dropped {
    Call,
    Marker,
    Kernel,
    Copy,
    Allocation,
    End,
    Other,
    Counters,
    /// Not a record, but a whole process that writes none here.
    Process,
}

impl Dropped {
    /// Every sort, in the order of the header's counters.
    pub const ALL: [Self; 9] = {
        use Dropped::*;
        [Call, Marker, Kernel, Copy, Allocation, End, Other, Counters, Process]
    };

    /// The `kind` of its rows in `losses`.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Call => "calls",
            Self::Marker => "markers",
            Self::Kernel => "kernels",
            Self::Copy => "copies",
            Self::Allocation => "allocations",
            Self::End => "end times",
            Self::Other => "other records",
            Self::Counters => "counter values",
            Self::Process => "processes",
        }
    }

    /// The `reason` of those rows.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Process => {
                "they could not map the journal, or a nested `wavetap record` took them over"
            }
            _ => "the journal was full, or its disk was",
        }
    }
}

#[repr(C)]
pub(crate) struct Header {
    magic: AtomicU64,
    /// Random; tells this journal from a later one at the same path.
    pub(crate) id: AtomicU64,
    /// How many chunks the journal may grow to.
    max_chunks: AtomicU32,
    settings_bytes: AtomicU32,
    /// How many processes have joined.
    pub(crate) processes: AtomicU32,
    /// One more than the highest chunk ever claimed.
    pub(crate) used_chunks: AtomicU32,
    /// The serial of the next chunk to be claimed.
    pub(crate) next_serial: AtomicU64,
    /// Rises whenever the collector frees chunks, so that writers know when to look again.
    pub(crate) freed: AtomicU32,
    /// See [`crate::Position`].
    pub(crate) switch: AtomicU32,
    /// By [`Dropped`].
    pub(crate) dropped: [AtomicU64; 10],
    /// See [`crate::Listener`].
    pub(crate) listeners: [AtomicU64; 4080],
    /// How many chunks have been opened. A reader that has met fewer knows that damage hides some.
    pub(crate) opened: AtomicU64,
    /// Rises whenever a lossless writer goes to sleep.
    pub(crate) waits: AtomicU64,
    /// Until this time since boot, a collector that is absent is only being replaced.
    pub(crate) successor_due_ns: AtomicI64,
    spare: [AtomicU64; 13],
    slots: [Slot; MAX_CHUNKS],
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Header>() == 128 + 8 * 4096 + 128 * MAX_CHUNKS);

impl Header {
    /// The slots of the chunks that the journal may grow to.
    pub(crate) fn slots(&self) -> &[Slot] {
        &self.slots[..MAX_CHUNKS.min(self.max_chunks.load(Relaxed) as usize)]
    }

    /// Every slot, those beyond the journal's limit included.
    pub(crate) fn all_slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The slots of the chunks that have been used.
    pub(crate) fn used_slots(&self) -> &[Slot] {
        &self.slots[..MAX_CHUNKS.min(self.used_chunks.load(Relaxed) as usize)]
    }
}

/// Where the slot of a chunk is in the file.
pub(crate) fn slot_range(index: usize) -> std::ops::Range<usize> {
    let start = std::mem::offset_of!(Header, slots) + index * size_of::<Slot>();
    start..start + size_of::<Slot>()
}

/// Where a chunk begins in the file.
pub(crate) fn chunk_offset(index: usize) -> u64 {
    (HEADER_BYTES + index * CHUNK_BYTES) as u64
}

/// A mapping that begins with a whole header.
pub(crate) struct Mapped(MmapRaw);

impl Mapped {
    /// Makes `file`, which is empty, a journal that may grow to `max_bytes` of chunks.
    pub(crate) fn create(file: &File, settings: &Settings, max_bytes: u64) -> io::Result<Self> {
        let settings = serde_json::to_vec(settings)?;
        if settings.len() > MAX_SETTINGS_BYTES {
            return Err(io::Error::other(
                "the tools' paths, marker names and counters exceed 95 KiB",
            ));
        }
        reserve(file, 0, HEADER_BYTES)?;
        file.write_all_at(&settings, SETTINGS_OFFSET)?;
        let mapped = Self(memmap2::MmapOptions::new().len(HEADER_BYTES).map_raw(file)?);
        let header = mapped.header();
        let id = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        header.id.store(id, Relaxed);
        header
            .max_chunks
            .store(max_bytes.min(MAX_BYTES).div_ceil(CHUNK_BYTES as u64) as u32, Relaxed);
        header.settings_bytes.store(settings.len() as u32, Relaxed);
        header.magic.store(MAGIC, Relaxed);
        Ok(mapped)
    }

    /// Checks that `file` is a journal, and takes what `map` gives: at least its header.
    pub(crate) fn open(file: &File, map: impl FnOnce() -> io::Result<MmapRaw>) -> io::Result<Self> {
        let invalid = |cause| Err(io::Error::new(ErrorKind::InvalidData, cause));
        if file.metadata()?.len() < HEADER_BYTES as u64 {
            return invalid("its header is cut short");
        }
        let mapped = Self(map()?);
        if mapped.0.len() < HEADER_BYTES || mapped.header().magic.load(Relaxed) != MAGIC {
            return invalid("it is not a journal of this version");
        }
        Ok(mapped)
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the mapping is page-aligned and covers the header, which is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub(crate) fn settings(&self, file: &File) -> io::Result<Settings> {
        let bytes = self.header().settings_bytes.load(Relaxed) as usize;
        let mut json = vec![0; bytes.min(MAX_SETTINGS_BYTES)];
        file.read_exact_at(&mut json, SETTINGS_OFFSET)?;
        Ok(serde_json::from_slice(&json)?)
    }

    pub(crate) fn raw(&self) -> &MmapRaw {
        &self.0
    }
}
