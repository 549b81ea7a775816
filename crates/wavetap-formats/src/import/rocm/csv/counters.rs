//! Files of counter values, whose rows describe their kernels too.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use wavetap_trace::schema::{CounterRow, KernelRow};

use super::header::{Column, same_name};
use super::table::{Doubts, Row, for_each_row};
use super::{Header, Identity, Layout, Reader};
use crate::import::{Result, Text};

/// Besides those that are read, the columns that rocprof-compute has among its counters.
const NOT_COUNTERS: [&str; 9] =
    ["", "Index", "Node", "Queue_Index", "Wave_Size", "obj", "sig", "DispatchNs", "CompleteNs"];

/// Whose dispatch it is, and its id.
type Dispatch = (Identity, Option<i64>);

impl Reader<'_> {
    pub(super) fn counters(&mut self, path: &Path, header: &Header) -> Result<Doubts> {
        let reruns = self.reruns(path, header)?;
        // The place of each column of values, with its counter and position if the header has them.
        let mut columns: Vec<(usize, Option<(Text, Text)>)> = Vec::new();
        columns.extend(header.place(Column::CounterValue).map(|place| (place, None)));
        for (place, name) in header.names.iter().enumerate() {
            let is_other =
                header.is_known(place) || NOT_COUNTERS.iter().any(|it| same_name(it, name));
            if header.layout == Layout::CounterColumns && !is_other {
                columns.push((place, Some(self.run.counter_name(name)?)));
            }
        }

        let mut latest = KernelRow::default();
        for_each_row(path, header, |row| {
            let (dispatch, start_ns) = self.dispatch(row)?;
            let earlier = reruns.get(&dispatch).map(|it| it.partition_point(|&it| it < start_ns));
            let process = self.process(row, earlier.unwrap_or(0))?;
            let kernel = self.kernel(row, process)?;
            if kernel != latest {
                self.run.counted_kernel(&kernel)?;
                latest = kernel;
            }
            let KernelRow { device, dispatch_id, .. } = latest;
            for &(place, name) in &columns {
                let (counter, position) = match name {
                    Some(name) => name,
                    None => self.run.counter_name(row.text(Column::CounterName))?,
                };
                let value = row.real(place)?;
                let row = CounterRow { counter, position, value, ..Default::default() };
                self.run.counter(&CounterRow { process, device, dispatch_id, ..row })?;
            }
            Ok(())
        })
    }

    fn dispatch(&mut self, row: &Row) -> Result<(Dispatch, Option<i64>)> {
        Ok(((self.identity(row)?, row.int(Column::Dispatch)?), row.time(Column::Start)?))
    }

    /// A file may hold all passes, each a run of the program that numbers its dispatches anew.
    /// Gives the starts, in order, of each dispatch that has several.
    fn reruns(
        &mut self,
        path: &Path,
        header: &Header,
    ) -> Result<HashMap<Dispatch, Vec<Option<i64>>>> {
        let (mut first, mut later) = (HashMap::default(), HashSet::default());
        for_each_row(path, header, |row| {
            let (dispatch, start_ns) = self.dispatch(row)?;
            if *first.entry(dispatch).or_insert(start_ns) != start_ns {
                later.insert((dispatch, start_ns));
            }
            Ok(())
        })?;
        let mut reruns = HashMap::default();
        for (dispatch, start_ns) in later {
            reruns.entry(dispatch).or_insert_with(|| vec![first[&dispatch]]).push(start_ns);
        }
        reruns.values_mut().for_each(|starts| starts.sort_unstable());
        Ok(reruns)
    }
}
