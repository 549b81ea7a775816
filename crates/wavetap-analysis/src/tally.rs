//! One pass over rows with times. Tallies of different tables, parts or ranks merge into one.

use std::io;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::{API_CALLS, COPIES, KERNELS, MARKERS};
use wavetap_trace::{Rows, Texts, Trace};

use crate::activity::Activity;
use crate::{Clocks, Error, Statistics, Text};

/// For the intervals of one tally. It holds about 700,000 before it needs a temporary file.
const SORT_BUDGET_BYTES: usize = 16 << 20;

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

/// A host and a device on it.
pub(crate) type DeviceId = (Text, i64);

pub(crate) struct Tally {
    /// In order of first use, by kind. `positions` finds them.
    pub(crate) groups: [Vec<Group>; Kind::ALL.len()],
    positions: HashMap<(Kind, Text), usize>,
    /// The number of each device in `activity`.
    pub(crate) devices: HashMap<DeviceId, u32>,
    pub(crate) activity: Activity,
    /// The first and last time seen, on the common clock.
    pub(crate) extent: Option<(i64, i64)>,
}

/// Positions in a scan. The last two depend on the table.
const HOST: usize = 0;
const NAME: usize = 1;
const START: usize = 2;
const END: usize = 3;
const DEVICE: usize = 4;
const MARKER_KIND: usize = 4;
const BYTES: usize = 5;
const SERIALISED: usize = 5;

impl Tally {
    pub(crate) fn new() -> Self {
        Self {
            groups: Default::default(),
            positions: HashMap::default(),
            devices: HashMap::default(),
            activity: Activity::new(SORT_BUDGET_BYTES),
            extent: None,
        }
    }

    /// Of the table that holds `kind`. Ranges and marks share one.
    pub(crate) fn of(trace: &Trace, kind: Kind, clocks: &Clocks) -> Result<Self, Error> {
        let (table, name, more): (_, _, &[_]) = match kind {
            Kind::Kernel => (KERNELS, "name", &["device", "serialised"]),
            Kind::Copy => (COPIES, "direction", &["device", "bytes"]),
            Kind::Call => (API_CALLS, "name", &[]),
            Kind::Marker | Kind::Mark => (MARKERS, "name", &["kind"]),
        };
        let mut tally = Self::new();
        for rows in trace.scan(table, &[&["host", name, "start_ns", "end_ns"], more].concat()) {
            let rows = rows?;
            tally.add_durations(&rows, kind);
            tally.add_times(&rows, matches!(kind, Kind::Kernel | Kind::Copy), clocks)?;
        }
        Ok(tally)
    }

    pub(crate) fn merge(&mut self, other: Self) -> io::Result<()> {
        for (kind, groups) in Kind::ALL.into_iter().zip(other.groups) {
            for group in groups {
                let position = self.position(kind, group.name.clone());
                self.groups[kind as usize][position].merge(&group);
            }
        }
        other.extent.into_iter().for_each(|(first, last)| self.extend_to([first, last]));
        let mut numbers = vec![0; other.devices.len()];
        for (device, number) in other.devices {
            numbers[number as usize] = self.device_number(device);
        }
        self.activity.merge(other.activity, &numbers)
    }

    fn extend_to(&mut self, times_ns: impl IntoIterator<Item = i64>) {
        self.extent = times_ns.into_iter().fold(self.extent, |extent, time| {
            Some(extent.map_or((time, time), |(first, last)| (first.min(time), last.max(time))))
        });
    }

    fn add_durations(&mut self, rows: &Rows, kind: Kind) {
        let (names, starts, ends) = (rows.texts(NAME), rows.ints(START), rows.ints(END));
        let marks = matches!(kind, Kind::Marker | Kind::Mark).then(|| rows.texts(MARKER_KIND));
        let bytes = (kind == Kind::Copy).then(|| rows.ints(BYTES));
        let serialised = (kind == Kind::Kernel).then(|| rows.ints(SERIALISED));
        // Each name is hashed once per batch: for marks and for the rest. NULL comes first.
        let mut known = vec![[None; 2]; names.distinct().len() + 1];
        for (row, &code) in names.codes().iter().enumerate() {
            let is_mark = marks.is_some_and(|kinds| kinds.get(row) == Some("mark"));
            let kind = if is_mark { Kind::Mark } else { kind };
            let known = &mut known[code.map_or(0, |code| code as usize + 1)][usize::from(is_mark)];
            let position = *known.get_or_insert_with(|| self.position(kind, text(names, code)));
            let group = &mut self.groups[kind as usize][position];
            if is_mark {
                group.instants += 1;
            } else if let Some((start_ns, end_ns)) = interval(starts[row], ends[row]) {
                group.durations.add(end_ns.abs_diff(start_ns));
                group.add_serialised(serialised.and_then(|it| Some((it[row]? != 0).into())));
                group.add_bytes(bytes.and_then(|bytes| bytes[row]).map(i128::from));
            } else {
                group.unfinished += 1;
            }
        }
    }

    fn add_times(&mut self, rows: &Rows, on_device: bool, clocks: &Clocks) -> io::Result<()> {
        let mut first = 0;
        for run in rows.texts(HOST).codes().chunk_by(PartialEq::eq) {
            let (host, range) = (text(rows.texts(HOST), run[0]), first..first + run.len());
            first = range.end;
            let (starts, ends) = (&rows.ints(START)[range.clone()], &rows.ints(END)[range.clone()]);
            let offset_ns = clocks.offset_ns(&host);
            self.extend_to(
                starts.iter().chain(ends).flatten().map(|time| time.saturating_add(offset_ns)),
            );
            if !on_device {
                continue;
            }
            let mut last = None;
            for ((&device, &start), &end) in rows.ints(DEVICE)[range].iter().zip(starts).zip(ends) {
                let (Some(device), Some((start_ns, end_ns))) = (device, interval(start, end))
                else {
                    continue;
                };
                let number = match last {
                    Some((last, number)) if last == device => number,
                    _ => self.device_number((host.clone(), device)),
                };
                last = Some((device, number));
                self.activity.add(number, start_ns, end_ns)?;
            }
        }
        Ok(())
    }

    fn position(&mut self, kind: Kind, name: Text) -> usize {
        let groups = &mut self.groups[kind as usize];
        *self.positions.entry((kind, name)).or_insert_with_key(|(_, name)| {
            groups.push(Group { name: name.clone(), ..Group::default() });
            groups.len() - 1
        })
    }

    pub(crate) fn device_number(&mut self, device: DeviceId) -> u32 {
        let next = self.devices.len() as u32;
        *self.devices.entry(device).or_insert(next)
    }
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
    use crate::spans::Spans;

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
        Tally::of(&trace, Kind::Copy, &Clocks::of(&trace).unwrap()).unwrap()
    }

    #[test]
    fn ranks_that_share_devices_merge() {
        let mut tally = rank(&[(0, 10, Some(20)), (1, 10, Some(11)), (0, 12, None)]);
        tally.merge(rank(&[(1, 5, Some(7)), (0, 15, Some(30)), (1, 8, None)])).unwrap();

        let [group] = &tally.groups[Kind::Copy as usize][..] else { panic!("one name, one group") };
        let figures = (group.count(), group.unfinished, group.durations.total_ns(), group.bytes);
        assert_eq!((figures, tally.extent), ((4, 2, 28, Some(40)), Some((5, 30))));
        let usage = tally.activity.usage(&[&Spans::default(); 2]).unwrap();
        assert_eq!([usage[0].busy_ns, usage[1].busy_ns], [20, 3]);
    }
}
