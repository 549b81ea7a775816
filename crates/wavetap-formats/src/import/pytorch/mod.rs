//! The Chrome JSON that `torch.profiler` writes, on CUDA and on ROCm.

mod event;
mod work;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::HashMap;
use serde::Deserialize;
use wavetap_trace::schema::{AllocationRow, ApiCallRow, DeviceRow, MarkerRow, ProcessRow};

use self::event::{Category, Event, Key};
use super::error::{FORMATS, MEND, excerpt};
use super::json::{Json, Raw};
use super::output::Output;
use super::run::{Role, Run, within_limit};
use super::{Error, Result, Text, number};

/// Times are in microseconds, which are 10^3 nanoseconds.
const MICROSECONDS: i32 = 3;
/// The categories that a note names.
const MAX_UNKNOWN_CATEGORIES: usize = 5;

struct Reader<'a> {
    run: Run<'a>,
    /// By pid.
    processes: HashMap<i64, i64>,
    /// By pid, and for threads by tid. Devices have such names too, under their number as pid.
    names: HashMap<(i64, Option<i64>), Text>,
    used_devices: BTreeSet<i64>,
    described_devices: Vec<(DeviceRow, Option<(i64, i64)>)>,
    /// How many events were understood, and by category, how many not.
    known: u64,
    unknown: BTreeMap<String, u64>,
    is_rocm: bool,
    host: Text,
    rank: Option<i64>,
    /// Names that most rows have.
    torch: Text,
    push_pop: Text,
    operator: Text,
}

/// With `has_company`, other runs go into the same trace.
pub(super) fn read(path: &Path, has_company: bool, out: &mut Output) -> Result<()> {
    let mut reader = Reader {
        torch: out.name("torch")?,
        push_pop: out.name("push_pop")?,
        operator: out.name("operator")?,
        run: Run::new(out),
        processes: HashMap::default(),
        names: HashMap::default(),
        used_devices: BTreeSet::new(),
        described_devices: Vec::new(),
        known: 0,
        unknown: BTreeMap::new(),
        is_rocm: false,
        host: None,
        rank: None,
    };
    reader.run.work_follows_calls = true;
    let mut json = Json::open(path)?;
    if json.peek()? == Some(b'[') {
        reader.member(&mut json, "traceEvents")?;
    } else {
        json.object(|json, key| reader.member(json, key))?;
    }
    json.end()?;
    drop(json);
    reader.finish(path, has_company)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Properties<'a> {
    #[serde(borrow)]
    id: Raw<'a>,
    name: Option<String>,
    total_global_mem: Raw<'a>,
    compute_major: Raw<'a>,
    compute_minor: Raw<'a>,
    warp_size: Raw<'a>,
    num_sms: Raw<'a>,
}

#[derive(Deserialize)]
struct Distributed<'a> {
    #[serde(borrow, default)]
    rank: Raw<'a>,
}

impl Reader<'_> {
    fn member(&mut self, json: &mut Json, key: &str) -> Result<()> {
        match key {
            "traceEvents" => json.records::<Event>(|event| self.event(event))?,
            "deviceProperties" => json.array(|json| self.describe(&json.value()?))?,
            "baseTimeNanoseconds" => self.run.base_ns = json.value::<Raw>()?.time(key, 0)?,
            "distributedInfo" => {
                self.rank = json.value::<Raw>()?.parse().and_then(|it: Distributed| it.rank.int());
            }
            "host_name" => {
                let name: Option<String> = json.value::<Raw>()?.parse();
                self.host = self.run.out.name(&name.unwrap_or_default())?;
            }
            crate::INCOMPLETE => json.skip().and_then(|()| self.run.inherit_loss())?,
            "roctracer_version" => {
                // That tracer passes on what these calls were given.
                for call in ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"] {
                    self.run.calls_with_grid_in_threads.push(self.run.out.name(call)?);
                }
                self.is_rocm = true;
                json.skip()?;
            }
            _ => {
                self.is_rocm |= key == "hip_runtime_version";
                json.skip()?;
            }
        }
        Ok(())
    }

    fn describe(&mut self, device: &Properties) -> Result<()> {
        within_limit(self.described_devices.len(), "devices")?;
        let row = DeviceRow {
            device: device.id.int().unwrap_or(self.described_devices.len() as i64),
            name: self.run.out.name(device.name.as_deref().unwrap_or_default())?,
            compute_units: device.num_sms.int(),
            warp_size: device.warp_size.int(),
            memory_bytes: device.total_global_mem.int(),
            ..Default::default()
        };
        let capability = device.compute_major.int().zip(device.compute_minor.int());
        self.described_devices.push((row, capability));
        Ok(())
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        let phase = event.ph.as_ref().map_or("", |phase| phase.0.trim());
        let category = event.cat.as_ref().map_or("", |category| &category.0);
        match (phase, Category::of(category)) {
            // Arrows say what correlation ids say.
            ("s" | "t" | "f", _) | (_, Some(Category::Redundant)) => return Ok(()),
            ("M", _) => return self.metadata(event),
            ("X", Some(Category::Call)) => self.call(event)?,
            ("X", Some(Category::Kernel)) => self.kernel(event)?,
            ("X", Some(it @ (Category::Copy | Category::Memset))) => self.copy(event, it)?,
            ("X", Some(category)) => self.range(event, category)?,
            ("b", Some(Category::Annotation)) if event.arg(Key::Duration).bare().is_some() => {
                self.loose_range(event)?;
            }
            ("e", Some(Category::Annotation)) => return Ok(()),
            ("i" | "I", Some(Category::Annotation)) => self.mark(event)?,
            ("i" | "I", _) if matches!(event.name(), "[memory]" | "[OutOfMemory]") => {
                self.memory(event)?;
            }
            // The profiler's own start and end.
            ("i" | "I", _) if category.is_empty() => return Ok(()),
            _ => {
                let kind = format!("category {} and phase {}", excerpt(category), excerpt(phase));
                let is_listed =
                    self.unknown.len() < MAX_UNKNOWN_CATEGORIES || self.unknown.contains_key(&kind);
                let kind = if is_listed { kind } else { "other kinds".into() };
                *self.unknown.entry(kind).or_default() += 1;
                return Ok(());
            }
        }
        self.known += 1;
        Ok(())
    }

    fn metadata(&mut self, event: &Event) -> Result<()> {
        let (Some(pid), Some(name)) = (event.pid.int(), event.text(Key::Name)) else {
            return Ok(());
        };
        let (tid, name) = match event.name() {
            "process_name" => (None, &*name),
            "thread_name" if let Some(tid) = event.tid.int() => {
                let inner = name.strip_prefix("thread ").and_then(|it| it.split_once('('));
                (Some(tid), inner.and_then(|(_, it)| it.strip_suffix(')')).unwrap_or(&name))
            }
            _ => return Ok(()),
        };
        within_limit(self.names.len(), "threads")?;
        self.names.insert((pid, tid), self.run.out.name(name)?);
        Ok(())
    }

    fn process(&mut self, event: &Event) -> Result<i64> {
        let pid = event.pid.int().unwrap_or(0);
        if let Some(&process) = self.processes.get(&pid) {
            return Ok(process);
        }
        let process = self.run.process(ProcessRow { pid, ..Default::default() })?;
        self.processes.insert(pid, process);
        Ok(process)
    }

    fn named(&mut self, event: &Event, key: Key) -> Result<Text> {
        event.text(key).map_or(Ok(None), |text| self.run.out.name(&text))
    }

    fn marker(&mut self, event: &Event, name: &str) -> Result<MarkerRow> {
        Ok(MarkerRow {
            process: self.process(event)?,
            tid: event.tid.int(),
            runtime: self.torch,
            domain: self.named(event, Key::Domain)?,
            kind: self.push_pop,
            name: self.run.out.name(name)?,
            external_id: event.id(Key::External),
            ..Default::default()
        })
    }

    fn range(&mut self, event: &Event, category: Category) -> Result<()> {
        let mut name = Cow::from(event.name());
        let (role, domain, order) = match category {
            // PyTorch knows neither the process nor the thread of these, which launch nothing.
            Category::Frame if event.pid.int() == Some(0) => return Ok(()),
            Category::Frame => {
                // In `<built-in method append of list object at 0x7f17c92d5f40>`, the address
                // would make every stack a new one.
                if let Some((start, _)) = name.strip_suffix('>').and_then(|it| it.rsplit_once(' '))
                    && let Some(start) = start.strip_suffix(" at")
                {
                    name = [start, ">"].concat().into();
                }
                (Role::Frame, None, Key::Python)
            }
            // Before PyTorch 1.13, steps were operators.
            Category::Operator if !name.starts_with("ProfilerStep#") => {
                (Role::Operator, self.operator, Key::External)
            }
            _ => (Role::Range, None, Key::External),
        };
        let (start_ns, end_ns) = span(event)?;
        let row = self.marker(event, &name)?;
        let row = MarkerRow { domain: domain.or(row.domain), start_ns, end_ns, ..row };
        self.run.marker(role, event.int(order), &row)
    }

    /// A start/end range of ours, whose beginning says how long it lasts.
    fn loose_range(&mut self, event: &Event) -> Result<()> {
        let (start_ns, kind) =
            (event.ts.time("ts", MICROSECONDS)?, self.run.out.name("start_end")?);
        let duration_ns = event.arg(Key::Duration).time("duration", MICROSECONDS)?;
        let end_ns = number::time(i128::from(start_ns) + i128::from(duration_ns));
        let row = MarkerRow { kind, start_ns, end_ns, ..self.marker(event, event.name())? };
        self.run.marker(Role::Loose, None, &row)
    }

    fn mark(&mut self, event: &Event) -> Result<()> {
        let (start_ns, kind) = (event.ts.time("ts", MICROSECONDS)?, self.run.out.name("mark")?);
        let row = self.marker(event, event.name())?;
        let row = MarkerRow { kind, start_ns, end_ns: Some(start_ns), ..row };
        self.run.marker(Role::Loose, None, &row)
    }

    fn call(&mut self, event: &Event) -> Result<()> {
        let name = event.name();
        let runtime = match name.trim_start_matches('_').as_bytes() {
            [b'h', b'i', b'p', ..] => "hip",
            [b'h', b's', b'a', ..] => "hsa",
            [b'c', b'l', ..] => "opencl",
            _ => "cuda",
        };
        self.is_rocm |= runtime == "hip";
        let (start_ns, end_ns) = span(event)?;
        let row = ApiCallRow {
            process: self.process(event)?,
            tid: event.tid.int(),
            runtime: self.run.out.name(runtime)?,
            name: self.run.out.name(name)?,
            start_ns,
            end_ns,
            correlation_id: event.id(Key::Correlation),
            result: event.int(Key::Result),
            external_id: event.id(Key::External),
            ..Default::default()
        };
        self.run.call(&row)
    }

    /// What PyTorch's allocators hand out and take back.
    fn memory(&mut self, event: &Event) -> Result<()> {
        const CPU: i64 = 0;
        let bytes = event.int(Key::Bytes);
        let is_host = event.int(Key::DeviceType) == Some(CPU);
        let operation = match bytes {
            _ if event.name() == "[OutOfMemory]" => "fail",
            Some(..0) => "free",
            _ if event.int(Key::Freed).is_some() => "free",
            _ => "allocate",
        };
        let row = AllocationRow {
            process: self.process(event)?,
            tid: event.tid.int(),
            runtime: self.torch,
            device: self.uses(event.int(Key::Device).filter(|_| !is_host))?,
            operation: self.run.out.name(operation)?,
            memory: self.run.out.name(if is_host { "pageable" } else { "device" })?,
            address: event.id(Key::Address),
            bytes: bytes.map(i64::saturating_abs),
            stack: self.named(event, Key::Stack)?,
            time_ns: event.ts.time("ts", MICROSECONDS)?,
            ..Default::default()
        };
        self.run.allocation(&row)
    }

    fn uses(&mut self, device: Option<i64>) -> Result<Option<i64>> {
        within_limit(self.used_devices.len(), "devices")?;
        let device = device.filter(|&device| device >= 0);
        self.used_devices.extend(device);
        Ok(device)
    }

    fn finish(mut self, path: &Path, has_company: bool) -> Result<()> {
        let unknown = self.unknown.iter().map(|(kind, count)| format!("{count} of {kind}"));
        let unknown = unknown.collect::<Vec<_>>().join(", ");
        if self.known == 0 && !unknown.is_empty() {
            let cause = format!("none of its events is PyTorch's: it has {unknown}");
            return Err(Error::new(cause, FORMATS));
        } else if !unknown.is_empty() {
            self.run.out.notes.push(format!("{}: events left out: {unknown}", path.display()));
        }

        // Ranks on different machines, or with different devices visible, all have a device 0.
        let own_host = self.rank.filter(|_| has_company && self.host.is_none());
        if let Some(rank) = own_host {
            self.host = self.run.out.name(&format!("rank-{rank}"))?;
            self.described_devices.retain(|(row, _)| self.used_devices.contains(&row.device));
        }
        if self.run.processes.is_empty() {
            self.run.process(ProcessRow::default())?;
        }
        for row in &mut self.run.processes {
            (row.host, row.rank) = (self.host, self.rank);
            row.command = self.names.get(&(row.pid, None)).copied().flatten();
        }
        for (&(pid, tid), &name) in &self.names {
            if let Some(&process) = self.processes.get(&pid) {
                self.run.thread(process, tid, name)?;
            }
        }

        let (vendor, runtime) = if self.is_rocm { ("amd", "hip") } else { ("nvidia", "cuda") };
        let (host, vendor) = (self.host, self.run.out.name(vendor)?);
        self.run.runtime = self.run.out.name(runtime)?;
        for (row, capability) in self.described_devices {
            // ROCm's two numbers lack the last digit of the architecture.
            let capability = capability.filter(|_| !self.is_rocm);
            let architecture = capability.map(|(major, minor)| format!("sm_{major}{minor}"));
            let architecture = self.run.out.name(&architecture.unwrap_or_default())?;
            self.run.device(DeviceRow { host, vendor, architecture, ..row })?;
        }
        for device in self.used_devices {
            self.run.device(DeviceRow { host, device, vendor, ..Default::default() })?;
        }
        self.run.finish(&path.display().to_string())
    }
}

/// The start and the end.
fn span(event: &Event) -> Result<(i64, Option<i64>)> {
    let start_ns = event.ts.time("ts", MICROSECONDS)?;
    let end_ns = number::time(i128::from(start_ns + event.dur.time("dur", MICROSECONDS)?));
    let too_late = || Error::new("`ts` and `dur` add up to more than a time can be", MEND);
    Ok((start_ns, Some(end_ns.ok_or_else(too_late)?)))
}
