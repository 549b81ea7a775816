//! What a trace says about its counters.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::COUNTER_INFO;
use wavetap_trace::{Error, Trace};

use crate::row::{Row, Text, collect};

/// A counter of one device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CounterId {
    /// The host of the device.
    pub host: Text,
    /// The device's number on that host.
    pub device: Option<i64>,
    /// The counter's name.
    pub name: Arc<str>,
}

impl CounterId {
    pub(super) fn of(row: Row) -> Self {
        let name = row.text("counter").unwrap_or_default();
        Self { host: row.text("host"), device: row.int("device"), name }
    }

    /// Orders by name, then device, then the index in a name like `TCC_HIT[12]`.
    pub(crate) fn rank(&self) -> impl Ord + '_ {
        let indexed = || {
            let (stem, index) = self.name.strip_suffix(']')?.rsplit_once('[')?;
            Some((stem, Some(index.parse::<u64>().ok()?)))
        };
        let (stem, index) = indexed().unwrap_or((&self.name, None));
        (stem, &self.host, self.device, index, &self.name)
    }
}

/// A row of `counter_info`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CounterInfo {
    /// Whose it is.
    pub id: CounterId,
    /// What it counts.
    pub description: Text,
    /// The unit of its values.
    pub unit: Text,
    /// Its dimensions and their sizes.
    pub shape: Text,
    /// Its formula, or the number of a constant.
    pub expression: Text,
}

impl CounterInfo {
    /// One value for the whole device: the sum over its instances, or the mean of percentages.
    pub(super) fn roll_up(&self, sum: f64, instances: usize) -> Option<f64> {
        Some(if self.is_share() { sum / instances as f64 } else { sum }).filter(|it| it.is_finite())
    }

    pub(crate) fn is_share(&self) -> bool {
        matches!(self.unit.as_deref(), Some("percent" | "%"))
    }
}

/// The table `counter_info`. Each process may repeat a row; the last counts.
#[derive(Debug)]
pub(super) struct Infos(pub(super) HashMap<CounterId, CounterInfo>);

impl Infos {
    pub(super) fn of(trace: &Trace) -> Result<Self, Error> {
        let columns = ["host", "device", "counter", "description", "unit", "shape", "expression"];
        let rows = collect(trace, COUNTER_INFO, &columns, |row| {
            let text = |column| row.text(column).filter(|text| !text.is_empty());
            CounterInfo {
                id: CounterId::of(row),
                description: text("description"),
                unit: text("unit"),
                shape: text("shape"),
                expression: text("expression"),
            }
        })?;
        Ok(Self(rows.into_iter().map(|info| (info.id.clone(), info)).collect()))
    }

    /// Only the id, if the trace says nothing more.
    pub(super) fn get(&self, id: &CounterId) -> CounterInfo {
        let bare = || CounterInfo { id: id.clone(), ..CounterInfo::default() };
        self.0.get(id).cloned().unwrap_or_else(bare)
    }
}
