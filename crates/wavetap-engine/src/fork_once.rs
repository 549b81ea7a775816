//! A value that is made once, even if the process forks meanwhile.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

const EMPTY: u32 = 0;
/// No pid is this large.
const MADE: u32 = u32::MAX;

/// A `OnceLock` for statics, whose value is never dropped.
///
/// On a `OnceLock`, a child that was forked while another thread made the value would wait for ever
/// for that thread, which only its parent has. Here it makes the value itself.
pub struct ForkOnce<T> {
    /// [`EMPTY`], [`MADE`], or the process in which a thread is making it.
    state: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one thread of a process writes the value, and others read it only once it is `MADE`.
unsafe impl<T: Send + Sync> Sync for ForkOnce<T> {}

impl<T> ForkOnce<T> {
    /// An empty one.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(EMPTY), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// The value, if it has been made.
    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: it was written before `MADE` was stored, and never changes.
        (self.state.load(Acquire) == MADE).then(|| unsafe { (*self.value.get()).assume_init_ref() })
    }

    /// The value, which one caller makes while the others wait. If `make` panics, the next one tries.
    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.make(make))
    }

    #[cold]
    fn make(&self, make: impl FnOnce() -> T) -> &T {
        let pid = std::process::id();
        let claim = |state| (state != MADE && state != pid).then_some(pid);
        while self.state.fetch_update(Acquire, Acquire, claim).is_err() {
            match self.get() {
                Some(value) => return value,
                None => std::thread::sleep(Duration::from_micros(100)),
            }
        }
        let mut turn = Turn { state: &self.state, leaves: EMPTY };
        let value = make();
        turn.leaves = MADE;
        // SAFETY: the claim makes it this thread's until `turn` is dropped.
        unsafe { (*self.value.get()).write(value) }
    }
}

struct Turn<'a> {
    state: &'a AtomicU32,
    leaves: u32,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.state.store(self.leaves, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thread_makes_it_and_a_panic_leaves_it_to_the_next() {
        static ONCE: ForkOnce<u32> = ForkOnce::new();
        assert!(std::panic::catch_unwind(|| ONCE.get_or_init(|| panic!("planted"))).is_err());
        assert_eq!(ONCE.get(), None);
        let makers = AtomicU32::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(*ONCE.get_or_init(|| makers.fetch_add(1, Release)), 0));
            }
        });
        assert_eq!(makers.into_inner(), 1);
    }
}
