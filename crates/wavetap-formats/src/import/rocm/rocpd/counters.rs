//! Counter values, which share an event with a dispatch or with a sample.

use std::path::Path;

use foldhash::HashMap;
use wavetap_trace::schema::{CounterInfoRow, CounterRow, SampleRow};

use super::Reader;
use super::database::{Row, Set};
use crate::import::{Result, Text};

/// A row of `rocpd_info_pmc`.
struct Counter {
    process: i64,
    device: Option<i64>,
    name: Text,
    position: Text,
}

impl Reader<'_> {
    pub(super) fn read_counters(&mut self, set: Set, path: &Path) -> Result<()> {
        let mut counters = HashMap::default();
        set.each("select * from {info_pmc}", |row| {
            let (name, position) = self.run.counter_name(&row.text("name"))?;
            let (process, device) = (self.process(row)?, self.device(row, "agent_id"));
            let info = CounterInfoRow {
                device,
                counter: name,
                description: self.run.out.name(&row.text("description"))?,
                unit: self.run.out.name(&row.text("units"))?,
                expression: self.run.out.name(&row.text("expression"))?,
                ..Default::default()
            };
            self.run.describe(info);
            counters.insert(row.int("id"), Counter { process, device, name, position });
            Ok(())
        })?;

        // Several samples of one time may share an event, and each value must count once.
        let sql = "select t.*, d.pid, d.agent_id, d.dispatch_id, s.timestamp from {pmc_event} t
            left join (select event_id, pid, agent_id, dispatch_id from {kernel_dispatch}
                       group by event_id) d on d.event_id = t.event_id
            left join (select event_id, min(timestamp) as timestamp from {sample}
                       group by event_id) s on s.event_id = t.event_id
            order by t.id";
        let mut left_out = 0;
        set.each(sql, |row| {
            let known = counters.get(&row.int("pmc_id"));
            let known = known.ok_or_else(|| row.wrong("the counter is not in rocpd_info_pmc"))?;
            let (counter, value) = (known.name, row.real("value"));
            let position = self.position(row)?.or(known.position);
            let is_streamed = row.int("sample_id").is_some();
            if let Some(dispatch_id) = row.int("dispatch_id").filter(|_| !is_streamed) {
                let (process, device) = (self.process(row)?, self.device(row, "agent_id"));
                let row = CounterRow { process, device, counter, position, ..Default::default() };
                self.run.counter(&CounterRow { dispatch_id: Some(dispatch_id), value, ..row })
            } else if row.int("timestamp").is_some() && !is_streamed {
                let (&Counter { process, device, .. }, time_ns) = (known, row.time("timestamp")?);
                let position = Some(position.map_or_else(|| self.run.out.intern(""), Ok)?);
                let row = SampleRow { process, device, counter, position, ..Default::default() };
                self.run.sample(&SampleRow { time_ns, value, ..row })
            } else {
                left_out += 1;
                Ok(())
            }
        })?;
        if left_out > 0 {
            self.run.out.notes.push(format!(
                "{}: counter values left out: {left_out} that are streamed, or of a range",
                path.display()
            ));
        }
        Ok(())
    }

    /// From schema 3.0.3 on, a value may say where it is from. So do those that wavetap wrote.
    fn position(&mut self, row: &Row) -> Result<Text> {
        if let Some(position) = row.json("extdata")["position"].as_str() {
            return self.run.out.name(position);
        }
        let known = ["xcc", "shader_engine", "instance"].into_iter().filter_map(|column| {
            Some(format!("{}={}", column.to_uppercase(), row.int(column).filter(|&it| it >= 0)?))
        });
        self.run.out.name(&known.collect::<Vec<_>>().join(","))
    }
}
