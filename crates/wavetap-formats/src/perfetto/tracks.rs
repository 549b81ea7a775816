//! The tracks of a trace. Each is declared at its first slice, so that none is empty.

use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use wavetap_analysis::{Row, Text, for_each_row};
use wavetap_trace::schema::{DEVICES, PROCESSES, THREADS};
use wavetap_trace::{Error, Trace};

use super::packets::{Packets, Scope};
use crate::timeline::{Place, Track, known};

/// Linux gives out no id above this.
const PID_MAX_LIMIT: i32 = 1 << 22;

#[derive(Default)]
pub(super) struct Tracks {
    /// For each of the timeline's tracks, the parent and the name of its lanes.
    lanes: Vec<(u64, String)>,
    /// The uuid and the pid that Perfetto knows each process by.
    processes: HashMap<i64, (u64, i32)>,
    ids: Ids,
    commands: HashMap<i64, Text>,
    thread_names: HashMap<(i64, Option<i64>), Text>,
    device_names: HashMap<(Text, Option<i64>), Text>,
    hosts: HashSet<Text>,
}

impl Tracks {
    /// Reads the names of processes, threads and devices.
    pub(super) fn new(trace: &Trace) -> Result<Self, Error> {
        let mut this = Self::default();
        for_each_row(trace, PROCESSES, &["host", "process", "command"], |row| {
            this.hosts.insert(row.text("host"));
            this.commands.insert(process_of(row), row.text("command"));
            Ok::<_, Error>(())
        })?;
        for_each_row(trace, THREADS, &["process", "tid", "name"], |row| {
            this.thread_names.insert((process_of(row), row.int("tid")), row.text("name"));
            Ok::<_, Error>(())
        })?;
        for_each_row(trace, DEVICES, &["host", "device", "name"], |row| {
            this.device_names.insert((row.text("host"), row.int("device")), row.text("name"));
            Ok::<_, Error>(())
        })?;
        Ok(this)
    }

    /// Adds the timeline's next track, and for a thread gives its uuid.
    pub(super) fn declare(
        &mut self,
        Track { host, pid, process, place }: Track,
        packets: &mut Packets<impl Write>,
    ) -> io::Result<Option<u64>> {
        let (parent, pid) = self.process(host.as_deref(), pid, process, packets)?;
        let (thread, name) = match place {
            Place::Thread(tid) => {
                let (id, note) = self.ids.claim(process, "tid", tid);
                let name = format!("{}{note}", self.thread_name(process, tid));
                let thread = packets.track(Scope::Thread { pid, tid: id }, &name)?;
                (Some(thread), format!("{name}, overlapping"))
            }
            Place::Ranges(tid) => {
                (None, format!("{} {}, ranges", self.thread_name(process, tid), known(tid)))
            }
            Place::Device { device, kind, number } => {
                let mut name = format!("device {} {kind} {}", known(device), known(number));
                if let Some(Some(model)) = self.device_names.get(&(host, device)) {
                    name += &format!(" ({model})");
                }
                (None, name)
            }
        };
        self.lanes.push((thread.unwrap_or(parent), name));
        Ok(thread)
    }

    /// The uuid of a new lane of the timeline's track with this number.
    pub(super) fn lane(&self, track: usize, packets: &mut Packets<impl Write>) -> io::Result<u64> {
        let (parent, name) = &self.lanes[track];
        packets.track(Scope::Child { parent: *parent }, name)
    }

    /// The uuid of the track of a process, and the pid that Perfetto knows it by.
    pub(super) fn process(
        &mut self,
        host: Option<&str>,
        pid: Option<i64>,
        process: i64,
        packets: &mut Packets<impl Write>,
    ) -> io::Result<(u64, i32)> {
        if let Some(&declared) = self.processes.get(&process) {
            return Ok(declared);
        }
        let (pid, note) = self.ids.claim(process, "pid", pid);
        let command = self.commands.get(&process).and_then(Option::as_deref).unwrap_or("process");
        let name = match host {
            Some(host) if self.hosts.len() > 1 => format!("{host}: {command}{note}"),
            _ => format!("{command}{note}"),
        };
        let declared = (packets.track(Scope::Process { pid }, &name)?, pid);
        self.processes.insert(process, declared);
        Ok(declared)
    }

    fn thread_name(&self, process: i64, tid: Option<i64>) -> &str {
        self.thread_names.get(&(process, tid)).and_then(Option::as_deref).unwrap_or("thread")
    }
}

/// Perfetto tells processes and threads apart by their ids, which repeat across hosts, after an
/// exec and over time. The first to use an id keeps it; later ones get one that Linux never gives.
#[derive(Default)]
struct Ids {
    given: HashMap<(i64, Option<i64>), i32>,
    taken: HashSet<i32>,
}

impl Ids {
    /// The id to show, and a note with the true one if that differs.
    fn claim(&mut self, process: i64, label: &str, wanted: Option<i64>) -> (i32, String) {
        let spare = PID_MAX_LIMIT + 1 + self.given.len() as i32;
        let id = *self.given.entry((process, wanted)).or_insert_with(|| {
            let id = wanted.and_then(|id| i32::try_from(id).ok());
            id.filter(|id| (1..=PID_MAX_LIMIT).contains(id) && self.taken.insert(*id))
                .unwrap_or(spare)
        });
        let is_true = wanted == Some(id.into());
        (id, if is_true { String::new() } else { format!(" ({label} {})", known(wanted)) })
    }
}

fn process_of(row: Row) -> i64 {
    row.int("process").unwrap_or(0)
}
