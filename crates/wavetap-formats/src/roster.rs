//! Who and what a trace's events belong to: its processes, threads and devices.

use std::collections::BTreeMap;

use wavetap_analysis::{Clocks, Row, Text, Verdict, for_each_row};
use wavetap_trace::schema::{DEVICES, PROCESSES, THREADS, Table};
use wavetap_trace::{Error, Trace};

#[derive(Clone, Default)]
pub(crate) struct Process {
    /// The column `process`.
    pub(crate) id: i64,
    pub(crate) host: Text,
    pub(crate) pid: i64,
    pub(crate) parent_pid: Option<i64>,
    pub(crate) rank: Option<i64>,
    pub(crate) command: Text,
    /// On the common clock.
    pub(crate) start_ns: Option<i64>,
    pub(crate) end_ns: Option<i64>,
    offset_ns: i64,
}

impl Process {
    /// The time in `column` of one of its rows, on the common clock.
    pub(crate) fn time(&self, row: Row, column: &str) -> Option<i64> {
        Some(row.int(column)?.saturating_add(self.offset_ns))
    }

    /// The start of one of its rows, and the end unless the row is unfinished.
    pub(crate) fn span(&self, row: Row) -> (Option<i64>, Option<i64>) {
        let (start_ns, end_ns) = (self.time(row, "start_ns"), self.time(row, "end_ns"));
        (start_ns.or(end_ns), end_ns.filter(|&end_ns| start_ns.is_some_and(|it| it <= end_ns)))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Device {
    pub(crate) vendor: Text,
    pub(crate) name: Text,
    pub(crate) architecture: Text,
    pub(crate) compute_units: Option<i64>,
    pub(crate) warp_size: Option<i64>,
    pub(crate) clock_khz: Option<i64>,
    pub(crate) memory_bytes: Option<i64>,
    pub(crate) node: Option<i64>,
    pub(crate) properties: Text,
}

impl Device {
    pub(crate) fn is_cpu(&self) -> bool {
        self.vendor.as_deref() == Some("cpu")
    }
}

pub(crate) struct Roster {
    pub(crate) processes: BTreeMap<i64, Process>,
    /// The names, by process and tid.
    pub(crate) threads: BTreeMap<(i64, i64), Text>,
    /// By host and number.
    pub(crate) devices: BTreeMap<(Text, i64), Device>,
    pub(crate) is_complete: bool,
    pub(crate) clocks: Clocks,
}

impl Roster {
    pub(crate) fn of(trace: &Trace) -> Result<Self, Error> {
        let mut this = Self {
            processes: BTreeMap::new(),
            threads: BTreeMap::new(),
            devices: BTreeMap::new(),
            is_complete: Verdict::of(trace)?.is_complete(),
            clocks: Clocks::of(trace)?,
        };
        for_each_row(trace, PROCESSES, &columns(PROCESSES), |row| {
            let bare = this.bare_process(row);
            let process = Process {
                parent_pid: row.int("parent_pid"),
                rank: row.int("rank"),
                command: row.text("command"),
                start_ns: bare.time(row, "start_ns"),
                end_ns: bare.time(row, "end_ns"),
                ..bare
            };
            this.processes.insert(process.id, process);
            Ok::<_, Error>(())
        })?;
        for_each_row(trace, THREADS, &columns(THREADS), |row| {
            let thread = (row.int("process").unwrap_or(0), row.int("tid").unwrap_or(0));
            this.threads.insert(thread, row.text("name"));
            Ok::<_, Error>(())
        })?;
        for_each_row(trace, DEVICES, &columns(DEVICES), |row| {
            let device = Device {
                vendor: row.text("vendor"),
                name: row.text("name"),
                architecture: row.text("architecture"),
                compute_units: row.int("compute_units"),
                warp_size: row.int("warp_size"),
                clock_khz: row.int("clock_khz"),
                memory_bytes: row.int("memory_bytes"),
                node: row.int("node"),
                properties: row.text("properties"),
            };
            this.devices.insert((row.text("host"), row.int("device").unwrap_or(0)), device);
            Ok::<_, Error>(())
        })?;
        Ok(this)
    }

    /// Visits the rows of a table of events, with all their columns, and each with its process.
    pub(crate) fn each<E: From<Error>>(
        &self,
        trace: &Trace,
        table: &'static Table,
        mut visit: impl FnMut(&Process, Row) -> Result<(), E>,
    ) -> Result<(), E> {
        for_each_row(trace, table, &columns(table), |row| {
            match self.processes.get(&row.int("process").unwrap_or(0)) {
                Some(process) => visit(process, row),
                None => visit(&self.bare_process(row), row),
            }
        })
    }

    pub(crate) fn thread_name(&self, process: &Process, tid: Option<i64>) -> Option<&str> {
        self.threads.get(&(process.id, tid?))?.as_deref()
    }

    pub(crate) fn devices_of(&self, host: &Text) -> impl Iterator<Item = (i64, &Device)> {
        let of_host = self.devices.range((host.clone(), i64::MIN)..=(host.clone(), i64::MAX));
        of_host.map(|((_, number), device)| (*number, device))
    }

    /// Such as `device 0 (H100)`.
    pub(crate) fn device_label(&self, host: &Text, device: Option<i64>) -> String {
        let described = device.and_then(|number| self.devices.get(&(host.clone(), number)));
        let model = described.and_then(|it| it.name.as_ref()).map(|name| format!(" ({name})"));
        let number = device.map_or("?".into(), |number| number.to_string());
        format!("device {number}{}", model.unwrap_or_default())
    }

    fn bare_process(&self, row: Row) -> Process {
        let host = row.text("host");
        Process {
            id: row.int("process").unwrap_or(0),
            pid: row.int("pid").unwrap_or(0),
            offset_ns: self.clocks.offset_ns(&host),
            host,
            ..Process::default()
        }
    }
}

pub(crate) fn columns(table: &Table) -> Vec<&'static str> {
    table.columns.iter().map(|column| column.name).collect()
}

/// Gives out ids that are unique in a file, where the natural ones repeat: pids across hosts and
/// after an exec, and others across processes. The first to ask for an id gets it.
#[derive(Default)]
pub(crate) struct UniqueIds {
    taken: foldhash::HashSet<i64>,
    spares: i64,
}

impl UniqueIds {
    pub(crate) fn claim(&mut self, wanted: Option<i64>) -> i64 {
        /// Linux gives out no pid or tid above this.
        const PID_MAX_LIMIT: i64 = 1 << 22;
        let mut id = wanted;
        loop {
            if let Some(id) = id.filter(|&id| self.taken.insert(id)) {
                return id;
            }
            self.spares += 1;
            id = Some(PID_MAX_LIMIT + self.spares);
        }
    }
}
