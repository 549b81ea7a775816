//! The buffers that CUPTI writes its activity records into.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use wavetap_engine::{contain, in_tool, lock};

use super::tracer;
use super::worker::{self, Request};

/// A buffer comes back only when all work in it and before it has finished. A small one holds up
/// less.
const BUFFER_BYTES: usize = 1 << 20;
/// CUPTI asks for a buffer in the middle of a launch, so some are kept ready.
const SPARES: Range<usize> = 4..16;
/// Beyond this many CUPTI gets none, and counts the records that it drops.
const MOST_OUT: usize = 1024;
/// This many are out only behind a very long kernel. Each flush closes a buffer, so even little
/// work behind it gets there in 69 s.
const JAMMED: usize = 768;
/// With this many waiting for the worker, a tool is holding it up, and launches wait for that.
const MOST_UNREAD: usize = 32;

/// Zeroed whenever it is lent. Made of words, since records are aligned to 8 bytes.
type Buffer = Box<[u64]>;

fn new_buffer() -> Buffer {
    vec![0; BUFFER_BYTES / 8].into_boxed_slice()
}

pub(super) struct Buffers {
    pool: Mutex<Pool>,
    unread: AtomicUsize,
}

struct Pool {
    spares: Vec<Buffer>,
    /// Those with CUPTI or waiting to be read, each with its number.
    out: Vec<(u64, Buffer)>,
    /// The same for the guest's, of which we know only the address. Oldest first, since it may lend
    /// an address again before we have read our copy.
    guests: Vec<(u64, usize)>,
    lent: u64,
}

/// A buffer that CUPTI has handed back.
pub(super) struct Filled {
    pub(super) address: usize,
    pub(super) used_bytes: usize,
    /// If it is the guest's: its contents, and the offset of each record.
    pub(super) copy: Option<(Buffer, Vec<usize>)>,
}

impl Buffers {
    pub(super) fn new() -> Self {
        let spares = (0..SPARES.start).map(|_| new_buffer()).collect();
        let pool = Pool { spares, out: Vec::new(), guests: Vec::new(), lent: 0 };
        Self { pool: Mutex::new(pool), unread: 0.into() }
    }

    /// How many have been lent so far. They are numbered in that order, from 0.
    pub(super) fn lent(&self) -> u64 {
        lock(&self.pool).lent
    }

    pub(super) fn any_out(&self, numbers: Range<u64>) -> bool {
        let pool = lock(&self.pool);
        let mut out = pool.out.iter().map(|it| it.0).chain(pool.guests.iter().map(|it| it.0));
        out.any(|number| numbers.contains(&number))
    }

    pub(super) fn are_jammed(&self) -> bool {
        lock(&self.pool).out.len().saturating_sub(self.unread.load(Relaxed)) >= JAMMED
    }

    pub(super) fn any_of_guest(&self) -> bool {
        !lock(&self.pool).guests.is_empty()
    }

    /// Takes in a buffer that has been read.
    pub(super) fn recycle(&self, filled: &Filled) {
        self.unread.fetch_sub(1, Relaxed);
        let mut pool = lock(&self.pool);
        if filled.copy.is_some() {
            let index = pool.guests.iter().position(|&(_, address)| address == filled.address);
            index.map(|index| pool.guests.remove(index));
            return;
        }
        let Some(index) = pool.position(filled.address) else { return };
        let (_, mut buffer) = pool.out.swap_remove(index);
        drop(pool);
        buffer.iter_mut().take(filled.used_bytes.div_ceil(8)).for_each(|word| *word = 0);
        let mut pool = lock(&self.pool);
        if pool.spares.len() < SPARES.end {
            pool.spares.push(buffer);
        }
    }

    /// Makes up for buffers that are long in coming back.
    pub(super) fn top_up(&self) {
        while lock(&self.pool).spares.len() < SPARES.start {
            let buffer = new_buffer();
            lock(&self.pool).spares.insert(0, buffer);
        }
    }

    /// Passes the waiting of a lossless tool on to the program, where else memory would grow.
    #[inline]
    pub(super) fn wait_for_tools(&self) {
        while self.unread.load(Relaxed) > MOST_UNREAD && !in_tool() && !worker::has_failed() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Pool {
    fn position(&self, address: usize) -> Option<usize> {
        self.out.iter().position(|(_, buffer)| buffer.as_ptr() as usize == address)
    }

    fn lend(&mut self) -> Option<*mut u8> {
        if self.out.len() >= MOST_OUT {
            return None;
        }
        let buffer = self.spares.pop().unwrap_or_else(new_buffer);
        self.out.push((self.lent, buffer));
        self.lent += 1;
        self.out.last_mut().map(|(_, buffer)| buffer.as_mut_ptr().cast())
    }
}

pub(super) unsafe extern "C" fn lend(
    start: *mut *mut u8,
    bytes: *mut usize,
    most_records: *mut usize,
) {
    if let Some((tracer, lend)) = tracer().and_then(|it| Some((it, it.guest.lender()?))) {
        // SAFETY: this is the call that CUPTI would have made, and the guest answers with memory
        // that it does not use until it has it back. CUPTI was promised zeros.
        unsafe {
            lend(start, bytes, most_records);
            // If it declines, the records are still of use to us.
            if !(*start).is_null() && *bytes > 0 {
                (*start).write_bytes(0, *bytes);
                let pool = &mut *lock(&tracer.buffers.pool);
                pool.guests.push((pool.lent, *start as usize));
                pool.lent += 1;
                return;
            }
        }
    }
    let buffer = contain(|| lock(&tracer()?.buffers.pool).lend()).flatten();
    // SAFETY: CUPTI passes three places for the answer. Null and 0 decline.
    unsafe {
        *start = buffer.unwrap_or_default();
        *bytes = buffer.map_or(0, |_| BUFFER_BYTES);
        *most_records = 0;
    }
}

/// Only hands the buffer to the worker: tools must not run on CUPTI's thread, under its locks.
pub(super) unsafe extern "C" fn take_back(
    context: *mut c_void,
    stream: u32,
    start: *mut u8,
    bytes: usize,
    used_bytes: usize,
) {
    contain(|| {
        let tracer = tracer().filter(|_| !start.is_null())?;
        let address = start as usize;
        let is_ours = lock(&tracer.buffers.pool).position(address).is_some();
        // SAFETY: CUPTI filled this much of the guest's buffer, and the copy has room for it.
        let copy = (!is_ours).then(|| unsafe {
            let mut words: Buffer = vec![0; used_bytes.div_ceil(8)].into();
            start.copy_to_nonoverlapping(words.as_mut_ptr().cast(), used_bytes);
            let offsets: Vec<_> =
                tracer.records(start, used_bytes).map(|it| it as usize - address).collect();
            tracer.guest.hand_back((context, stream), (start, bytes, used_bytes), &offsets);
            (words, offsets)
        });
        tracer.buffers.unread.fetch_add(1, Relaxed);
        tracer.worker.send(Request::Read(Filled { address, used_bytes, copy })).ok()
    });
}
