//! Durations by name, in one pass over the rows with times.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::{API_CALLS, COPIES, KERNELS, MARKERS};
use wavetap_trace::{Rows, Scan, Texts, Trace};

use crate::{Clocks, Error, Statistics, Text, parallel};

/// A table is tallied in pieces of about this many rows, on all cores. The pieces do not depend on
/// the machine, and so neither does the rounding of a standard deviation.
const PIECE_ROWS: u64 = 1 << 21;

/// What a group holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Kernels, by name.
    Kernel,
    /// Copies and memsets, by direction.
    Copy,
    /// Calls into a runtime, by name.
    Call,
    /// Marker ranges, by name.
    Marker,
    /// Markers that are instants, by name.
    Mark,
}

impl Kind {
    /// In the order in which reports show them.
    pub const ALL: [Self; 5] = [Self::Kernel, Self::Copy, Self::Call, Self::Marker, Self::Mark];
}

/// The rows of one kind that share a name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Group {
    /// The name, or a copy's direction.
    pub name: Text,
    /// Of the rows that have a duration.
    pub durations: Statistics,
    /// Marks, which have none by nature.
    pub instants: u64,
    /// Rows that lack a start or an end, or that end before they start.
    pub unfinished: u64,
    /// Kernels whose duration was taken under counters, if any of them says.
    pub serialised: Option<u64>,
    /// What the copies with a duration moved, if any of them says.
    pub bytes: Option<i128>,
}

impl Group {
    /// The rows, apart from the unfinished ones.
    pub fn count(&self) -> u64 {
        self.durations.count() + self.instants
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.instants += other.instants;
        self.unfinished += other.unfinished;
        self.add_serialised(other.serialised);
        self.add_bytes(other.bytes);
    }

    fn add_serialised(&mut self, kernels: Option<u64>) {
        if let Some(kernels) = kernels {
            *self.serialised.get_or_insert(0) += kernels;
        }
    }

    fn add_bytes(&mut self, bytes: Option<i128>) {
        if let Some(bytes) = bytes {
            *self.bytes.get_or_insert(0) += bytes;
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    /// In order of first use, by kind. `positions` finds them.
    pub(crate) groups: [Vec<Group>; Kind::ALL.len()],
    positions: HashMap<(Kind, Text), usize>,
    /// The first and last time seen, on the common clock.
    pub(crate) extent: Option<(i64, i64)>,
}

/// Positions in a scan. The last depends on the table.
const HOST: usize = 0;
const NAME: usize = 1;
const START: usize = 2;
const END: usize = 3;
const DETAIL: usize = 4;

const UNKNOWN: usize = usize::MAX;

impl Tally {
    pub(crate) fn of(trace: &Trace, clocks: &Clocks) -> Result<Self, Error> {
        let tables = [
            (Kind::Kernel, KERNELS, "name", Some("serialised")),
            (Kind::Copy, COPIES, "direction", Some("bytes")),
            (Kind::Call, API_CALLS, "name", None),
            (Kind::Marker, MARKERS, "name", Some("kind")),
        ];
        let pieces = tables.into_iter().flat_map(|(kind, table, name, detail)| {
            let columns =
                Vec::from_iter(["host", name, "start_ns", "end_ns"].into_iter().chain(detail));
            trace.scan(table, &columns).split(PIECE_ROWS).into_iter().map(move |scan| (kind, scan))
        });
        let tally = |(kind, scan)| {
            let mut tally = Self::default();
            tally.add(scan, kind, clocks).map(|()| tally)
        };
        let mut all = Self::default();
        parallel::for_each(pieces, tally, |piece| all.merge(piece))?;
        Ok(all)
    }

    fn add(&mut self, scan: Scan, kind: Kind, clocks: &Clocks) -> Result<(), Error> {
        for rows in scan {
            let rows = rows?;
            let (hosts, mut first) = (rows.texts(HOST), 0);
            while first < rows.len() {
                let mut rest = hosts.codes()[first..].iter();
                let host = hosts.codes()[first];
                let run =
                    if rows.is_constant(HOST) { None } else { rest.position(|&it| it != host) };
                let run = first..run.map_or(rows.len(), |length| first + length);
                first = run.end;
                let offset_ns = clocks.offset_ns(&text(hosts, host));
                let shifted = |time_ns: i64| time_ns.saturating_add(offset_ns);
                let extent =
                    extent(&rows, run).map(|(first, last)| (shifted(first), shifted(last)));
                self.extent = hull(self.extent, extent);
            }
            self.add_durations(&rows, kind);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        for (kind, groups) in Kind::ALL.into_iter().zip(other.groups) {
            for group in groups {
                let position = self.position(kind, group.name.clone());
                self.groups[kind as usize][position].merge(&group);
            }
        }
        self.extent = hull(self.extent, other.extent);
    }

    fn add_durations(&mut self, rows: &Rows, kind: Kind) {
        let names = rows.texts(NAME);
        let marks = (kind == Kind::Marker).then(|| rows.texts(DETAIL)).and_then(|kinds| {
            Some((kinds.codes(), kinds.distinct().iter().position(|it| &**it == "mark")? as u32))
        });
        let details =
            if matches!(kind, Kind::Kernel | Kind::Copy) { rows.ints(DETAIL) } else { &[] };
        // Each name is hashed once per batch: for marks and for the rest. NULL comes first.
        let mut known = vec![[UNKNOWN; 2]; names.distinct().len() + 1];
        let times = rows.ints(START).iter().zip(rows.ints(END));
        for (row, (&code, (&start_ns, &end_ns))) in names.codes().iter().zip(times).enumerate() {
            let is_mark = marks.is_some_and(|(kinds, mark)| kinds[row] == Some(mark));
            let kind = if is_mark { Kind::Mark } else { kind };
            let position =
                &mut known[code.map_or(0, |code| code as usize + 1)][usize::from(is_mark)];
            if *position == UNKNOWN {
                *position = self.position(kind, text(names, code));
            }
            let group = &mut self.groups[kind as usize][*position];
            if is_mark {
                group.instants += 1;
            } else if let Some((start_ns, end_ns)) = interval(start_ns, end_ns) {
                group.durations.add(end_ns.abs_diff(start_ns));
                match details.get(row) {
                    Some(&Some(bytes)) if kind == Kind::Copy => group.add_bytes(Some(bytes.into())),
                    Some(&Some(serialised)) => group.add_serialised(Some((serialised != 0).into())),
                    _ => {}
                }
            } else {
                group.unfinished += 1;
            }
        }
    }

    #[cold]
    fn position(&mut self, kind: Kind, name: Text) -> usize {
        let groups = &mut self.groups[kind as usize];
        *self.positions.entry((kind, name)).or_insert_with_key(|(_, name)| {
            groups.push(Group { name: name.clone(), ..Group::default() });
            groups.len() - 1
        })
    }
}

/// The first and the last time in some rows.
fn extent(rows: &Rows, run: Range<usize>) -> Option<(i64, i64)> {
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for (start, end) in rows.ints(START)[run.clone()].iter().zip(&rows.ints(END)[run]) {
        if let Some(start_ns) = start.or(*end) {
            let end_ns = end.unwrap_or(start_ns);
            (least, greatest) =
                (least.min(start_ns.min(end_ns)), greatest.max(start_ns.max(end_ns)));
        }
    }
    (least <= greatest).then_some((least, greatest))
}

/// From the earlier start to the later end.
pub(crate) fn hull(a: Option<(i64, i64)>, b: Option<(i64, i64)>) -> Option<(i64, i64)> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

fn text(texts: &Texts, code: Option<u32>) -> Text {
    code.map(|code| texts.distinct()[code as usize].clone())
}

fn interval(start_ns: Option<i64>, end_ns: Option<i64>) -> Option<(i64, i64)> {
    start_ns.zip(end_ns).filter(|(start, end)| start <= end)
}

#[cfg(test)]
mod tests {
    use wavetap_trace::TraceWriter;
    use wavetap_trace::schema::CopyRow;

    use super::*;

    /// Of a trace of its own, with copies of 10 bytes given as device, start and end.
    fn rank(copies: &[(i64, i64, Option<i64>)]) -> Tally {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rank.wavetap");
        let mut writer = TraceWriter::create(&path).unwrap();
        for &(device, start_ns, end_ns) in copies {
            let (device, start_ns, bytes) = (Some(device), Some(start_ns), Some(10));
            writer
                .push(&CopyRow { device, start_ns, end_ns, bytes, ..Default::default() })
                .unwrap();
        }
        writer.finish().unwrap();
        let trace = Trace::open(path).unwrap();
        Tally::of(&trace, &Clocks::of(&trace).unwrap()).unwrap()
    }

    #[test]
    fn tallies_merge() {
        let mut tally = rank(&[(0, 10, Some(20)), (1, 10, Some(11)), (0, 12, None)]);
        tally.merge(rank(&[(1, 5, Some(7)), (0, 15, Some(30)), (1, 8, None)]));

        let [group] = &tally.groups[Kind::Copy as usize][..] else { panic!("one name, one group") };
        let figures = (group.count(), group.unfinished, group.durations.total_ns(), group.bytes);
        assert_eq!((figures, tally.extent), ((4, 2, 28, Some(40)), Some((5, 30))));
    }
}
