//! Brings each dispatch together with its counter values, by an external sort.

use std::io::{self, Read, Write};

use foldhash::{HashMap, HashSet};
use wavetap_analysis::sorter::{Sorter, Spill, read_step, write_step};
use wavetap_analysis::{Row, Text, for_each_row};
use wavetap_trace::Trace;
use wavetap_trace::schema::{COUNTER_INFO, COUNTERS};

use super::kernels::Dispatch;
use super::records::{Reading, Stamp};
use crate::Error;
use crate::roster::columns;

const SORT_BUDGET_BYTES: usize = 16 << 20;

pub(super) struct Counter {
    /// Its place among all counters.
    pub(super) id: usize,
    pub(super) name: String,
    pub(super) description: Text,
    pub(super) expression: Text,
    /// The processes that have values of it, each with the device.
    pub(super) users: HashSet<(usize, Option<i64>)>,
}

/// A dispatch before its values, and those by counter, pass and order of arrival.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    process: i64,
    dispatch: i64,
    /// [`KERNEL`] and the numbers of a [`Counted`], or those of a value.
    numbers: Vec<i64>,
}

const KERNEL: i64 = -1;
const NO_DEVICE: i64 = i64::MIN;

/// A dispatch that has values.
#[derive(Default)]
pub(super) struct Counted {
    pub(super) process: usize,
    pub(super) device: Option<i64>,
    pub(super) stamp: Stamp,
    pub(super) dispatch: Dispatch,
}

impl Counted {
    fn numbers(&mut self) -> impl Iterator<Item = &mut i64> {
        let Stamp { tid, correlation, external, start_ns, end_ns } = &mut self.stamp;
        let Dispatch { id, kernel_id, queue, stream, shared_bytes, scratch_bytes, block, grid } =
            &mut self.dispatch;
        let stamp = [tid, correlation, external, start_ns, end_ns].into_iter();
        let dispatch = [id, kernel_id, queue, stream, shared_bytes, scratch_bytes];
        stamp.chain(dispatch).chain(block).chain(grid)
    }
}

pub(super) struct Join {
    items: Sorter<Item>,
    counters: Vec<Counter>,
}

impl Join {
    /// Takes in the values. `process_of` gives the place of a row's process.
    pub(super) fn new(
        trace: &Trace,
        names_instances: bool,
        mut process_of: impl FnMut(Row) -> usize,
    ) -> Result<Self, Error> {
        let mut infos = HashMap::default();
        for_each_row(trace, COUNTER_INFO, &columns(COUNTER_INFO), |row| {
            let info = (row.text("description"), row.text("expression"));
            infos.entry(row.text("counter")).or_insert(info);
            Ok::<_, Error>(())
        })?;

        let mut this = Self { items: Sorter::new(SORT_BUDGET_BYTES), counters: Vec::new() };
        let (mut ids, mut arrived) = (HashMap::default(), 0);
        for_each_row(trace, COUNTERS, &columns(COUNTERS), |row| {
            let Some(dispatch) = row.int("dispatch_id") else { return Ok(()) };
            let instance = row.str("position").and_then(|it| it.strip_prefix("INSTANCE="));
            let instance = instance.and_then(|it| it.parse::<u32>().ok());
            let key = (row.text("counter"), instance.filter(|_| names_instances));
            let id = *ids.entry(key).or_insert_with_key(|(counter, instance)| {
                let (description, expression) = infos.get(counter).cloned().unwrap_or_default();
                let index = instance.map(|index| format!("[{index}]")).unwrap_or_default();
                let name = format!("{}{index}", counter.as_deref().unwrap_or_default());
                let (id, users) = (this.counters.len(), HashSet::default());
                this.counters.push(Counter { id, name, description, expression, users });
                id
            });
            let process = process_of(row);
            this.counters[id].users.insert((process, row.int("device")));
            arrived += 1;
            let value = row.real("value").unwrap_or(f64::NAN).to_bits() as i64;
            let numbers = vec![id as i64, row.int("pass").unwrap_or(0), arrived, value];
            Ok::<_, Error>(this.items.push(Item { process: process as i64, dispatch, numbers })?)
        })?;
        Ok(this)
    }

    pub(super) fn add(&mut self, mut kernel: Counted) -> io::Result<()> {
        let mut numbers = vec![KERNEL, kernel.device.unwrap_or(NO_DEVICE)];
        numbers.extend(kernel.numbers().map(|number| *number));
        let (process, dispatch) = (kernel.process as i64, kernel.dispatch.id);
        self.items.push(Item { process, dispatch, numbers })
    }

    /// Visits the dispatches that have values, and gives the counters. The values of a dispatch
    /// whose kernel is missing come with `None`.
    pub(super) fn drain(
        self,
        mut visit: impl FnMut(Option<&Counted>, &[Reading]) -> io::Result<()>,
    ) -> io::Result<Vec<Counter>> {
        let (mut open, mut kernel, mut pass) = ((0, 0), None, 0);
        let mut readings: Vec<Reading> = Vec::new();
        let mut close = |kernel: Option<Counted>, readings: Vec<Reading>| match readings[..] {
            [] => Ok(()),
            _ => visit(kernel.as_ref(), &readings),
        };
        self.items.drain(|&Item { process, dispatch, ref numbers }| {
            if std::mem::replace(&mut open, (process, dispatch)) != (process, dispatch) {
                close(kernel.take(), std::mem::take(&mut readings))?;
            }
            match numbers[..] {
                [KERNEL, device, ref rest @ ..] => {
                    let device = Some(device).filter(|&device| device != NO_DEVICE);
                    let it = Counted { process: process as usize, device, ..Counted::default() };
                    kernel.insert(it).numbers().zip(rest).for_each(|(to, from)| *to = *from);
                }
                [counter, of_pass, _, value] => {
                    let counter = &self.counters[counter as usize];
                    let value = f64::from_bits(value as u64);
                    match readings.last_mut().filter(|last| last.counter.id == counter.id) {
                        // A counter that several passes collected must not count twice.
                        Some(last) => last.values.extend((of_pass == pass).then_some(value)),
                        None => {
                            pass = of_pass;
                            readings.push(Reading { counter, values: vec![value] });
                        }
                    }
                }
                _ => unreachable!("an item is a kernel or a value"),
            }
            io::Result::Ok(())
        })?;
        close(kernel, readings)?;
        Ok(self.counters)
    }
}

impl Spill for Item {
    fn size(&self) -> usize {
        size_of::<Self>() + 8 * self.numbers.capacity() + 16
    }

    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_step(out, previous.process, self.process)?;
        write_step(out, previous.dispatch, self.dispatch)?;
        write_step(out, 0, self.numbers.len() as i64)?;
        self.numbers.iter().try_for_each(|&number| write_step(out, 0, number))
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let process = read_step(input, previous.process)?;
        let dispatch = read_step(input, previous.dispatch)?;
        let numbers = (0..read_step(input, 0)?).map(|_| read_step(input, 0));
        Ok(Self { process, dispatch, numbers: numbers.collect::<Result<_, _>>()? })
    }
}
