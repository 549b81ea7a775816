//! Work on several threads.

use std::collections::VecDeque;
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

/// Runs as many jobs at once as there are cores, and hands over their results in the jobs' order.
pub(crate) fn for_each<J: Send, T: Send, E: Send>(
    jobs: impl IntoIterator<Item = J>,
    run: impl Fn(J) -> Result<T, E> + Sync,
    mut take: impl FnMut(T),
) -> Result<(), E> {
    let (cores, run) = (thread::available_parallelism().map_or(1, usize::from), &run);
    thread::scope(|scope| {
        let mut threads = jobs.into_iter().map(|job| scope.spawn(move || run(job)));
        let mut running = VecDeque::from_iter(threads.by_ref().take(cores));
        while let Some(oldest) = running.pop_front() {
            let result = joined(oldest)?;
            running.extend(threads.next());
            take(result);
        }
        Ok(())
    })
}
