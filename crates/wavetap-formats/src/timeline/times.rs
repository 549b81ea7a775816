//! When the rows of a batch begin and end, on the common clock.

use wavetap_analysis::{Clocks, Text};
use wavetap_trace::{Rows, Texts};

use super::{Role, Source};

pub(super) struct Times<'a> {
    hosts: &'a Texts,
    /// By the host's code, and last for NULL.
    offsets_ns: Vec<i64>,
    starts: &'a [Option<i64>],
    ends: &'a [Option<i64>],
    /// Only markers have them.
    kinds: Option<&'a Texts>,
    are_instants: bool,
}

impl<'a> Times<'a> {
    /// The numbers are those of [`Source::timing`] among the columns of `rows`.
    pub(super) fn new(
        source: &Source,
        rows: &'a Rows,
        [host, start, end, kind]: [usize; 4],
        clocks: &Clocks,
    ) -> Self {
        let hosts = rows.texts(host);
        let names = hosts.distinct().iter().cloned().map(Some).chain([None]);
        Self {
            hosts,
            offsets_ns: names.map(|host| clocks.offset_ns(&host)).collect(),
            starts: rows.ints(start),
            ends: rows.ints(end),
            kinds: (source.role == Role::Marker).then(|| rows.texts(kind)),
            are_instants: source.role == Role::Allocation,
        }
    }

    pub(super) fn host(&self, row: usize) -> Text {
        self.hosts.codes()[row].map(|code| self.hosts.distinct()[code as usize].clone())
    }

    #[inline]
    pub(super) fn kind(&self, row: usize) -> Option<&str> {
        self.kinds?.get(row)
    }

    #[inline]
    pub(super) fn is_instant(&self, row: usize) -> bool {
        self.are_instants || self.kind(row) == Some("mark")
    }

    /// The start and the end.
    #[inline]
    pub(super) fn of(&self, row: usize) -> (Option<i64>, Option<i64>) {
        let host = self.hosts.codes()[row].map_or(self.offsets_ns.len() - 1, |code| code as usize);
        let shifted = |time: Option<i64>| Some(time?.saturating_add(self.offsets_ns[host]));
        let start = shifted(self.starts[row]);
        (start, if self.is_instant(row) { start } else { shifted(self.ends[row]) })
    }
}
