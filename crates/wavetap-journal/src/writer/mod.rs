//! The end of the journal that is inside a profiled process.
//!
//! With no chunk to be had, it drops records and counts them. Only a lossless one waits.

mod chunk;
mod waiting;

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{Advice, MmapOptions};
use wavetap_model::ThreadId;
use wavetap_model::clock::Anchor;

pub use self::chunk::Chunk;
use crate::layout::{Header, MAX_CHUNKS, Mapped, chunk_offset};
use crate::presence::Party;
use crate::slot::Slot;
use crate::{CHUNK_BYTES, Dropped, Listener, ProcessId, Settings, record, room};

/// A writer that found no chunk looks again when chunks are freed, or after this many drops, since
/// a full disk may have room again.
const DROPS_BETWEEN_TRIES: u32 = 4096;

/// A journal, mapped for writing. It keeps no descriptor, as the program may close them all.
pub struct Journal {
    path: PathBuf,
    /// The device and inode.
    identity: (u64, u64),
    /// Covers the largest journal, though the file may not yet.
    mapped: Mapped,
    settings: Settings,
    is_left: AtomicBool,
}

impl Journal {
    /// Maps the journal for the rest of the life of this process and its forked children.
    pub fn attach(path: &Path) -> io::Result<&'static Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Party::AnyProcess.arrive(&file)?;
        let whole = || MmapOptions::new().len(chunk_offset(MAX_CHUNKS) as usize).map_raw(&file);
        let mapped = Mapped::open(&file, whole)?;
        // Both are only economies: smaller core dumps, and no reading ahead through empty chunks.
        let _ = mapped.raw().advise(Advice::DontDump);
        let _ = mapped.raw().advise(Advice::Random);
        let (settings, identity) = (mapped.settings(&file)?, identity(&file)?);
        Ok(Box::leak(Box::new(Self {
            path: path.into(),
            identity,
            mapped,
            settings,
            is_left: false.into(),
        })))
    }

    /// What the collector asks for.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Makes the calling process a new one of the trace, until it exits or execs.
    pub fn join(&'static self) -> io::Result<Process> {
        let id = ProcessId(self.header().processes.fetch_add(1, Relaxed) + 1);
        let file = self.reopen()?;
        Party::Process(id).arrive(&file)?;
        let token = MmapOptions::new().len(1).map_raw_read_only(&file)?;
        token.advise(Advice::DontFork)?;
        let token = std::mem::ManuallyDrop::new(token).as_ptr().addr();
        Ok(Process { journal: self, id, pid: std::process::id(), token })
    }

    /// Lets go of the file, as an exit would; `process` is how the caller joined, if it did. Memory
    /// of no consequence takes the journal's place, since other threads may be in mid-record.
    pub fn leave(&self, process: Option<Process>) {
        self.is_left.store(true, Release);
        let whole = (self.mapped.raw().as_ptr().addr(), self.mapped.raw().len());
        for (address, bytes) in process.map(|it| (it.token, 1)).into_iter().chain([whole]) {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let kind =
                libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: the range is a mapping of ours, and all zeros is a journal with no chunks.
            unsafe { libc::mmap(address as *mut _, bytes, access, kind, -1, 0) };
        }
    }

    /// Counts a record that could not be written.
    pub fn count_drop(&self, what: Dropped) {
        self.header().dropped[what as usize].fetch_add(1, Relaxed);
    }

    pub(crate) fn header(&self) -> &Header {
        self.mapped.header()
    }

    fn reopen(&self) -> io::Result<File> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        if identity(&file)? == self.identity {
            Ok(file)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn grow(&self, index: usize) -> io::Result<()> {
        room::reserve_chunk(&self.reopen()?, index)
    }
}

/// The program may be about to read `errno`.
fn keeping_errno<T>(run: impl FnOnce() -> T) -> T {
    // SAFETY: the location is the calling thread's own.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = run();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// A chunk that is ours, and open.
type Claim = (&'static Slot, &'static mut [u8]);

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// A process that has joined a journal. A forked child must join again, and use none of its
/// parent's writers.
#[derive(Clone, Copy)]
pub struct Process {
    journal: &'static Journal,
    id: ProcessId,
    pid: u32,
    /// The address of the mapping that holds its lock.
    token: usize,
}

impl Process {
    /// A writer, which takes a chunk at its first record.
    pub fn writer(self) -> Writer {
        Writer { process: self, chunk: Chunk::none(), slot: None, thread: None, starved: None }
    }

    /// Whether [`Journal::leave`] has been called.
    pub fn has_left(self) -> bool {
        self.journal.is_left.load(Acquire)
    }

    /// Follows the [`Switch`](crate::Switch), and is waited for by those who move it.
    pub fn listen(self) -> Listener {
        Listener::new(self.journal.header(), self.id)
    }

    /// Takes the lowest free chunk of `slots`, whose pages are the likeliest to be mapped already.
    fn claim(self, slots: &'static [Slot]) -> io::Result<Claim> {
        let header = self.journal.header();
        let free = slots.iter().enumerate().find(|(_, slot)| slot.claim(self.id));
        let (index, slot) = free.ok_or(io::ErrorKind::WouldBlock)?;
        header.used_chunks.fetch_max(index as u32 + 1, Relaxed);
        let grown = if slot.is_backed() { Ok(()) } else { self.journal.grow(index) };
        slot.back(|| grown.is_ok());
        grown?;
        // Release: a reader that sees this serial given out also sees our last chunk sealed.
        slot.open(self.id, self.pid, header.next_serial.fetch_add(1, Release), Anchor::now());
        header.opened.fetch_add(1, Release);
        // SAFETY: the mapping is never removed and covers every chunk, the file has space for this
        // one, and the claim makes it ours until it is sealed.
        let bytes = unsafe {
            let start = self.journal.mapped.raw().as_mut_ptr().add(chunk_offset(index) as usize);
            std::slice::from_raw_parts_mut(start, CHUNK_BYTES)
        };
        Ok((slot, bytes))
    }
}

/// Writes the records of one thread at a time. One whose thread has ended can serve the next, so
/// that short threads do not each spend a chunk.
pub struct Writer {
    process: Process,
    chunk: Chunk,
    slot: Option<&'static Slot>,
    thread: Option<(ThreadId, Vec<u8>)>,
    /// After a failed claim: the header's `freed` at that time, and the drops since.
    starved: Option<(u32, u32)>,
}

impl Writer {
    /// Makes the records that follow those of this thread.
    pub fn serve(&mut self, tid: ThreadId, name: &[u8]) {
        self.thread = Some((tid, name.to_vec()));
        if self.introduce().is_none() {
            self.seal();
        }
    }

    /// Appends and publishes what `fill` puts. If the chunk is full, `fill` runs again on a new one.
    /// Gives false if the record was dropped, and counted as `what`.
    #[inline(always)]
    pub fn write(&mut self, what: Dropped, fill: impl Fn(&mut Chunk) -> Option<()>) -> bool {
        if let (Some(slot), Some(())) = (self.slot, fill(&mut self.chunk)) {
            slot.publish(self.chunk.used());
            return true;
        }
        self.write_to_next(what, &fill)
    }

    /// Appends and publishes a record without a tail, whose body is made at the last moment. It
    /// gives up, and counts nothing, if the chunk is full or its [key](Chunk::key) is another.
    #[inline(always)]
    pub fn write_late<B: record::Body>(
        &mut self,
        key: Option<u64>,
        argument: u32,
        body: impl FnOnce() -> B,
    ) -> Option<()> {
        let slot = self.slot.filter(|_| key.is_none_or(|key| key == self.chunk.key()))?;
        let used = self.chunk.used() + size_of::<record::Head>() + size_of::<B>();
        let room = self.chunk.append(B::TAG, argument, size_of::<B>())?;
        room.copy_from_slice(bytemuck::bytes_of(&body()));
        slot.publish(used);
        Some(())
    }

    #[cold]
    fn write_to_next(&mut self, what: Dropped, fill: &dyn Fn(&mut Chunk) -> Option<()>) -> bool {
        self.seal();
        let written = self.open_next().and_then(|slot| {
            self.introduce()?;
            fill(&mut self.chunk).map(|()| slot.publish(self.chunk.used()))
        });
        if written.is_none() {
            self.process.journal.count_drop(what);
        }
        written.is_some()
    }

    pub(crate) fn count_drop(&self, what: Dropped) {
        self.process.journal.count_drop(what);
    }

    fn seal(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.chunk.replace(&mut []);
            slot.seal(self.process.id);
        }
    }

    fn open_next(&mut self) -> Option<&'static Slot> {
        let freed = self.process.journal.header().freed.load(Acquire);
        if let Some((then, drops)) = &mut self.starved {
            *drops += 1;
            if *then == freed && *drops < DROPS_BETWEEN_TRIES {
                return None;
            }
        }
        self.starved = Some((freed, 0));
        let (slot, bytes) = keeping_errno(|| self.process.obtain())?;
        self.chunk.replace(bytes);
        (self.slot, self.starved) = (Some(slot), None);
        self.slot
    }

    fn introduce(&mut self) -> Option<()> {
        let Some((tid, name)) = &self.thread else { return Some(()) };
        let name = self.chunk.text(name)?;
        self.chunk.put(tid.0, &record::Thread { name, padding: [0; 3] }, None)
    }
}
