//! The loop that every contender runs.

use std::time::{Duration, Instant};

const BATCH: u32 = 10_000;

/// Makes as many ranges as the program's last argument says, at the rate a second in the one
/// before. Prints the mean nanoseconds of one, and the seconds that all took.
///
/// They come in batches, between which the thread spins, as a program is busy with its own work.
pub fn run(mut range: impl FnMut()) {
    let mut numbers = std::env::args().rev().map(|it| it.parse::<u32>().expect("a number"));
    let (count, rate) = (numbers.next().unwrap(), numbers.next().unwrap());
    // This brings the runtime up.
    range();
    let (start, mut spent) = (Instant::now(), Duration::ZERO);
    for batch in 0..count / BATCH {
        while start.elapsed() < Duration::from_secs((batch * BATCH).into()) / rate {}
        let began = Instant::now();
        (0..BATCH).for_each(|_| range());
        spent += began.elapsed();
    }
    println!("{} {}", spent.as_nanos() as f64 / f64::from(count), start.elapsed().as_secs_f64());
}
