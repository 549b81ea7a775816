//! The buffer service: events are copied, and delivered in batches on another thread.

mod courier;
mod half;

use std::mem::{replace, take};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wavetap_model::Event;

pub use self::courier::Courier;
pub(crate) use self::courier::on_courier;
use self::half::Half;
use crate::context::Context;
use crate::registry::registry;
use crate::tool::Tool;
use crate::{Error, Hook, backend, lock};

const PAGE_BYTES: usize = 4096;

/// How a buffer behaves.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BufferOptions {
    /// Bytes that it holds before it is full; rounded up to a page.
    pub size: usize,
    /// Holding this many bytes after an event starts a delivery. Above `size`, nothing does.
    pub watermark: usize,
    /// Whether a producer that finds it full waits, or drops the event.
    pub lossless: bool,
}

impl BufferOptions {
    /// The largest `size`.
    pub const MAX_BYTES: usize = 1 << 30;
}

/// The events of one delivery.
#[repr(C)]
#[derive(Debug)]
pub struct Batch {
    events: *const *const Event,
    len: usize,
    /// How many events the buffer has dropped since it was made.
    pub dropped: u64,
    words: *mut u64,
    word_count: usize,
}

impl Batch {
    /// The events, in the order in which they were added. A batch of plain records has none.
    pub fn events(&self) -> &[&Event] {
        // SAFETY: the batch is made from such a slice, and only lent out while that lives.
        unsafe { std::slice::from_raw_parts(self.events.cast(), self.len) }
    }

    /// What [`Buffer::append_plain`] added: each tag, and its record, which the reader may change.
    pub fn plain(&self) -> impl Iterator<Item = (u64, *mut u64)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            // SAFETY: the words are whole records behind their tags and lengths, lent as above.
            (at < self.word_count).then(|| unsafe {
                let head = self.words.add(at);
                at += 2 + *head.add(1) as usize;
                (*head, head.add(2))
            })
        })
    }
}

#[derive(Default)]
struct State {
    filling: Half,
    spare: Half,
    dropped: u64,
    /// The courier has been called and has not yet taken `filling`.
    called: bool,
    /// How many halves the courier has taken, and how many it has finished with.
    taken: u64,
    delivered: u64,
    closed: bool,
    /// Takes the place of the courier that the buffer was made with.
    assigned: Option<&'static Courier>,
}

/// Collects the events of one context.
pub struct Buffer {
    context: &'static Context,
    options: BufferOptions,
    courier: &'static Courier,
    hook: Hook<Batch, ()>,
    state: Mutex<State>,
    changed: Condvar,
}

impl Buffer {
    /// An empty buffer, which delivers to `hook` on `courier`, or else on the shared thread.
    pub fn new(
        context: &'static Context,
        mut options: BufferOptions,
        courier: Option<&'static Courier>,
        hook: Hook<Batch, ()>,
    ) -> Result<&'static Self, Error> {
        context.tool.check_active()?;
        if !(1..=BufferOptions::MAX_BYTES).contains(&options.size) {
            return Err(Error::InvalidArgument);
        }
        options.size = options.size.next_multiple_of(PAGE_BYTES);
        let courier = match courier {
            Some(courier) if courier.belongs_to(context.tool) => courier,
            Some(_) => return Err(Error::WrongOwner),
            None => Courier::shared()?,
        };
        let (state, changed) = Default::default();
        let buffer = Box::leak(Box::new(Self { context, options, courier, hook, state, changed }));
        registry().buffers.push(buffer);
        Ok(buffer)
    }

    /// Collects the work that has finished, and returns once all that the buffer holds has been
    /// delivered.
    pub fn flush(&'static self) -> Result<(), Error> {
        self.tool().check_present()?;
        backend::drain();
        self.deliver_all(None)
    }

    /// Frees the buffer with whatever it holds. Its services deliver nothing more.
    pub fn destroy(&self) -> Result<(), Error> {
        self.close_locked(self.idle_state()?);
        Ok(())
    }

    /// Has `courier` deliver from now on, or else the thread that the buffer was made with.
    pub fn assign(&self, courier: Option<&'static Courier>) -> Result<(), Error> {
        let mut state = self.idle_state()?;
        courier
            .is_none_or(|it| it.belongs_to(self.tool()))
            .then_some(())
            .ok_or(Error::WrongOwner)?;
        state.assigned = courier;
        Ok(())
    }

    /// Adds a record of the tool's own making, which comes back from [`Batch::plain`].
    pub fn append_plain(&'static self, tag: u64, record: &[u64]) {
        self.add(size_of_val(record), |half| half.push_plain(tag, record));
    }

    pub(crate) fn append(&'static self, event: &Event) {
        self.add(Half::cost(event), |half| half.push(event));
    }

    #[inline]
    fn add(&'static self, bytes: usize, push: impl FnOnce(&mut Half)) {
        let Ok(mut state) = self.open_state() else { return };
        let BufferOptions { size, watermark, lossless, .. } = self.options;
        // An event larger than the whole buffer travels alone.
        while !state.filling.is_empty() && state.filling.bytes() + bytes > size {
            if lossless || watermark <= size {
                self.call_courier(&mut state);
            }
            if !lossless {
                state.dropped += 1;
                return;
            }
            if on_courier() {
                break;
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        if !state.closed {
            push(&mut state.filling);
            if state.filling.bytes().min(size) >= watermark {
                self.call_courier(&mut state);
            }
        }
    }

    /// Waits until the present contents are delivered; `Busy` if that outlasts `patience`.
    pub(crate) fn deliver_all(&'static self, patience: Option<Duration>) -> Result<(), Error> {
        if on_courier() {
            return Err(Error::InCallback);
        }
        let mut state = self.open_state()?;
        let target = state.taken + 1;
        self.call_courier(&mut state);
        let pending = |state: &mut State| state.delivered < target && !state.closed;
        let (state, _) = (self.changed)
            .wait_timeout_while(state, patience.unwrap_or(Duration::MAX), pending)
            .unwrap_or_else(PoisonError::into_inner);
        match (state.delivered >= target, state.closed) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::Stale),
            (false, false) => Err(Error::Busy),
        }
    }

    fn call_courier(&'static self, state: &mut State) {
        if !replace(&mut state.called, true) {
            state.assigned.unwrap_or(self.courier).call(self);
        }
    }

    /// On the courier. Producers go on filling the other half meanwhile.
    fn deliver(&self) {
        let Ok(mut state) = self.open_state() else { return };
        let spare = take(&mut state.spare);
        let (mut half, dropped) = (replace(&mut state.filling, spare), state.dropped);
        state.called = false;
        state.taken += 1;
        drop(state);
        self.changed.notify_all();

        if !half.is_empty() {
            half.drain(|events, words| {
                let (len, word_count, words) = (events.len(), words.len(), words.as_mut_ptr());
                let batch =
                    Batch { events: events.as_ptr().cast(), len, dropped, words, word_count };
                self.tool().run(&self.hook, &batch, &mut ());
            });
        }
        if let Ok(mut state) = self.open_state() {
            state.spare = half;
            state.delivered += 1;
        }
        self.changed.notify_all();
    }

    fn open_state(&self) -> Result<MutexGuard<'_, State>, Error> {
        // First, because in a forked child the lock may be held for ever.
        self.tool().check_present()?;
        Some(lock(&self.state)).filter(|state| !state.closed).ok_or(Error::Stale)
    }

    /// `Busy` while a delivery is due or under way.
    fn idle_state(&self) -> Result<MutexGuard<'_, State>, Error> {
        let state = self.open_state()?;
        (!state.called && state.taken == state.delivered).then_some(state).ok_or(Error::Busy)
    }

    pub(crate) fn close(&self) {
        self.close_locked(lock(&self.state));
    }

    fn close_locked(&self, mut state: MutexGuard<'_, State>) {
        (state.filling, state.spare, state.closed) = (Half::default(), Half::default(), true);
        self.changed.notify_all();
    }

    pub(crate) fn check_owner(&self, context: &Context) -> Result<(), Error> {
        drop(self.open_state()?);
        (self.context.index == context.index).then_some(()).ok_or(Error::WrongOwner)
    }

    pub(crate) fn tool(&self) -> &'static Tool {
        self.context.tool
    }
}
