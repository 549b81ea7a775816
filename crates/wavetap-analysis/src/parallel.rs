//! Work on several threads.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, ScopedJoinHandle};

/// The thread's result. Its panic goes on here.
fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The results of two jobs that run at once.
pub(crate) fn both<A, B: Send>(
    here: impl FnOnce() -> A,
    beside: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let beside = scope.spawn(beside);
        (here(), joined(beside))
    })
}

/// Each core adds jobs to a sum of its own, in no fixed order. Gives the sums, or an error.
pub(crate) fn fold<J: Send, T: Default + Send, E: Send>(
    jobs: Vec<J>,
    add: impl Fn(&mut T, J) -> Result<(), E> + Sync,
) -> Result<Vec<T>, E> {
    let count = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    let jobs = Mutex::new(jobs.into_iter());
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        let mut sum = T::default();
        std::iter::from_fn(next).try_for_each(|job| add(&mut sum, job)).map(|()| sum)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(joined).collect()
    })
}
