//! Kills the program, the collector or both at random moments, and holds the trace against the
//! counts that the program keeps. `cargo xtask soak` runs it with many more seeds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use wavetap_analysis::Verdict;
use wavetap_testbed::{ChildGuard, needs};
use wavetap_trace::schema::MARKERS;
use wavetap_trace::{Trace, layout};

use crate::profiled::{Run, text, wait_until, wavetap};

/// As `FIRST..END`.
const SEEDS_VARIABLE: &str = "WAVETAP_FAULT_SEEDS";
const WORKERS: usize = 3;
/// With these, a run fills about a dozen chunks.
const RANGES: u64 = 600;
const NAME_BYTES: u64 = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    Nobody,
    Program,
    Collector,
    Both,
}

/// `struct tally` of `testbed/workloads/processes/tally.c`.
struct Tally(File);

impl Tally {
    const PID: u64 = 0;
    const GO: u64 = 1;
    const IS_DONE: u64 = 2;

    fn word(&self, index: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, 8 * index).unwrap();
        u64::from_le_bytes(bytes)
    }

    fn steps(&self) -> [u64; WORKERS] {
        [3, 4, 5].map(|index| self.word(index))
    }

    #[track_caller]
    fn wait_for(&self, has_happened: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !has_happened(self) {
            assert!(began.elapsed() < Duration::from_secs(60), "the program is stuck");
            sleep(Duration::from_micros(200));
        }
    }
}

/// What a trace says.
#[derive(Debug, PartialEq)]
struct Found {
    /// For each worker and range, whether it has an end.
    ranges: [BTreeMap<u64, bool>; WORKERS],
    outer: u64,
    dropped_markers: u64,
    has_drops: bool,
}

impl Found {
    /// Also gives whether the trace calls itself complete.
    fn in_trace(path: &Path) -> (Self, bool) {
        let trace = Trace::open(path).unwrap();
        let (mut ranges, mut outer) = (<[BTreeMap<_, _>; WORKERS]>::default(), 0);
        for rows in trace.scan(MARKERS, &["name", "end_ns"]) {
            let rows = rows.unwrap();
            for (row, end_ns) in rows.ints(1).iter().enumerate() {
                let words = rows.texts(0).get(row).unwrap().split(' ');
                let [worker, number] =
                    Vec::from_iter(words.take(2).flat_map(str::parse::<u64>))[..]
                else {
                    outer += 1;
                    continue;
                };
                let earlier = ranges[worker as usize].insert(number, end_ns.is_some());
                assert_eq!(earlier, None, "range {number} of worker {worker} is doubled");
            }
        }
        let verdict = Verdict::of(&trace).unwrap();
        let because = |cause: &str| {
            let losses = verdict.losses.iter();
            Vec::from_iter(losses.filter(|loss| loss.reason.as_deref().unwrap().contains(cause)))
        };
        assert!(because("damaged").is_empty() && because("corrupt").is_empty(), "{verdict:?}");
        let drops = because("was full");
        let markers = drops.iter().filter(|loss| loss.kind.as_deref() == Some("markers"));
        let dropped_markers = markers.map(|loss| loss.count.unwrap()).sum();
        (
            Self { ranges, outer, dropped_markers, has_drops: !drops.is_empty() },
            verdict.is_complete(),
        )
    }

    /// A worker that died in a push or pop may or may not have got that record out.
    fn holds(&self, steps: [u64; WORKERS]) {
        let [pushed, pushing, popped, popping] =
            [2, 3, 0, 1].map(|ahead| steps.map(|steps| (steps + ahead) / 4));
        let rows: u64 = self.ranges.iter().map(|ranges| ranges.len() as u64).sum();
        let at_work = steps.iter().filter(|&&steps| steps > 0).count() as u64;
        let least = pushed.iter().sum::<u64>() + at_work;
        let most = pushing.iter().sum::<u64>() + WORKERS as u64;
        let accounted = rows + self.outer + self.dropped_markers;
        assert!((least..=most).contains(&accounted), "{accounted} for {least} to {most} markers");
        for (worker, ranges) in self.ranges.iter().enumerate() {
            assert!(ranges.keys().all(|&number| number < pushing[worker]), "a range was made up");
            assert!(ranges.iter().all(|(&number, &has_end)| !has_end || number < popping[worker]));
            if !self.has_drops {
                assert!((0..pushed[worker]).all(|it| ranges.contains_key(&it)), "a range is lost");
                assert!((0..popped[worker]).all(|it| ranges[&it]), "an end is lost");
            }
        }
    }
}

/// Gives a word for how it went.
fn run_once(program: &Path, victim: Victim, random: &mut Rng) -> &'static str {
    let run = Run::new();
    let tally = Tally(File::create_new(run.path("tally")).unwrap());
    tally.0.set_len(4096).unwrap();
    let (lossless, local) = (random.bool(), run.path(""));
    let mut options = vec!["--journal-size", ["1", "2", "4", "1024"][random.usize(..4)]];
    options.extend(lossless.then_some("--lossless"));
    options.extend((random.u8(..6) == 0).then(|| ["--journal-dir", text(&local)]).iter().flatten());
    let mut record = run.record(&options, program);
    record.arg(run.path("tally")).args([RANGES, NAME_BYTES].map(|number| number.to_string()));
    let mut recorder =
        ChildGuard::spawn(record.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()));

    // One in ten comes during the start, and about as many during the end.
    let is_early = matches!(victim, Victim::Collector | Victim::Both) && random.u8(..10) == 0;
    let mut handle = None;
    if !is_early {
        tally.wait_for(|tally| tally.word(Tally::PID) != 0);
        // SAFETY: the program waits for its word, so the pid is still its own. The result is ours.
        handle = Some(unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, tally.word(Tally::PID), 0);
            assert!(descriptor >= 0);
            OwnedFd::from_raw_fd(descriptor as i32)
        });
    }
    tally.0.write_all_at(&[1], 8 * Tally::GO).unwrap();
    let all_steps = 4 * RANGES * WORKERS as u64;
    let moment = if is_early { 0 } else { all_steps.min(random.u64(..all_steps * 9 / 8)) };
    tally.wait_for(|tally| tally.steps().iter().sum::<u64>() >= moment);
    sleep(Duration::from_micros(random.u64(..if moment % all_steps == 0 { 30_000 } else { 500 })));

    let signals = [libc::SIGKILL, libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGABRT];
    let signal = if random.u8(..6) == 0 { libc::SIGSEGV } else { signals[random.usize(..5)] };
    let collector = recorder.id() as i32;
    // SAFETY: the collector leads its group and has not been waited for, so both ids are still its.
    unsafe {
        match (victim, handle) {
            (Victim::Program, Some(program)) => {
                let none = std::ptr::null::<libc::siginfo_t>();
                libc::syscall(libc::SYS_pidfd_send_signal, program.as_raw_fd(), signal, none, 0);
            }
            (Victim::Collector, _) => _ = libc::kill(collector, libc::SIGKILL),
            (Victim::Both, _) => _ = libc::kill(-collector, libc::SIGKILL),
            _ => {}
        }
    }
    if !is_early && random.u8(..3) == 0 {
        // Whatever is still going on, a reader must meet nothing twice.
        Found::in_trace(&run.trace());
    }
    // It ends once every process of the job has.
    recorder.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    let status = recorder.wait().unwrap().code();
    let steps = tally.steps();
    if !layout::is_trace(&run.trace()) {
        assert_eq!(steps, [0; WORKERS]);
        return "killed before there was a trace";
    }

    let has_ended = tally.word(Tally::IS_DONE) == 1 || tally.word(Tally::PID) == 0;
    let judge = || {
        let (found, is_complete) = Found::in_trace(&run.trace());
        found.holds(steps);
        assert!(!is_complete || (has_ended && !found.has_drops), "it is falsely complete");
        (found, is_complete)
    };
    let (before, _) = judge();
    if run.trace().join("_journal").exists() {
        let mut finish = wavetap();
        finish.arg("finish").arg(run.trace()).stdout(Stdio::null()).stderr(Stdio::null());
        let doomed = ChildGuard::spawn(&mut finish);
        sleep(Duration::from_micros(random.u64(..30_000)));
        drop(doomed);
        assert_eq!(judge().0, before, "after a `finish` that was killed");
        wait_until("`finish`", || finish.status().unwrap().success());
    }
    let (after, is_complete) = judge();
    assert_eq!(after, before, "after `finish`");
    if matches!(victim, Victim::Nobody | Victim::Program) {
        assert!(!(lossless && after.has_drops), "--lossless dropped records");
    }
    if victim == Victim::Nobody {
        assert_eq!(
            (status, is_complete),
            if after.has_drops { (Some(3), false) } else { (Some(0), true) }
        );
    }
    match (is_complete, after.has_drops) {
        (true, _) => "complete",
        (_, true) => "incomplete, with drops",
        _ => "incomplete",
    }
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var(SEEDS_VARIABLE) else { return 0..20 };
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_death_loses_or_doubles_a_record_or_passes_for_complete() {
    let (Some(cc), build) = (needs::cc(), Run::new()) else { return };
    let program = build.compile(cc, "processes/tally.c", "tally", &[]);
    let mut outcomes = BTreeMap::<_, u64>::new();
    for seed in seeds() {
        let victims = [Victim::Program, Victim::Collector, Victim::Both];
        let victim = if seed % 20 == 19 { Victim::Nobody } else { victims[seed as usize % 3] };
        let outcome =
            std::panic::catch_unwind(|| run_once(&program, victim, &mut Rng::with_seed(seed)));
        let outcome = outcome.unwrap_or_else(|_| panic!("seed {seed}, which kills {victim:?}"));
        *outcomes.entry((victim, outcome)).or_default() += 1;
    }
    for ((victim, outcome), runs) in outcomes {
        println!("{runs:>5} runs killed {victim:?}: {outcome}");
    }
}
