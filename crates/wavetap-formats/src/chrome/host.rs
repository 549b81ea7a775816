//! What happened on threads: markers, calls, allocations, and samples of counters.

use std::io::{self, Write};

use wavetap_analysis::Row;

use super::{Export, Spot};
use crate::roster::Process;
use crate::timeline::known;

impl<W: Write> Export<'_, W> {
    fn on_thread(
        &mut self,
        process: &Process,
        tid: Option<i64>,
        span: (Option<i64>, Option<i64>),
    ) -> io::Result<Spot> {
        let document = self.document(process);
        let place = self.documents[document].thread(self.roster, process, tid)?;
        Ok(self.spot(document, place, span))
    }

    pub(super) fn marker(&mut self, process: &Process, row: Row) -> io::Result<()> {
        const CATEGORY: &str = "user_annotation";
        let (name, kind, domain) = (row.str("name"), row.str("kind"), row.str("domain"));
        let (start, end) = process.span(row);
        let end = if kind == Some("mark") { start } else { end };
        let spot = self.on_thread(process, row.int("tid"), (start, end))?;
        let external_id = row.int("external_id");
        match kind {
            Some("mark") => {
                let event = self.point(spot, "i", CATEGORY, name).set("s", "t").arguments();
                event.known("External id", external_id).known("domain", domain);
            }
            // These may overlap anything, so they stay off the thread's stack.
            Some("start_end") => {
                self.ranges += 1;
                let id = self.ranges;
                let event = self.point(spot, "b", CATEGORY, name).set("id", id).arguments();
                event.time("duration", spot.duration_ns);
                event.known("External id", external_id).known("domain", domain);
                self.send(spot)?;
                let end = Spot { start_ns: spot.start_ns.saturating_add(spot.duration_ns), ..spot };
                self.point(end, "e", CATEGORY, name).set("id", id);
            }
            _ if (row.str("runtime"), domain) == (Some("torch"), Some("operator")) => {
                self.slice(spot, "cpu_op", name, row);
            }
            _ => _ = self.slice(spot, CATEGORY, name, row).known("domain", domain),
        }
        self.send(spot)
    }

    /// PyTorch files the calls of ROCm under CUDA's name too.
    pub(super) fn call(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let spot = self.on_thread(process, row.int("tid"), process.span(row))?;
        let (name, id) = (row.str("name"), row.int("correlation_id"));
        let rest = name.and_then(|name| name.strip_prefix("cu"));
        let is_driver = rest.is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let correlation = id.map(|_| self.documents[spot.document].correlation(process, id));
        let category = if is_driver { "cuda_driver" } else { "cuda_runtime" };
        let event = self.slice(spot, category, name, row).known("correlation", correlation);
        event.known("result", row.int("result"));
        self.send(spot)?;
        let flows = id.map(|id| self.flows.call(process.id, id));
        flows.into_iter().flatten().try_for_each(|flow| self.arrow(spot, "s", flow))
    }

    pub(super) fn allocation(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let (name, sign) = match row.str("operation") {
            Some("allocate") => ("[memory]", 1),
            Some("free") => ("[memory]", -1),
            Some("fail") => ("[OutOfMemory]", 1),
            // PyTorch has no word for a mapping.
            _ => return Ok(()),
        };
        let time = process.time(row, "time_ns");
        let spot = self.on_thread(process, row.int("tid"), (time, time))?;
        let is_host = matches!(row.str("memory"), Some("pageable" | "pinned"));
        let event =
            self.point(spot, "i", "cpu_instant_event", Some(name)).set("s", "t").arguments();
        event.set("Device Type", u8::from(!is_host));
        event.set("Device Id", row.int("device").filter(|_| !is_host).unwrap_or(-1));
        event.known("stack", row.str("stack"));
        event.known("Addr", row.int("address").map(i64::cast_unsigned));
        // Only the sign tells that memory was given back, so a free of unknown size says so.
        event.known("Bytes", row.int("bytes").map(|bytes| bytes.saturating_mul(sign)));
        event.known("freed", (sign < 0 && row.int("bytes").unwrap_or(0) == 0).then_some(1));
        self.send(spot)
    }

    pub(super) fn sample(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let Some(value) = row.real("value").filter(|value| value.is_finite()) else {
            return Ok(());
        };
        let time = process.time(row, "time_ns");
        let spot = self.on_thread(process, None, (time, time))?;
        let [counter, position] = ["counter", "position"].map(|it| row.str(it).unwrap_or_default());
        let name = format!("{counter} [{}] {position}", known(row.int("device")));
        self.point(spot, "C", "counter", Some(name.trim_end())).arguments().set("value", value);
        self.send(spot)
    }
}
