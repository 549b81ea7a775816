//! A timeline of bounded size: every row of a small trace, or the buckets of a large one.

use std::collections::HashSet;
use std::ops::Range;

use foldhash::HashMap;
use wavetap_trace::schema::{API_CALLS, COPIES, KERNELS, MARKERS, Table};
use wavetap_trace::{Error, Rows, Trace};

use crate::row::text_at;
use crate::{Clocks, Kind, Text};

/// The most slices in all lanes together.
const MAX_SLICES: usize = 1 << 16;
const BUCKETS: usize = 1 << 14;
/// Ranges that lie deeper have no lane.
const MAX_DEPTH: i64 = 2;

/// The table of each kind of lane, its name column, what tells lanes apart, and the most lanes.
const SOURCES: [(Kind, &Table, [&str; 2], usize); 4] = [
    (Kind::Kernel, KERNELS, ["name", "device"], 8),
    (Kind::Copy, COPIES, ["direction", "device"], 8),
    (Kind::Marker, MARKERS, ["name", "tid"], 10),
    (Kind::Call, API_CALLS, ["name", "tid"], 6),
];

/// What happened when.
#[derive(Debug, Default)]
pub struct Overview {
    /// The time that a slice sums up, unless slices are rows.
    pub bucket_ns: Option<u64>,
    /// Devices' work, then ranges, then calls.
    pub lanes: Vec<Lane>,
    /// How many more there are.
    pub omitted_lanes: usize,
}

/// What a lane is of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    /// Which rows.
    pub kind: Kind,
    /// Where.
    pub host: Text,
    /// The device or thread.
    pub number: Option<i64>,
    /// For ranges that have one, since each domain counts its own depth.
    pub domain: Text,
    /// For pushed ranges.
    pub depth: Option<i64>,
}

/// Slices by rising start.
pub type Lane = (Owner, Vec<Slice>);

/// A row, or a bucket.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// From the trace's first time.
    pub start_ns: u64,
    /// How long it is.
    pub length_ns: u64,
    /// The sum of its rows' times in it.
    pub busy_ns: u64,
    /// Of its longest row.
    pub name: Text,
    longest_ns: u64,
}

struct Builder {
    slices: Vec<Slice>,
    /// Buckets that some row covers whole, which long ranges that overlap need not visit again.
    covered: Range<usize>,
}

impl Overview {
    /// `first_ns` is the trace's first time on the common clock, and `span_ns` how long it lasts.
    pub fn of(trace: &Trace, first_ns: i64, span_ns: u64) -> Result<Self, Error> {
        let clocks = Clocks::of(trace)?;
        let rows: u64 = SOURCES.iter().map(|source| trace.rows(source.1)).sum();
        let bucket_ns = (rows > MAX_SLICES as u64).then_some(span_ns / BUCKETS as u64 + 1);
        let mut overview = Self { bucket_ns, ..Self::default() };
        for (kind, table, columns, most) in SOURCES {
            let (mut lanes, mut omitted) = (HashMap::<Owner, Builder>::default(), HashSet::new());
            let nesting: &[_] = if kind == Kind::Marker { &["depth", "domain"] } else { &[] };
            let columns = [&columns[..], &["host", "start_ns", "end_ns"], nesting].concat();
            for rows in trace.scan(table, &columns) {
                let rows = rows?;
                for (owner, run) in runs(&rows, kind) {
                    if lanes.len() == most && !lanes.contains_key(&owner) {
                        omitted.insert(owner);
                        continue;
                    }
                    let origin_ns = first_ns.saturating_sub(clocks.offset_ns(&owner.host));
                    let lane = lanes.entry(owner).or_insert_with(|| Builder::new(bucket_ns));
                    lane.add_rows(&rows, run, origin_ns, bucket_ns);
                }
            }
            let mut lanes = Vec::from_iter(lanes.into_iter().map(|(it, lane)| (it, lane.slices)));
            lanes.sort_by_key(|(owner, _)| {
                (owner.host.clone(), owner.number, owner.domain.clone(), owner.depth)
            });
            overview.lanes.extend(lanes);
            overview.omitted_lanes += omitted.len();
        }
        overview.fit();
        Ok(overview)
    }

    /// Joins neighbouring buckets until all lanes fit, and drops the empty ones.
    fn fit(&mut self) {
        let joined = (self.lanes.len() * BUCKETS).div_ceil(MAX_SLICES).max(1);
        for (_, slices) in &mut self.lanes {
            if self.bucket_ns.is_some() {
                *slices = slices.chunks(joined).map(join).filter(|it| it.busy_ns > 0).collect();
            }
            slices.sort_by_key(|slice| slice.start_ns);
        }
        self.lanes.retain(|(_, slices)| !slices.is_empty());
        self.bucket_ns = self.bucket_ns.map(|ns| ns.saturating_mul(joined as u64));
    }
}

fn join(buckets: &[Slice]) -> Slice {
    let sum = |part: fn(&Slice) -> u64| buckets.iter().map(part).fold(0, u64::saturating_add);
    let longest = buckets.iter().max_by_key(|it| it.longest_ns).cloned().unwrap_or_default();
    let (length_ns, busy_ns) = (sum(|it| it.length_ns), sum(|it| it.busy_ns.min(it.length_ns)));
    Slice { start_ns: buckets[0].start_ns, length_ns, busy_ns, ..longest }
}

/// Neighbouring rows that share a lane.
fn runs(rows: &Rows, kind: Kind) -> impl Iterator<Item = (Owner, Range<usize>)> {
    let (numbers, hosts) = (rows.ints(1), rows.texts(2));
    let nesting = (kind == Kind::Marker).then(|| (rows.ints(5), rows.texts(6)));
    let key = move |row: usize| {
        (hosts.codes()[row], numbers[row], nesting.map(|it| (it.0[row], it.1.codes()[row])))
    };
    let mut next = 0;
    let all = std::iter::from_fn(move || {
        let first = Some(next).filter(|&first| first < rows.len())?;
        next = (first..rows.len()).find(|&row| key(row) != key(first)).unwrap_or(rows.len());
        let (depth, domain) =
            nesting.map_or((None, None), |it| (it.0[first], text_at(it.1, first)));
        let (host, number) = (text_at(hosts, first), numbers[first]);
        Some((Owner { kind, host, number, domain, depth }, first..next))
    });
    all.filter(|(owner, _)| owner.depth.is_none_or(|depth| depth <= MAX_DEPTH))
}

impl Builder {
    fn new(bucket_ns: Option<u64>) -> Self {
        let buckets = bucket_ns.into_iter().flat_map(|length_ns| {
            let bucket = move |at| Slice {
                start_ns: length_ns.saturating_mul(at),
                length_ns,
                ..Slice::default()
            };
            (0..BUCKETS as u64).map(bucket)
        });
        Self { slices: buckets.collect(), covered: 0..0 }
    }

    fn add_rows(&mut self, rows: &Rows, run: Range<usize>, origin_ns: i64, bucket_ns: Option<u64>) {
        let (names, starts, ends) = (rows.texts(0), rows.ints(3), rows.ints(4));
        for row in run {
            let Some(times) = starts[row].zip(ends[row]).filter(|it| it.0 <= it.1) else {
                continue;
            };
            let [start_ns, end_ns] =
                [times.0, times.1].map(|it| it.max(origin_ns).abs_diff(origin_ns));
            let name = || text_at(names, row);
            let length_ns = end_ns - start_ns;
            let Some(bucket_ns) = bucket_ns else {
                let (busy_ns, longest_ns) = (length_ns, length_ns);
                self.slices.push(Slice { start_ns, length_ns, busy_ns, name: name(), longest_ns });
                continue;
            };
            let [first, last] =
                [start_ns, end_ns].map(|it| ((it / bucket_ns) as usize).min(BUCKETS - 1));
            let mut at = first;
            while at <= last {
                let bucket = &mut self.slices[at];
                let to_ns = end_ns.min(bucket.start_ns.saturating_add(bucket_ns));
                let inside_ns = to_ns.saturating_sub(start_ns.max(bucket.start_ns));
                bucket.busy_ns = bucket.busy_ns.saturating_add(inside_ns);
                if length_ns > bucket.longest_ns && inside_ns > 0 {
                    (bucket.longest_ns, bucket.name) = (length_ns, name());
                }
                at = if self.covered.contains(&(at + 1)) { self.covered.end } else { at + 1 };
            }
            if first + 1 < last {
                self.covered = first + 1..last;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use wavetap_trace::TraceWriter;
    use wavetap_trace::schema::KernelRow;

    use super::*;

    #[test]
    fn rows_and_buckets_hold_all_of_the_time() {
        for count in [100, MAX_SLICES + 1] {
            let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
            let mut writer = TraceWriter::create(folder.path().join("t")).unwrap();
            let (mut now_ns, mut busy_ns) = (7, [0; 6]);
            for _ in 0..count {
                let (device, length_ns) = (random.usize(..6), 1 << random.u32(..20));
                let (start_ns, end_ns) = (Some(now_ns), Some(now_ns + length_ns));
                let row = KernelRow {
                    device: Some(device as i64),
                    start_ns,
                    end_ns,
                    ..Default::default()
                };
                writer.push(&row).unwrap();
                busy_ns[device] += length_ns as u64;
                now_ns += length_ns + random.i64(0..1000);
            }
            writer.finish().unwrap();
            let trace = Trace::open(folder.path().join("t")).unwrap();
            let Overview { lanes, bucket_ns, .. } = Overview::of(&trace, 7, now_ns as u64).unwrap();
            let sums = lanes.iter().map(|lane| lane.1.iter().map(|it| it.busy_ns).sum::<u64>());
            assert_eq!((Vec::from_iter(sums), bucket_ns.is_some()), (busy_ns.into(), count > 100));
            assert!(lanes.iter().map(|lane| lane.1.len()).sum::<usize>() <= MAX_SLICES);
        }
    }
}
