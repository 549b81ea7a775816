//! Gives counter values their positions and passes.

use std::mem;

use foldhash::{HashMap, HashSet};
use wavetap_analysis::sorter::Sorter;
use wavetap_trace::Name;
use wavetap_trace::schema::{CounterInfoRow, CounterRow};

use super::item::{Item, Kind};
use super::{Owner, Run, sorter};
use crate::import::error::MEND;
use crate::import::{Error, Result, Text};

/// As for a shape.
const MAX_INSTANCES: usize = 1 << 16;

pub(super) struct Counters {
    /// By process, dispatch, counter and order of arrival.
    values: Sorter<Item>,
    arrived: i64,
    /// The process and the id of each dispatch with values.
    pub(super) dispatches: HashSet<(i64, i64)>,
    /// By process, the counters that it has values of.
    sets: HashMap<i64, HashSet<Name>>,
    /// By device and counter.
    descriptions: HashMap<(Option<i64>, Text), CounterInfoRow>,
}

impl Counters {
    pub(super) fn new() -> Self {
        Self {
            values: sorter(),
            arrived: 0,
            dispatches: HashSet::default(),
            sets: HashMap::default(),
            descriptions: HashMap::default(),
        }
    }
}

impl Run<'_> {
    /// The counter and the position that `name` stands for: `X[3]` is instance 3 of `X`.
    pub(in crate::import) fn counter_name(&mut self, name: &str) -> Result<(Text, Text)> {
        let indexed = name.strip_suffix(']').and_then(|it| it.rsplit_once('['));
        let indexed = indexed.and_then(|(stem, index)| Some((stem, index.parse::<u32>().ok()?)));
        Ok(match indexed.filter(|(stem, _)| !stem.is_empty()) {
            Some((stem, index)) => {
                (self.out.name(stem)?, self.out.name(&format!("INSTANCE={index}"))?)
            }
            None => (self.out.name(name)?, None),
        })
    }

    /// Says what a counter means, in case it turns out to have values.
    pub(in crate::import) fn describe(&mut self, info: CounterInfoRow) {
        self.counters.descriptions.entry((None, info.counter)).or_insert_with(|| info.clone());
        self.counters.descriptions.insert((info.device, info.counter), info);
    }

    /// Several values of one counter and dispatch with no position are its instances, in order.
    pub(in crate::import) fn counter(&mut self, row: &CounterRow) -> Result<()> {
        let (Some(counter), Some(dispatch)) = (row.counter, row.dispatch_id) else {
            return Err(Error::new("a counter's value has no name or no dispatch id", MEND));
        };
        let counters = &mut self.counters;
        counters.sets.entry(row.process).or_default().insert(counter);
        counters.dispatches.insert((row.process, dispatch));
        counters.arrived += 1;
        let key = [row.process, dispatch, counter.index() as i64, counters.arrived];
        Ok(counters.values.push(self.packer.row(key, Kind::Counter, row))?)
    }

    pub(super) fn note_counter(
        &mut self,
        host: Text,
        device: Option<i64>,
        counter: Text,
        at: Text,
    ) {
        let described = |device| self.counters.descriptions.get(&(device, counter));
        let info = described(device).or(described(None)).cloned().unwrap_or_default();
        self.out.counted(&CounterInfoRow { host, device, counter, ..info }, at);
    }

    pub(super) fn write_counters(&mut self) -> Result<()> {
        let passes: Vec<_> = (0..self.processes.len() as i64)
            .map(|process| self.counters.sets.get(&process).map(|set| self.out.pass(set)))
            .collect();
        let (mut of, mut reading) = ([0; 3], Vec::new());
        mem::replace(&mut self.counters.values, sorter()).drain(|item| {
            if of != item.key[..3] {
                of.copy_from_slice(&item.key[..3]);
                self.write_reading(&mut reading)?;
            }
            if reading.len() == MAX_INSTANCES {
                let cause = format!("a counter has more than {MAX_INSTANCES} values in a dispatch");
                return Err(Error::new(cause, MEND));
            }
            reading.push(CounterRow { pass: passes[item.key[0] as usize], ..item.row() });
            Ok(())
        })?;
        self.write_reading(&mut reading)
    }

    /// Writes and removes the values of one counter in one dispatch.
    fn write_reading(&mut self, reading: &mut Vec<CounterRow>) -> Result<()> {
        let are_instances = reading.len() > 1 && reading.iter().all(|row| row.position.is_none());
        for (index, row) in reading.drain(..).enumerate() {
            let position = Some(match row.position {
                Some(position) => position,
                None if are_instances => self.out.intern(&format!("INSTANCE={index}"))?,
                None => self.out.intern("")?,
            });
            let Owner { host, pid, process } = self.owner(row.process);
            self.note_counter(host, row.device, row.counter, position);
            self.out.push(&CounterRow { host, pid, process, position, ..row })?;
        }
        Ok(())
    }
}
