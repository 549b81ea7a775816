use std::collections::BTreeSet;

use proptest::prelude::*;
use tempfile::TempDir;
use wavetap_trace::schema::{CollectiveRow, KernelRow, ProcessRow};
use wavetap_trace::{Selection, Trace, TraceWriter};

use super::{Gathered, Ranks};

/// A job with two ranks to a host, as its libraries would leave it.
struct Job {
    folder: TempDir,
    writer: TraceWriter,
    ranks: i64,
    id: i64,
}

impl Job {
    fn new(ranks: i64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = TraceWriter::create(folder.path().join("job")).unwrap();
        for process in 0..ranks {
            let host = Some(writer.name(&format!("host{}", process / 2)));
            let (rank, world_size) = (Some(process), Some(ranks));
            writer
                .push(&ProcessRow { host, process, rank, world_size, ..Default::default() })
                .unwrap();
        }
        Self { folder, writer, ranks, id: 0 }
    }

    fn ask(
        &mut self,
        process: i64,
        group: (&str, i64),
        sequence: i64,
        operation: &str,
        bytes: i64,
    ) {
        self.id += 1;
        let row = CollectiveRow {
            process,
            tid: Some(1),
            correlation_id: Some(self.id),
            communicator: Some(self.writer.name(group.0)),
            ranks: Some(group.1),
            sequence: Some(sequence),
            operation: Some(self.writer.name(operation)),
            bytes: Some(bytes),
            ..Default::default()
        };
        self.writer.push(&row).unwrap();
    }

    fn kernel(&mut self, process: i64, start_ns: i64, end_ns: i64) {
        self.id += 1;
        let row = KernelRow {
            process,
            tid: Some(1),
            correlation_id: Some(self.id),
            name: Some(self.writer.name("ncclDevKernel_Generic(Args)")),
            start_ns: Some(start_ns),
            end_ns: Some(end_ns),
            ..Default::default()
        };
        self.writer.push(&row).unwrap();
    }

    fn all_reduce(&mut self, process: i64, sequence: i64, stay: Option<(i64, i64)>) {
        self.ask(process, ("world", self.ranks), sequence, "all_reduce", 1000);
        stay.into_iter().for_each(|(start_ns, end_ns)| self.kernel(process, start_ns, end_ns));
    }

    fn trace(self) -> Trace {
        self.writer.finish().unwrap();
        Trace::open(self.folder.path().join("job")).unwrap().owning(self.folder)
    }

    fn conclude(self) -> Ranks {
        Ranks::of(Gathered::of(&self.trace()).unwrap(), true)
    }
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    /// The expected waits come from the times of arrival, which the analysis does not compare.
    #[test]
    fn waits_are_exact_and_clocks_are_within_their_uncertainty(
        arrivals in prop::collection::vec(prop::array::uniform6(0..900_i64), 1..30),
        skews_ns in prop::array::uniform3(-5_000_000..5_000_000_i64),
        drift_ns in 0..40_i64,
    ) {
        let (mut job, mut waited_ns) = (Job::new(6), [0; 6]);
        let skew_ns = |host: usize, round: i64| skews_ns[host] + host as i64 * drift_ns * round;
        for (arrivals, round) in arrivals.iter().zip(1..) {
            let last = *arrivals.iter().max().unwrap();
            for (rank, arrival) in arrivals.iter().enumerate() {
                let base_ns = round * 1000 + skew_ns(rank / 2, round);
                job.all_reduce(rank as i64, round, Some((base_ns + arrival, base_ns + last + 50)));
                waited_ns[rank] += (last - arrival) as u64;
            }
        }
        let mut trace = job.trace();
        let whole = Gathered::of(&trace).unwrap();
        let ranks = Ranks::of(whole.clone(), true);
        prop_assert_eq!(Vec::from_iter(ranks.ranks.iter().map(|it| it.waited_ns)), waited_ns);
        prop_assert_eq!(ranks.collectives[0].total_ns, Some(50 * arrivals.len() as u64));
        prop_assert_eq!(ranks.stalled_collectives, []);
        for (host, clock) in ranks.clocks.iter().enumerate() {
            let errors = (1..=arrivals.len() as i64)
                .map(|round| (skew_ns(host, round) + clock.offset_ns - skew_ns(0, round)).abs());
            let allowed_ns = clock.uncertainty_ns.unwrap();
            // A drift shows only as far as it exceeds the room that collectives leave.
            let hidden_ns = if drift_ns == 0 { 0 } else { 1900 };
            prop_assert!(errors.max().unwrap() <= allowed_ns + hidden_ns && allowed_ns < 2500);
        }

        let mut merged = Gathered::default();
        for processes in [&[5, 2][..], &[0], &[1, 3, 4]] {
            let processes = Some(BTreeSet::from_iter(processes.iter().copied()));
            trace.narrow(&Selection { processes, window: None }).unwrap();
            let sent = serde_json::to_string(&Gathered::of(&trace).unwrap()).unwrap();
            merged.merge(serde_json::from_str(&sent).unwrap());
        }
        prop_assert_eq!(merged, whole);
    }
}

#[test]
fn a_drift_widens_the_uncertainty() {
    let mut job = Job::new(4);
    for (round, rank) in (1..=100).flat_map(|round| (0..4).map(move |rank| (round, rank))) {
        let start_ns = round * 1000 + rank / 2 * round * 10;
        job.all_reduce(rank, round, Some((start_ns, start_ns + 50)));
    }
    let clock = &job.conclude().clocks[1];
    assert_eq!((clock.offset_ns, clock.uncertainty_ns), (-505, Some(496)));
}

#[test]
fn ranks_that_take_turns_at_being_last_are_no_stragglers() {
    let stragglers = |late: fn(i64) -> i64| {
        let mut job = Job::new(2);
        for (round, rank) in (1..=20).flat_map(|round| [(round, 0), (round, 1)]) {
            let delay_ns = if rank == late(round) { 500 } else { 0 };
            job.all_reduce(rank, round, Some((round * 1000 + delay_ns, round * 1000 + 600)));
        }
        Vec::from_iter(job.conclude().stragglers.iter().map(|party| party.rank))
    };
    assert_eq!(stragglers(|round| round % 2), []);
    assert_eq!(stragglers(|_| 1), [Some(1)]);
}

#[test]
fn bus_bandwidth_follows_the_operation_and_leaves_out_fused_kernels() {
    let mut job = Job::new(4);
    let operations = ["all_reduce", "all_gather", "broadcast"];
    for rank in 0..4 {
        for (operation, sequence) in operations.into_iter().zip(1..) {
            job.ask(rank, ("world", 4), sequence, operation, 1000);
            job.kernel(rank, sequence * 1000, sequence * 1000 + 100 - sequence);
        }
        job.all_reduce(rank, 4, None);
        job.all_reduce(rank, 5, Some((5000, 5900)));
    }
    let traffic = job.conclude().collectives;
    let rates = traffic.iter().map(|it| {
        let bytes = it.bus_bytes_per_second.unwrap() * it.total_ns.unwrap() as f64 / 1e9;
        (&*it.operation, it.count, it.timed, bytes.round())
    });
    let expected =
        [("all_reduce", 3, 1, 1500.0), ("all_gather", 1, 1, 3000.0), ("broadcast", 1, 1, 1000.0)];
    assert_eq!(Vec::from_iter(rates), expected);
}

#[test]
fn a_hang_is_at_the_first_collective_that_a_rank_never_asked_for() {
    let stall = |lasts: [i64; 4]| {
        let mut job = Job::new(4);
        for (rank, last) in (0..).zip(lasts) {
            for sequence in 1..=last {
                let has_finished = lasts.iter().all(|&last| sequence < last);
                job.all_reduce(rank, sequence, has_finished.then_some((sequence, sequence + 1)));
            }
        }
        let stall = job.conclude().stalled_collectives.pop()?;
        Some((stall.sequence, Vec::from_iter(stall.absent.iter().flat_map(|party| party.rank))))
    };
    assert_eq!(stall([9, 7, 4, 9]), Some((5, vec![2])));
    assert_eq!(stall([1, 0, 1, 0]), Some((1, vec![1, 3])));
    assert_eq!(stall([6, 6, 6, 6]), None);
}

#[test]
fn ranks_that_ask_for_different_sizes_are_a_stall() {
    let mut job = Job::new(2);
    job.ask(0, ("world", 2), 1, "all_reduce", 8);
    job.ask(1, ("world", 2), 1, "all_reduce", 16);
    let stalls = job.conclude().stalled_collectives;
    assert_eq!((stalls[0].disputed, stalls[0].inside.len(), stalls[0].absent.len()), (true, 2, 0));
}
