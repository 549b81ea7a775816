//! How one thread of the program tells the worker what it is doing.
//!
//! This is on the path of every launch, where an allocation or an atomic read-modify-write costs as
//! much as all the rest. So each thread has a queue of its own, and only ever stores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::mpsc::Sender;

use rtrb::{Consumer, Producer, PushError, RingBuffer};
use wavetap_engine::Launch;
use wavetap_model::prefetch_for_write;

use crate::calls::Class;

/// A runtime call, a driver call inside it, and the same again inside a tool's callback.
pub(super) const MAX_DEPTH: usize = 6;

/// A queue that fills is replaced by one of twice the size, up to the largest.
const SMALLEST: usize = 64;
const LARGEST: usize = 16_384;

/// Each names a call by CUPTI's id.
pub(super) enum Notice {
    /// The call may lead to records. Without a `Launch`, nobody is to be told of them.
    Launch(u32, Class, Option<Launch>),
    /// So many more kernels must come of it, or so many fewer, with the key of their name.
    Expect(u32, i32, u64),
    /// What a key stands for.
    Name(u64, Box<[u8]>),
}

/// A call that has begun and not returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OpenCall {
    pub(super) id: u32,
    /// The position of its hook; never 0.
    pub(super) hook: u32,
}

#[derive(Default)]
#[repr(align(64))]
struct OpenCalls([AtomicU64; MAX_DEPTH]);

/// The thread's end.
pub(super) struct Lane {
    notices: Producer<Notice>,
    open: Arc<OpenCalls>,
    to_worker: Sender<LaneEnd>,
    pub(super) names_sent: foldhash::HashSet<u64>,
}

/// The worker's end.
pub(super) struct LaneEnd {
    notices: Consumer<Notice>,
    open: Arc<OpenCalls>,
}

impl Lane {
    pub(super) fn new(to_worker: Sender<LaneEnd>) -> Self {
        Self::with_room(SMALLEST, Arc::default(), to_worker)
    }

    fn with_room(room: usize, open: Arc<OpenCalls>, to_worker: Sender<LaneEnd>) -> Self {
        let (producer, consumer) = RingBuffer::new(room);
        let _ = to_worker.send(LaneEnd { notices: consumer, open: open.clone() });
        Self { notices: producer, open, to_worker, names_sent: Default::default() }
    }

    #[inline(always)]
    pub(super) fn send(&mut self, notice: Notice) {
        if let Err(PushError::Full(notice)) = self.notices.push(notice) {
            self.widen(notice);
        } else if let Ok(mut next) = self.notices.write_chunk_uninit(1) {
            let next = next.as_mut_slices().0.as_ptr().cast::<u8>();
            (1..=2).for_each(|line| prefetch_for_write(next.wrapping_add(64 * line)));
        }
    }

    #[cold]
    fn widen(&mut self, notice: Notice) {
        let room = LARGEST.min(2 * self.notices.buffer().capacity());
        *self = Self::with_room(room, self.open.clone(), self.to_worker.clone());
        self.send(notice);
    }

    /// Set before the call's first notice, and cleared after its last.
    #[inline]
    pub(super) fn set_open(&self, depth: usize, call: Option<OpenCall>) {
        let word = call.map_or(0, |call| u64::from(call.hook) << 32 | u64::from(call.id));
        self.open.0[depth].store(word, Release);
    }
}

impl LaneEnd {
    /// Gives `take` the notices sent so far. False if there will be no more.
    pub(super) fn drain(&mut self, take: impl FnMut(Notice)) -> bool {
        let is_live = !self.notices.is_abandoned();
        std::sync::atomic::fence(Acquire);
        self.notices.read_chunk(self.notices.slots()).into_iter().flatten().for_each(take);
        is_live
    }

    pub(super) fn open_calls(&self) -> impl Iterator<Item = OpenCall> {
        let words = self.open.0.iter().map(|word| word.load(Acquire)).filter(|&word| word != 0);
        words.map(|word| OpenCall { id: word as u32, hook: (word >> 32) as u32 })
    }
}
