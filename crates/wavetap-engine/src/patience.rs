//! Waits with a bound, for back ends that must not hold the program up for ever.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

/// How much longer a back end may hold up the exit, waiting for its devices. All of its waits draw
/// on the same time, however often its exit handler runs.
pub struct ExitPatience {
    left_us: AtomicU64,
}

impl ExitPatience {
    const ALL_US: u64 = 5_000_000;

    /// None of it is spent.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self { left_us: AtomicU64::new(Self::ALL_US) }
    }

    /// Sleeps a moment, and gives whether there was patience left to pay for it.
    pub fn nap(&self) -> bool {
        let began = Instant::now();
        std::thread::sleep(Duration::from_micros(200));
        let spend = |left: u64| left.checked_sub(began.elapsed().as_micros() as u64);
        self.left_us.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    /// Gives back what was spent, for a process that [goes on](crate::Backend::go_on).
    pub fn renew(&self) {
        self.left_us.store(Self::ALL_US, Relaxed);
    }
}

/// As [`lock`](crate::lock), but gives up after `patience`.
pub fn lock_within<T>(mutex: &Mutex<T>, patience: Duration) -> Option<MutexGuard<'_, T>> {
    let began = Instant::now();
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if began.elapsed() >= patience => return None,
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(100)),
        }
    }
}
