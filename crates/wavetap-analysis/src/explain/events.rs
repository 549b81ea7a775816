//! The rows that the sweep needs, as small records.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use wavetap_trace::Texts;

use super::timely::Time;
use crate::Text;
use crate::numbering::Numbering;
use crate::sorter::{Spill, read_step, write_step};

/// A copy between host and device of fewer bytes costs more to start than to do.
pub(super) const TINY_COPY_BYTES: i64 = 64 << 10;

/// Stands for an unknown id.
pub(super) const NO_ID: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Compute,
    Communication,
    Copy,
    TinyCopy,
    PageableCopy,
    /// Any call but a wait, since any may be the launch of some work.
    Call,
    Wait,
    Step,
    Sample,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Compute,
        Self::Communication,
        Self::Copy,
        Self::TinyCopy,
        Self::PageableCopy,
        Self::Call,
        Self::Wait,
        Self::Step,
        Self::Sample,
    ];

    pub(super) fn is_kernel(self) -> bool {
        matches!(self, Self::Compute | Self::Communication)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event {
    pub(super) host: u32,
    pub(super) start_ns: i64,
    /// For a sample, the start plus its period.
    pub(super) end_ns: i64,
    pub(super) kind: Kind,
    /// The lane of work, and the thread of anything else.
    pub(super) owner: u32,
    pub(super) correlation: i64,
    /// For work a hash of its name, else a number in [`OnHost::texts`](super::on_host::OnHost::texts).
    pub(super) name: u32,
}

impl Event {
    #[inline]
    pub(super) fn time(&self) -> Time {
        (self.host, self.start_ns)
    }

    pub(super) fn duration_ns(&self) -> u64 {
        self.end_ns.abs_diff(self.start_ns)
    }
}

impl Spill for Event {
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_step(out, previous.host.into(), self.host.into())?;
        write_step(out, previous.start_ns, self.start_ns)?;
        write_step(out, self.start_ns, self.end_ns)?;
        write_step(out, previous.owner.into(), self.owner.into())?;
        write_step(out, previous.correlation, self.correlation)?;
        let [a, b, c, d] = self.name.to_le_bytes();
        out.write_all(&[self.kind as u8, a, b, c, d])
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let host = read_step(input, previous.host.into())? as u32;
        let start_ns = read_step(input, previous.start_ns)?;
        let end_ns = read_step(input, start_ns)?;
        let owner = read_step(input, previous.owner.into())? as u32;
        let correlation = read_step(input, previous.correlation)?;
        let mut bytes = [0; 5];
        input.read_exact(&mut bytes)?;
        let [kind, name @ ..] = bytes;
        let (kind, name) = (Kind::ALL[usize::from(kind)], u32::from_le_bytes(name));
        Ok(Self { host, start_ns, end_ns, kind, owner, correlation, name })
    }
}

/// Numbers the hosts, for readers on several threads.
#[derive(Default)]
pub(super) struct Hosts(Mutex<Numbering<Text>>);

impl Hosts {
    /// The number for each row of a column of hosts.
    pub(super) fn numbers<'a>(&self, hosts: &'a Texts) -> ByText<'a, u32> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        by_text(hosts, |host| known.number(host.cloned()) as u32)
    }

    pub(super) fn name(&self, number: u32) -> Text {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values[number as usize].clone()
    }
}

/// How the names of NCCL's and RCCL's kernels begin.
pub(super) const COMMUNICATION_PREFIXES: [&str; 3] = ["nccl", "rccl", "msccl"];

/// Whether a kernel of this name is NCCL's or RCCL's.
pub fn is_communication(name: &str) -> bool {
    let name = name.strip_prefix("void ").unwrap_or(name);
    COMMUNICATION_PREFIXES.iter().any(|library| name.starts_with(library))
}

/// A value for each row, computed once for each of the column's texts.
pub(super) fn by_text<'a, T: Copy + 'a>(
    texts: &'a Texts,
    value_of: impl FnMut(Option<&Arc<str>>) -> T,
) -> ByText<'a, T> {
    let null = texts.has_null().then_some(None);
    let values = texts.distinct().iter().map(Some).chain(null).map(value_of).collect();
    ByText { codes: texts.codes(), values }
}

/// See [`by_text`].
pub(super) struct ByText<'a, T> {
    codes: &'a [Option<u32>],
    /// By code, and last for NULL if a row has that.
    values: Vec<T>,
}

impl<T: Copy> ByText<'_, T> {
    #[inline]
    pub(super) fn at(&self, row: usize) -> T {
        self.values[self.codes[row].map_or(self.values.len() - 1, |code| code as usize)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::sorter::Sorter;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn events_come_back_from_disk_in_order_and_more_than_once(
            fields in vec((0..3u32, any::<[i64; 3]>(), any::<[u32; 2]>(), 0..Kind::ALL.len()), 0..50),
        ) {
            let (mut events, mut sorter) = (Vec::new(), Sorter::new(300));
            for (host, [start_ns, end_ns, correlation], [owner, name], kind) in fields {
                let kind = Kind::ALL[kind];
                let event = Event { host, start_ns, end_ns, kind, owner, correlation, name };
                events.push(event);
                sorter.push(event)?;
            }
            events.sort();
            let sorted = sorter.finish()?;
            for _ in 0..2 {
                let mut items = sorted.iter()?;
                let found: Vec<_> = std::iter::from_fn(|| items.next_if(|_| true).unwrap()).collect();
                prop_assert_eq!(&found, &events);
            }
        }
    }
}
