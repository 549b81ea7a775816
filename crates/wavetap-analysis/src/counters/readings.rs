//! Joins `counters` with `kernels`, a dispatch at a time.
//!
//! Nothing says that the rows of a dispatch are neighbours, or near its kernel's. So both tables
//! go through one external sort, by process and dispatch.

use std::io::{self, Read, Write};

use foldhash::HashMap;
use wavetap_trace::schema::{COUNTERS, KERNELS};
use wavetap_trace::{Error, Trace};

use super::info::{CounterId, CounterInfo, Infos};
use crate::numbering::Numbering;
use crate::row::{Text, for_each_row};
use crate::sorter::{Sorter, Spill, read_step, write_step};

const SORT_BUDGET_BYTES: usize = 16 << 20;

/// Besides the name, what two dispatches must share to be runs of the same thing.
const IDENTITY: [&str; 8] =
    ["code_id", "grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "shared_bytes"];

/// A kernel's name, code and launch geometry.
type Variant = (Text, [Option<i64>; IDENTITY.len()]);

/// The values of one counter in one pass of one dispatch.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    /// An index into [`Readings::counters`].
    pub counter: usize,
    /// `None` if it is mixed from passes.
    pub(super) pass: Option<i64>,
    /// The index of a position of the counter, and the bits of the value.
    values: Vec<(usize, u64)>,
}

impl Reading {
    /// The index of each position, with its value. NaN is NULL.
    pub(super) fn values(&self) -> impl ExactSizeIterator<Item = (usize, f64)> {
        self.values.iter().map(|&(position, bits)| (position, f64::from_bits(bits)))
    }

    /// One value for the whole device, if every instance has one.
    pub fn total(&self, counter: &CounterInfo) -> Option<f64> {
        counter.roll_up(self.values().map(|(_, value)| value).sum(), self.values.len())
    }
}

/// A dispatch that has counter values.
#[derive(Debug, Default)]
pub struct Dispatch {
    /// As in the tables.
    pub process: i64,
    /// As in the tables.
    pub pid: Option<i64>,
    /// Its `dispatch_id`.
    pub id: i64,
    /// The kernel's times, on its host's clock.
    pub span_ns: Option<(i64, i64)>,
    /// An index into [`Readings::variants`], unless the kernel's row is missing.
    pub(super) variant: Option<usize>,
    /// By counter, then by pass.
    pub readings: Vec<Reading>,
}

/// What the numbers in a trace's dispatches stand for.
#[derive(Debug)]
pub struct Readings {
    /// Those that have rows in `counters`.
    pub counters: Vec<CounterInfo>,
    /// The positions that each of them has values at.
    pub(super) positions: Vec<Numbering<Text>>,
    variants: Vec<Variant>,
    pub(super) infos: Infos,
}

/// The dispatches of a trace, waiting to be visited.
#[derive(Debug)]
pub struct Dispatches {
    items: Sorter<Item>,
    processes: HashMap<i64, Process>,
}

#[derive(Debug)]
struct Process {
    pid: Option<i64>,
    /// Its first and last dispatch with values.
    counted: (i64, i64),
}

impl Readings {
    /// Reads both tables. Rows without a `dispatch_id` belong to no dispatch and are left out.
    pub fn of<E: From<Error> + From<io::Error>>(trace: &Trace) -> Result<(Self, Dispatches), E> {
        let infos = Infos::of(trace)?;
        let mut this =
            Self { counters: Vec::new(), positions: Vec::new(), variants: Vec::new(), infos };
        let mut dispatches =
            Dispatches { items: Sorter::new(SORT_BUDGET_BYTES), processes: HashMap::default() };
        this.read_values::<E>(trace, &mut dispatches)?;
        if !this.counters.is_empty() {
            this.read_kernels::<E>(trace, &mut dispatches)?;
        }
        Ok((this, dispatches))
    }

    /// `None` if the kernel's row is missing.
    pub(super) fn kernel_name(&self, dispatch: &Dispatch) -> Text {
        self.variants[dispatch.variant?].0.clone()
    }

    fn read_values<E>(&mut self, trace: &Trace, into: &mut Dispatches) -> Result<(), E>
    where
        E: From<Error> + From<io::Error>,
    {
        let columns: Vec<_> = COUNTERS.columns.iter().map(|column| column.name).collect();
        let mut ids = Numbering::default();
        // Neighbouring rows of one reading wait here, to be sorted as one item.
        let mut run: Option<((i64, i64), Reading)> = None;
        let mut close = |run: Option<_>| {
            let item = run.map(|(key, reading)| Item { key, part: Part::Reading(reading) });
            item.map_or(Ok(()), |item| into.items.push(item))
        };
        for_each_row(trace, COUNTERS, &columns, |row| {
            let Some(id) = row.int("dispatch_id") else { return Ok(()) };
            let key = (row.int("process").unwrap_or(0), id);
            let (counter, pass) = (ids.number(CounterId::of(row)), row.int("pass"));
            self.positions.resize_with(ids.values.len(), Numbering::default);
            let position = self.positions[counter].number(row.text("position"));
            let value = (position, row.real("value").unwrap_or(f64::NAN).to_bits());
            match &mut run {
                Some((of, it)) if (*of, it.counter, it.pass) == (key, counter, pass) => {
                    it.values.push(value);
                }
                _ => {
                    close(run.replace((key, Reading { counter, pass, values: vec![value] })))?;
                    let first = Process { pid: row.int("pid"), counted: (id, id) };
                    let counted = &mut into.processes.entry(key.0).or_insert(first).counted;
                    *counted = (counted.0.min(id), counted.1.max(id));
                }
            }
            Ok::<_, E>(())
        })?;
        self.counters = ids.values.iter().map(|id| self.infos.get(id)).collect();
        Ok(close(run)?)
    }

    fn read_kernels<E>(&mut self, trace: &Trace, into: &mut Dispatches) -> Result<(), E>
    where
        E: From<Error> + From<io::Error>,
    {
        let columns = [&["process", "dispatch_id", "name", "start_ns", "end_ns"], &IDENTITY[..]];
        let mut variants = Numbering::default();
        for_each_row(trace, KERNELS, &columns.concat(), |row| {
            let process = row.int("process").unwrap_or(0);
            if let (Some(id), Some(known)) = (row.int("dispatch_id"), into.processes.get(&process))
                && (known.counted.0..=known.counted.1).contains(&id)
            {
                let variant = variants.number((row.text("name"), IDENTITY.map(|it| row.int(it))));
                let span_ns = row.int("start_ns").zip(row.int("end_ns"));
                let part = Part::Kernel { variant, span_ns };
                into.items.push(Item { key: (process, id), part })?;
            }
            Ok::<_, E>(())
        })?;
        self.variants = variants.values;
        Ok(())
    }
}

impl Dispatches {
    /// Visits them by process, and within a process in order of launch.
    pub fn for_each<E: From<io::Error>>(
        self,
        mut visit: impl FnMut(&Dispatch) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut close = |it: Dispatch| if it.readings.is_empty() { Ok(()) } else { visit(&it) };
        let mut open = Dispatch::default();
        self.items.drain(|Item { key: (process, id), part }| {
            if (open.process, open.id) != (*process, *id) {
                let next = Dispatch { process: *process, id: *id, ..Dispatch::default() };
                close(std::mem::replace(&mut open, next))?;
            }
            open.pid = self.processes[process].pid;
            open.add(part);
            Ok::<_, E>(())
        })?;
        close(open)
    }
}

impl Dispatch {
    fn add(&mut self, part: &Part) {
        match (part, self.readings.last_mut()) {
            (&Part::Kernel { variant, span_ns }, _) => {
                (self.variant, self.span_ns) = (Some(variant), span_ns);
            }
            (Part::Reading(it), Some(last))
                if (last.counter, last.pass) == (it.counter, it.pass) =>
            {
                last.values.extend(&it.values);
            }
            (Part::Reading(it), _) => self.readings.push(it.clone()),
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    /// The process and the dispatch.
    key: (i64, i64),
    part: Part,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Kernel { variant: usize, span_ns: Option<(i64, i64)> },
    Reading(Reading),
}

impl Default for Part {
    fn default() -> Self {
        Self::Reading(Reading::default())
    }
}

/// On disk, both parts are: which one it is, an index, an optional pair, and a list of pairs.
impl Spill for Item {
    fn size(&self) -> usize {
        let values = if let Part::Reading(it) = &self.part { it.values.capacity() } else { 0 };
        size_of::<Self>() + values * size_of::<(usize, u64)>()
    }

    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_step(out, previous.key.0, self.key.0)?;
        write_step(out, previous.key.1, self.key.1)?;
        let (is_kernel, index, pair, values) = match &self.part {
            Part::Kernel { variant, span_ns } => (1, variant, *span_ns, &[][..]),
            Part::Reading(it) => (0, &it.counter, it.pass.zip(Some(0)), &it.values[..]),
        };
        let (first, second) = pair.unwrap_or_default();
        let head = [is_kernel, *index as i64, pair.is_some().into(), first, second];
        let values = values.iter().map(|&(position, bits)| [position as i64, bits as i64]);
        let words = head.into_iter().chain([values.len() as i64]).chain(values.flatten());
        words.into_iter().try_for_each(|word| write_step(out, 0, word))
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let key = (read_step(input, previous.key.0)?, read_step(input, previous.key.1)?);
        let mut word = || read_step(input, 0);
        let (is_kernel, index, has_pair) = (word()? != 0, word()? as usize, word()? != 0);
        let pair = has_pair.then_some((word()?, word()?));
        let values = (0..word()?).map(|_| Ok((word()? as usize, word()? as u64)));
        let values = values.collect::<io::Result<_>>()?;
        let part = match is_kernel {
            true => Part::Kernel { variant: index, span_ns: pair },
            false => Part::Reading(Reading { counter: index, pass: pair.map(|it| it.0), values }),
        };
        Ok(Self { key, part })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn part() -> impl Strategy<Value = Part> {
        prop_oneof![
            any::<(usize, Option<(i64, i64)>)>()
                .prop_map(|(variant, span_ns)| Part::Kernel { variant, span_ns }),
            (any::<usize>(), any::<Option<i64>>(), vec(any::<(usize, u64)>(), 0..4)).prop_map(
                |(counter, pass, values)| Part::Reading(Reading { counter, pass, values })
            ),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn items_come_back_from_disk(items in vec((any::<(i64, i64)>(), part()), 2)) {
            let items: Vec<_> = items.into_iter().map(|(key, part)| Item { key, part }).collect();
            let mut bytes = Vec::new();
            items[1].write(&items[0], &mut bytes).unwrap();
            let mut rest = &bytes[..];
            prop_assert_eq!(&Item::read(&items[0], &mut rest).unwrap(), &items[1]);
            prop_assert!(rest.is_empty());
        }
    }
}
