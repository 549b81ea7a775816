//! The journal and the collector against a plain model, with deaths at every sort of moment.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wavetap_journal::record::{End, Push};
use wavetap_journal::{CHUNK_BYTES, Dropped, Journal, Settings, Writer};
use wavetap_model::clock::Anchor;
use wavetap_model::{ThreadId, Ticks};
use wavetap_trace::collect::{Collector, Place};
use wavetap_trace::schema::{LOSSES, MARKERS};
use wavetap_trace::{JournalState, Trace, layout};

/// Small, so that commits and drops come often.
const CHUNKS: u64 = 12;

/// A thread that nests ranges, each with a serial number as its external id.
struct Thread {
    writer: Writer,
    /// The tokens of the open ranges; `None` for one whose beginning was dropped.
    open: Vec<Option<u32>>,
}

struct Run {
    _folder: tempfile::TempDir,
    root: PathBuf,
    threads: Vec<Thread>,
    /// By serial: whether it was written, and whether its end was.
    ranges: Vec<(bool, bool)>,
    dropped: i64,
}

impl Run {
    fn new(local: bool) -> (Self, Collector) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("t.wavetap");
        layout::create(&root).unwrap();
        let (bytes, local) = (CHUNKS * CHUNK_BYTES as u64, local.then(|| folder.path()));
        let collector =
            Collector::create(0, &root, &Settings::default(), bytes, local, Anchor::now());
        let collector = collector.unwrap();
        let process = Journal::attach(&collector.journal_path()).unwrap().join().unwrap();
        let thread = |tid| {
            let mut writer = process.writer();
            writer.serve(ThreadId(tid), b"worker");
            Thread { writer, open: Vec::new() }
        };
        let threads = (1..=3).map(thread).collect();
        (Self { _folder: folder, root, threads, ranges: Vec::new(), dropped: 0 }, collector)
    }

    /// Long and ever new names fill a chunk in a few ranges.
    fn push(&mut self, thread: usize, name_bytes: usize) {
        let (thread, serial) = (&mut self.threads[thread], self.ranges.len());
        let name = format!("{serial:-<name_bytes$}");
        let written = thread.writer.write(Dropped::Marker, |chunk| {
            let (start, name) = (Ticks::now().0, chunk.text(name.as_bytes())?);
            chunk.put(serial as u32, &Push { start, name, ..Push::default() }, Some(serial as u64))
        });
        thread.open.push(written.then_some(serial as u32));
        self.ranges.push((written, false));
        self.dropped += i64::from(!written);
    }

    fn pop(&mut self, thread: usize) {
        let thread = &mut self.threads[thread];
        if let Some(Some(token)) = thread.open.pop() {
            let end = End { end: Ticks::now().0 };
            let written = thread.writer.write(Dropped::End, |chunk| chunk.put(token, &end, None));
            self.ranges[token as usize].1 = written;
            self.dropped += i64::from(!written);
        }
    }

    fn resume(&self) -> Collector {
        Collector::resume(Place::all(&self.root).unwrap().remove(0)).unwrap().unwrap()
    }

    #[track_caller]
    fn check(&self, state: JournalState) {
        let trace = Trace::open(&self.root).unwrap();
        assert_eq!(trace.journal(), state);
        let written = self.ranges.iter().enumerate().filter(|(_, range)| range.0);
        let expected: Vec<_> = written.map(|(serial, range)| (serial as i64, range.1)).collect();
        assert_eq!(markers(&trace), expected);
        assert_eq!(ints(&trace, LOSSES, "count").into_iter().flatten().sum::<i64>(), self.dropped);
    }
}

fn ints(
    trace: &Trace,
    table: &'static wavetap_trace::schema::Table,
    column: &str,
) -> Vec<Option<i64>> {
    trace.scan(table, &[column]).flat_map(|rows| rows.unwrap().ints(0).to_vec()).collect()
}

/// Each range's serial and whether it ended, after checking that it kept its own name.
fn markers(trace: &Trace) -> Vec<(i64, bool)> {
    let mut found = Vec::new();
    for rows in trace.scan(MARKERS, &["external_id", "end_ns", "name"]) {
        let rows = rows.unwrap();
        for (row, (serial, end_ns)) in rows.ints(0).iter().zip(rows.ints(1)).enumerate() {
            let name = rows.texts(2).get(row).unwrap();
            assert_eq!(name.split('-').next().unwrap().parse().ok(), *serial);
            found.push((serial.unwrap(), end_ns.is_some()));
        }
    }
    found.sort_unstable();
    found
}

fn folder_of(root: &Path) -> PathBuf {
    root.join("_journal/0")
}

#[test]
fn every_record_is_there_once_whenever_the_collector_dies() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut run, mut collector) = Run::new(seed % 3 == 2);
        for _ in 0..500 {
            // The threads' speeds differ, so that an old chunk is still open among newer ones.
            let thread = [0, 0, 0, 0, 0, 1, 1, 2][random.usize(..8)];
            match random.u32(..100) {
                0..45 => run.push(thread, random.usize(8..60_000)),
                45..85 => run.pop(thread),
                85..96 => collector.poll().unwrap(),
                96 => run.check(JournalState::Recording),
                97 => {
                    drop(collector);
                    run.check(JournalState::Abandoned);
                    collector = run.resume();
                }
                // It dies after writing its parts, and before the checkpoint.
                _ => {
                    let obstacle = folder_of(&run.root).join("checkpoint.tmp");
                    fs::create_dir(&obstacle).unwrap();
                    assert!(collector.hand_over().is_err());
                    fs::remove_dir(&obstacle).unwrap();
                    run.check(JournalState::Abandoned);
                    collector = run.resume();
                }
            }
        }
        collector.finish().unwrap();
        run.check(JournalState::Folded);
        assert!(!run.root.join("_journal").exists());
    }
}

#[test]
fn a_commit_in_the_middle_of_a_pass_doubles_no_chunk() {
    let (mut run, mut collector) = Run::new(false);
    let fill_chunks =
        |run: &mut Run, thread, chunks| (0..4 * chunks).for_each(|_| run.push(thread, 60_000));
    run.push(0, 8);
    fill_chunks(&mut run, 1, 3);
    collector.poll().unwrap();
    // The oldest chunk is the one that makes the commit due.
    fill_chunks(&mut run, 0, 2);
    collector.poll().unwrap();
    collector.finish().unwrap();
    run.check(JournalState::Folded);
}

#[test]
fn a_full_journal_counts_its_drops_and_recovers() {
    let (mut run, mut collector) = Run::new(false);
    (0..100).for_each(|_| run.push(0, 60_000));
    assert_eq!(run.dropped, 100 - 4 * CHUNKS as i64);
    collector.poll().unwrap();
    (0..10).for_each(|_| run.push(0, 60_000));
    assert_eq!(run.dropped, 100 - 4 * CHUNKS as i64);
    collector.finish().unwrap();
    run.check(JournalState::Folded);
}

#[test]
fn the_copy_of_a_local_journal_reads_when_the_node_is_gone() {
    let (mut run, mut collector) = Run::new(true);
    (0..6).for_each(|_| run.push(0, 60_000));
    run.pop(0);
    wait_for_shipment(&run, &mut collector);
    fs::remove_file(collector.journal_path()).unwrap();
    drop(collector);
    run.check(JournalState::Abandoned);
    run.resume().finish().unwrap();
    run.check(JournalState::Folded);
}

fn wait_for_shipment(run: &Run, collector: &mut Collector) {
    let length = || fs::metadata(folder_of(&run.root).join("journal")).unwrap().len();
    let before = length();
    while length() == before {
        collector.poll().unwrap();
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_copy_that_is_older_than_the_checkpoint_doubles_nothing() {
    let (mut run, mut collector) = Run::new(true);
    (0..6).for_each(|_| run.push(0, 60_000));
    wait_for_shipment(&run, &mut collector);
    // Few bytes to collect, so that both commits come before the next shipment.
    (0..4).for_each(|_| run.push(0, 60_000));
    collector.poll().unwrap();
    collector.program_started(1);
    let local = collector.journal_path();
    collector.hand_over().unwrap();
    fs::remove_file(local).unwrap();
    run.check(JournalState::Abandoned);
}

#[test]
fn the_copy_of_a_local_journal_has_no_switch_but_shows_its_collector() {
    let (run, collector) = Run::new(true);
    let place = || Place::all(&run.root).unwrap().remove(0);
    assert!(place().control().unwrap().is_some());
    // As another host sees the trace.
    fs::remove_file(collector.journal_path()).unwrap();
    assert!(place().control().unwrap().is_none());
    assert!(place().has_collector());
}

#[test]
fn a_journal_without_its_checkpoint_is_neither_passed_over_nor_removed() {
    let (mut run, collector) = Run::new(false);
    run.push(0, 8);
    drop(collector);
    fs::remove_file(folder_of(&run.root).join("checkpoint.json")).unwrap();
    let trace = Trace::open(&run.root).unwrap();
    let losses = trace.scan(LOSSES, &["reason"]).next().unwrap().unwrap();
    assert!(losses.texts(0).get(0).unwrap().contains("no checkpoint"));
    assert!(Collector::resume(Place::all(&run.root).unwrap().remove(0)).is_err());
    assert!(folder_of(&run.root).join("journal").exists());
}

#[test]
fn a_starving_writer_gets_chunks_that_are_too_few_for_a_commit() {
    let (_run, mut collector) = Run::new(false);
    let process = Journal::attach(&collector.journal_path()).unwrap().join().unwrap();
    let write = |writer: &mut Writer, byte| {
        writer.write(Dropped::Other, |chunk| chunk.text(&[byte; 60_000]).map(drop))
    };
    let mut writers = Vec::from_iter((0..CHUNKS).map(|_| process.writer()));
    assert!(writers.iter_mut().all(|writer| write(writer, 0)));
    assert!(!(1..5).all(|byte| write(&mut writers[0], byte)));
    let began = Instant::now();
    while !write(&mut writers[0], 0) {
        assert!(began.elapsed() < Duration::from_secs(30), "its sealed chunk never came back");
        collector.poll().unwrap();
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_damaged_journal_keeps_what_is_sound_and_says_so() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut run, collector) = Run::new(false);
        for _ in 0..200 {
            run.push(0, 8);
            run.pop(0);
        }
        run.push(1, 8);
        drop(collector);

        let path = folder_of(&run.root).join("journal");
        let journal = fs::File::options().write(true).open(path).unwrap();
        let first_chunk = journal.metadata().unwrap().len() - 2 * CHUNK_BYTES as u64;
        let damage = if seed == 0 { vec![0; 64] } else { (0..64).map(|_| random.u8(..)).collect() };
        journal.write_all_at(&damage, first_chunk + random.u64(100..10_000)).unwrap();

        let trace = Trace::open(&run.root).unwrap();
        let serials = ints(&trace, MARKERS, "external_id");
        assert!(serials.contains(&Some(0)) && serials.contains(&Some(200)));
        assert!(trace.rows(LOSSES) > 0, "seed {seed}");
    }
}

#[test]
fn damage_to_a_slot_is_harmless_or_a_loss() {
    const FIRST_SLOT: u64 = 32_896;
    let mut random = fastrand::Rng::with_seed(1);
    for is_known in [false, true] {
        let (mut run, mut collector) = Run::new(false);
        run.push(0, 8);
        if is_known {
            collector.poll().unwrap();
            collector.hand_over().unwrap();
        }
        (0..3).for_each(|_| run.push(0, 8));
        run.push(1, 8);

        let path = folder_of(&run.root).join("journal");
        let journal = fs::File::options().read(true).write(true).open(path).unwrap();
        let mut slot = [0; 64];
        journal.read_exact_at(&mut slot, FIRST_SLOT).unwrap();
        let flipped = (0..slot.len()).map(|position| {
            let mut damaged = slot;
            damaged[position] ^= 1 << random.u8(..8);
            damaged
        });
        for damaged in flipped.chain([[0; 64]]) {
            journal.write_all_at(&damaged, FIRST_SLOT).unwrap();
            let trace = Trace::open(&run.root).unwrap();
            let found = markers(&trace);
            assert!(found.contains(&(4, false)), "the other chunk is sound");
            assert_eq!(found.len() < 5, trace.rows(LOSSES) > 0, "{damaged:?}");
        }
    }
}

#[test]
fn a_journal_that_is_cut_short_keeps_the_records_before_the_cut() {
    let (mut run, collector) = Run::new(false);
    (0..3).for_each(|_| run.push(0, 60_000));
    drop(collector);
    let journal =
        fs::File::options().write(true).open(folder_of(&run.root).join("journal")).unwrap();
    journal.set_len(journal.metadata().unwrap().len() - CHUNK_BYTES as u64 / 2).unwrap();
    let trace = Trace::open(&run.root).unwrap();
    assert_eq!((markers(&trace).len(), trace.rows(LOSSES)), (2, 1));
}
