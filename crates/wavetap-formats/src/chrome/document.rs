//! One JSON file: what it says before its events, and the ids that its events go by.

use std::collections::BTreeSet;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::json::Event;
use crate::INCOMPLETE;
use crate::roster::{Device, Process, Roster, UniqueIds};

/// A process of the trace, or with a device, its work there. Each is a process of the file.
type Group = (i64, Option<Option<i64>>);

pub(super) struct Document<W> {
    out: W,
    is_empty: bool,
    pids: HashMap<Group, i64>,
    ids: UniqueIds,
    /// The pids and tids that were given a name.
    named: HashSet<(i64, i64)>,
    /// For each process with correlation ids, its number among those.
    correlated: HashMap<i64, i64>,
}

impl<W: Write> Document<W> {
    pub(super) fn new(
        mut out: W,
        roster: &Roster,
        processes: &[&Process],
        rank: Option<i64>,
        base_ns: i64,
    ) -> io::Result<Self> {
        writeln!(out, "{{\n\"schemaVersion\": 1,\n\"displayTimeUnit\": \"ms\",")?;
        if let Some(rank) = rank {
            // Holistic Trace Analysis looks for this text, with the space.
            writeln!(out, "\"distributedInfo\": {{\"rank\": {rank}}},")?;
        }
        let mut member = |key: &str, value: Value| writeln!(out, "\"{key}\": {value},");
        let hosts: BTreeSet<_> = processes.iter().map(|process| &process.host).collect();
        if let [host] = Vec::from_iter(hosts)[..] {
            let gpus: Vec<_> = roster.devices_of(host).filter(|(_, it)| !it.is_cpu()).collect();
            member("deviceProperties", gpus.iter().map(|&(id, it)| properties(id, it)).collect())?;
            if gpus.iter().any(|(_, gpu)| gpu.vendor.as_deref() == Some("amd")) {
                // Readers tell the vendor by this key.
                member("hip_runtime_version", Value::Null)?;
            }
            if let Some(host) = host {
                member("host_name", json!(host))?;
            }
        }
        if !roster.is_complete {
            member(INCOMPLETE, json!(true))?;
        }
        member("baseTimeNanoseconds", json!(base_ns))?;
        write!(out, "\"traceEvents\": [")?;
        let (pids, ids, named, correlated) = Default::default();
        let mut this = Self { out, is_empty: true, pids, ids, named, correlated };
        for process in processes {
            this.pid(roster, process, None)?;
        }
        Ok(this)
    }

    pub(super) fn add(&mut self, event: &mut Event) -> io::Result<()> {
        self.out.write_all(if std::mem::take(&mut self.is_empty) { b"\n" } else { b",\n" })?;
        self.out.write_all(event.finish())
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.out.write_all(b"\n]\n}\n")?;
        self.out.flush()
    }

    /// The pid and the tid of a thread.
    pub(super) fn thread(
        &mut self,
        roster: &Roster,
        process: &Process,
        tid: Option<i64>,
    ) -> io::Result<[i64; 2]> {
        let place @ [pid, id] = [self.pid(roster, process, None)?, tid.unwrap_or(0)];
        if self.named.insert((pid, id))
            && let Some(name) = roster.thread_name(process, tid)
        {
            self.name("thread_name", place, &format!("thread {id} ({name})"))?;
        }
        Ok(place)
    }

    /// The pid and the tid of a stream, which as in PyTorch are the device and the stream.
    pub(super) fn stream(
        &mut self,
        roster: &Roster,
        process: &Process,
        device: Option<i64>,
        stream: i64,
    ) -> io::Result<[i64; 2]> {
        let place @ [pid, _] = [self.pid(roster, process, Some(device))?, stream];
        if self.named.insert((pid, stream)) {
            self.name("thread_name", place, &format!("stream {stream}"))?;
        }
        Ok(place)
    }

    /// Readers join on the id alone, so each further process has its ids raised.
    pub(super) fn correlation(&mut self, process: &Process, id: Option<i64>) -> i64 {
        let next = self.correlated.len() as i64;
        id.map_or(0, |id| id.wrapping_add(*self.correlated.entry(process.id).or_insert(next) << 40))
    }

    fn pid(
        &mut self,
        roster: &Roster,
        process: &Process,
        device: Option<Option<i64>>,
    ) -> io::Result<i64> {
        if let Some(&pid) = self.pids.get(&(process.id, device)) {
            return Ok(pid);
        }
        let pid = self.ids.claim(device.unwrap_or(Some(process.pid)));
        self.pids.insert((process.id, device), pid);
        let name = if let Some(device) = device {
            Some(format!("{} of pid {}", roster.device_label(&process.host, device), process.pid))
        } else if pid == process.pid {
            process.command.as_deref().map(String::from)
        } else {
            Some(format!(
                "{} (pid {})",
                process.command.as_deref().unwrap_or("process"),
                process.pid
            ))
        };
        name.map_or(Ok(()), |name| self.name("process_name", [pid, 0], &name)).map(|()| pid)
    }

    fn name(&mut self, what: &str, [pid, tid]: [i64; 2], name: &str) -> io::Result<()> {
        let mut event = Event::default();
        // Holistic Trace Analysis wants a time in the file, even if nothing else is there.
        event.start("M", what).time("ts", 0).set("pid", pid).set("tid", tid);
        self.add(event.arguments().set("name", name))
    }
}

fn properties(id: i64, device: &Device) -> Value {
    let capability = device.architecture.as_deref().and_then(|it| it.strip_prefix("sm_"));
    let capability = capability.and_then(|digits| digits.parse::<i64>().ok());
    json!({
        "id": id,
        "name": device.name,
        "totalGlobalMem": device.memory_bytes,
        "computeMajor": capability.map(|it| it / 10),
        "computeMinor": capability.map(|it| it % 10),
        "warpSize": device.warp_size,
        "numSms": device.compute_units,
    })
}
