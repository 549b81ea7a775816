//! Counter values, which share an event with their dispatch, or with a sample.

use foldhash::HashMap;
use rusqlite::{OptionalExtension, Result};
use wavetap_analysis::{Row, Text, for_each_row};
use wavetap_trace::Trace;
use wavetap_trace::schema::{COUNTER_INFO, COUNTERS};

use super::database::{Database, insert};
use super::owners::Agent;
use super::{Export, Extra};
use crate::Error;
use crate::roster::{Process, columns};

/// A process and a dispatch id.
type Dispatch = (i64, Option<i64>);

pub(super) struct Counters {
    /// The description, the unit and the expression, by host, device and counter.
    meanings: HashMap<(Text, Option<i64>, Text), [Text; 3]>,
    /// The rows of `rocpd_info_pmc`, by process, device and counter.
    rows: HashMap<(i64, Option<i64>, Text), i64>,
    has_values: bool,
    /// A dispatch and its event. The values of a dispatch come together.
    latest: Option<(Dispatch, Option<i64>)>,
}

impl Counters {
    pub(super) fn new(trace: &Trace, database: &Database) -> Result<Self, Error> {
        let mut meanings = HashMap::default();
        for_each_row(trace, COUNTER_INFO, &columns(COUNTER_INFO), |row| {
            let key = (row.text("host"), row.int("device"), row.text("counter"));
            meanings.insert(key, ["description", "unit", "expression"].map(|it| row.text(it)));
            Ok::<_, Error>(())
        })?;
        // It is on disk, since there is a row for each kernel.
        database.connection.execute_batch(
            "CREATE TEMP TABLE dispatches (process, dispatch, event, PRIMARY KEY (process, dispatch))
             WITHOUT ROWID",
        )?;
        let has_values = trace.rows(COUNTERS) > 0;
        Ok(Self { meanings, rows: HashMap::default(), has_values, latest: None })
    }

    /// Keeps the event of a kernel for its values.
    pub(super) fn remember(
        &self,
        database: &Database,
        process: &Process,
        kernel: Row,
        event: i64,
    ) -> Result<()> {
        if self.has_values {
            let sql = "INSERT OR IGNORE INTO dispatches VALUES (?, ?, ?)";
            let values = (process.id, kernel.int("dispatch_id"), event);
            database.connection.prepare_cached(sql)?.execute(values)?;
        }
        Ok(())
    }

    fn event(&mut self, database: &Database, dispatch: (i64, Option<i64>)) -> Result<Option<i64>> {
        if let Some((_, event)) = self.latest.filter(|&(latest, _)| latest == dispatch) {
            return Ok(event);
        }
        let sql = "SELECT event FROM dispatches WHERE process = ? AND dispatch = ?";
        let mut query = database.connection.prepare_cached(sql)?;
        let event = query.query_row(dispatch, |row| row.get(0)).optional()?;
        self.latest = Some((dispatch, event));
        Ok(event)
    }
}

impl Export<'_> {
    pub(super) fn counter(&mut self, process: &Process, row: Row) -> Result<()> {
        let event = self.counters.event(&self.database, (process.id, row.int("dispatch_id")))?;
        self.value(process, row, event)
    }

    pub(super) fn sample(&mut self, process: &Process, row: Row) -> Result<()> {
        let counter = row.str("counter").unwrap_or_default();
        let category = self.database.string("COUNTER_COLLECTION")?;
        let event = insert!(self.database, "event", category_id = category)?;
        insert!(
            self.database,
            "sample",
            track_id = self.track(process, None, counter)?,
            timestamp = process.time(row, "time_ns").unwrap_or(0),
            event_id = event,
        )?;
        self.value(process, row, Some(event))
    }

    fn value(&mut self, process: &Process, row: Row, event: Option<i64>) -> Result<()> {
        let position = row.str("position").filter(|position| !position.is_empty());
        insert!(
            self.database,
            "pmc_event",
            event_id = event,
            pmc_id = self.pmc(process, row)?,
            value = row.real("value"),
            extdata = Extra { position, ..Extra::default() }.json(),
        )
        .map(drop)
    }

    fn pmc(&mut self, process: &Process, row: Row) -> Result<i64> {
        let (device, counter) = (row.int("device"), row.text("counter"));
        let key = (process.id, device, counter.clone());
        if let Some(&id) = self.counters.rows.get(&key) {
            return Ok(id);
        }
        let owner = self.owner(process)?;
        let meaning = self.counters.meanings.get(&(process.host.clone(), device, counter));
        let [description, unit, expression] = meaning.cloned().unwrap_or_default();
        let is_constant = expression.as_deref().is_some_and(|it| it.parse::<f64>().is_ok());
        let described = device.and_then(|it| self.roster.devices.get(&(process.host.clone(), it)));
        let is_cpu = described.map_or(device.is_none(), |device| device.is_cpu());
        let agent = device.map(|it| self.agent(process, Agent::Device(Some(it))));
        let name = row.str("counter").unwrap_or_default();
        let id = insert!(
            self.database,
            "info_pmc",
            nid = owner.nid,
            pid = owner.pid,
            agent_id = agent.transpose()?,
            target_arch = if is_cpu { "CPU" } else { "GPU" },
            name = name,
            symbol = name,
            description = description.as_deref(),
            component = "rocm",
            units = unit.as_deref(),
            value_type = "ABS",
            expression = expression.as_deref(),
            is_constant = is_constant,
            is_derived = expression.is_some() && !is_constant,
        )?;
        self.counters.rows.insert(key, id);
        Ok(id)
    }
}
