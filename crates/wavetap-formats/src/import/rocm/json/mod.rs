//! rocprofv3's JSON.
//!
//! Records refer to tables of names, which may come after them. So the file is read twice at once:
//! one reader takes a process's tables, and then another its records.

mod record;

use std::path::Path;

use foldhash::HashMap;
use serde_json::Value;
use wavetap_trace::schema::{
    AllocationRow, ApiCallRow, CopyRow, CounterInfoRow, CounterRow, KernelRow, PcSampleRow,
    ProcessRow,
};

use self::record::{Collection, Counter, Int, Kind, Message, Metadata, PcSample, Record, Symbol};
use super::agent::{Agent, Agents, whole};
use super::{allocation, command_line, copy, id, region, symbol_names};
use crate::import::error::MEND;
use crate::import::json::{Json, Raw, Str};
use crate::import::output::Output;
use crate::import::run::{Run, set_grid_in_threads, within_limit};
use crate::import::{Error, Result, Text};

const ROOT: &str = "rocprofiler-sdk-tool";
/// Each element of the root is a run with one process.
const PROCESS: i64 = 0;

pub(in crate::import) fn read(path: &Path, out: &mut Output) -> Result<()> {
    let mut ahead = Json::open(path)?;
    ahead.find_key(&[ROOT])?;
    let is_list = ahead.eat(b'[')?;
    let mut read_process = |json: &mut Json| {
        let mut reader = Reader::new(out)?;
        ahead.object(|json, key| reader.table(json, key))?;
        ahead.eat(b',')?;
        reader.describe_agents()?;
        json.object(|json, key| match key {
            "buffer_records" | "callback_records" => {
                json.object(|json, kind| reader.records(json, path, kind))
            }
            _ => json.skip(),
        })?;
        reader.run.finish(&path.display().to_string())
    };
    let mut json = Json::open(path)?;
    json.object(|json, key| match key {
        ROOT if is_list => json.array(&mut read_process),
        ROOT => read_process(json),
        _ => json.skip(),
    })?;
    json.end()
}

struct Reader<'a> {
    run: Run<'a>,
    agents: Agents,
    /// With their handles. They wait for the host's name.
    described: Vec<(Option<i64>, Agent)>,
    /// By handle.
    devices: HashMap<Option<i64>, i64>,
    kinds: Vec<Kind>,
    /// By correlation id.
    messages: HashMap<Option<i64>, Text>,
    /// By kernel id, the columns that all its dispatches share.
    symbols: HashMap<Option<i64>, SymbolColumns>,
    /// By handle, the counter and the position.
    counters: HashMap<Option<i64>, (Text, Text)>,
    instructions: Vec<Text>,
    comments: Vec<Text>,
}

#[derive(Clone, Copy)]
struct SymbolColumns {
    names: (Text, Text),
    /// Vector, accumulation and scalar.
    registers: [Option<i64>; 3],
}

impl<'a> Reader<'a> {
    fn new(out: &'a mut Output) -> Result<Self> {
        let mut run = Run::new(out);
        run.process(ProcessRow::default())?;
        Ok(Self {
            run,
            agents: Agents::default(),
            described: Vec::new(),
            devices: HashMap::default(),
            kinds: Vec::new(),
            messages: HashMap::default(),
            symbols: HashMap::default(),
            counters: HashMap::default(),
            instructions: Vec::new(),
            comments: Vec::new(),
        })
    }

    fn table(&mut self, json: &mut Json, key: &str) -> Result<()> {
        match key {
            "metadata" => self.metadata(&json.value()?),
            "agents" => json.array(|json| {
                within_limit(self.described.len(), "devices")?;
                let record: Value = json.value()?;
                let handle = whole(&record["id"]["handle"]).map(|handle| handle as i64);
                self.described.push((handle, Agent::from_json(&record)));
                Ok(())
            }),
            crate::INCOMPLETE => json.skip().and_then(|()| self.run.inherit_loss()),
            "kernel_symbols" => json.array(|json| self.symbol(&json.value()?)),
            "counters" => json.array(|json| self.counter(&json.value()?)),
            "strings" => json.object(|json, key| self.strings(json, key)),
            "buffer_records" | "callback_records" => {
                json.object(|json, _| json.skip_records().map(drop))
            }
            _ => json.skip(),
        }
    }

    fn strings(&mut self, json: &mut Json, key: &str) -> Result<()> {
        let out = &mut *self.run.out;
        let list = match key {
            "buffer_records" => return json.value().map(|kinds| self.kinds = kinds),
            "marker_api" => {
                return json.array(|json| {
                    let Message { key, value } = json.value()?;
                    self.messages.insert(key.0, out.name(&value.0)?);
                    Ok(())
                });
            }
            "pc_sample_instructions" => &mut self.instructions,
            "pc_sample_comments" => &mut self.comments,
            _ => return json.skip(),
        };
        json.array(|json| out.name(&json.value::<Str>()?.0).map(|name| list.push(name)))
    }

    fn metadata(&mut self, metadata: &Metadata) -> Result<()> {
        self.run.processes[PROCESS as usize] = ProcessRow {
            host: self.run.out.name(&metadata.node.hostname)?,
            pid: metadata.pid.0.unwrap_or(0),
            command: self.run.out.name(&command_line(&metadata.command))?,
            start_ns: id(metadata.init_time.time("init_time", 0).ok()),
            end_ns: id(metadata.fini_time.time("fini_time", 0).ok()),
            ..Default::default()
        };
        Ok(())
    }

    fn describe_agents(&mut self) -> Result<()> {
        let host = self.run.processes[PROCESS as usize].host;
        for (handle, agent) in &self.described {
            self.devices.insert(*handle, self.agents.describe(&mut self.run, host, agent)?);
        }
        Ok(())
    }

    fn symbol(&mut self, symbol: &Symbol) -> Result<()> {
        let names = symbol_names(self.run.out, &symbol.formatted_kernel_name, &symbol.kernel_name)?;
        let registers = [symbol.arch_vgpr_count.0, symbol.accum_vgpr_count.0, symbol.sgpr_count.0];
        // The array has a blank, whose id is 0, in the place of each unused id.
        self.symbols.entry(symbol.kernel_id.0).or_insert(SymbolColumns { names, registers });
        Ok(())
    }

    fn counter(&mut self, counter: &Counter) -> Result<()> {
        let name = self.run.counter_name(&counter.name)?;
        self.counters.insert(counter.id.0, name);
        let info = CounterInfoRow {
            counter: name.0,
            description: self.run.out.name(&counter.description)?,
            expression: self.run.out.name(&counter.expression)?,
            ..Default::default()
        };
        self.run.describe(info);
        Ok(())
    }

    fn records(&mut self, json: &mut Json, path: &Path, kind: &str) -> Result<()> {
        match kind {
            "kernel_dispatch" => json.array(|json| {
                let kernel = self.kernel(&json.value()?)?;
                self.run.kernel(kernel)
            }),
            "counter_collection" => json.array(|json| self.collection(json.value()?)),
            "memory_copy" => json.array(|json| self.copy(&json.value()?)),
            "memory_allocation" | "scratch_memory" => {
                json.array(|json| self.allocation(&json.value()?))
            }
            "pc_sample_host_trap" | "pc_sample_stochastic" => {
                json.array(|json| self.pc_sample(&json.value()?))
            }
            _ if kind.ends_with("_api") => json.array(|json| self.call(&json.value()?)),
            _ => {
                if let count @ 1.. = json.skip_records()? {
                    let note = format!("{}: records left out: {count} of `{kind}`", path.display());
                    self.run.out.notes.push(note);
                }
                Ok(())
            }
        }
    }

    fn device(&self, handle: Int) -> Option<i64> {
        self.devices.get(&handle.0).copied().filter(|_| handle.0.is_some())
    }

    fn call(&mut self, record: &Record) -> Result<()> {
        let (kind, operation) = names(&self.kinds, record)?;
        let ids = &record.correlation_id;
        let message = self.messages.get(&ids.internal.0).filter(|_| kind.contains("MARKER_CORE"));
        let call = ApiCallRow {
            process: PROCESS,
            tid: id(record.thread_id.0),
            name: message.map_or_else(|| self.run.out.name(operation), |&message| Ok(message))?,
            start_ns: record.start_timestamp.time("start_timestamp", 0)?,
            end_ns: Some(record.end_timestamp.time("end_timestamp", 0)?),
            correlation_id: id(ids.internal.0),
            external_id: id(ids.external.0),
            ancestor_id: id(ids.ancestor.0),
            ..Default::default()
        };
        region(&mut self.run, kind, operation, call)
    }

    fn kernel(&mut self, record: &Record) -> Result<KernelRow> {
        let info = &record.dispatch_info;
        let Some(&SymbolColumns { names: (name, symbol), registers }) =
            self.symbols.get(&info.kernel_id.0)
        else {
            return Err(Error::new("the dispatch's kernel_id is not in `kernel_symbols`", MEND));
        };
        let [registers, accumulation_registers, scalar_registers] = registers;
        let mut kernel = KernelRow {
            process: PROCESS,
            tid: id(record.thread_id.0),
            device: self.device(info.agent_id),
            stream: record.stream_id.0.or(info.queue_id.0),
            queue: info.queue_id.0,
            dispatch_id: info.dispatch_id.0,
            kernel_id: info.kernel_id.0,
            name,
            symbol,
            start_ns: optional_time(record.start_timestamp, "start_timestamp")?,
            end_ns: optional_time(record.end_timestamp, "end_timestamp")?,
            correlation_id: id(record.correlation_id.internal.0),
            external_id: id(record.correlation_id.external.0),
            block_x: info.workgroup_size.x.0,
            block_y: info.workgroup_size.y.0,
            block_z: info.workgroup_size.z.0,
            registers,
            accumulation_registers,
            scalar_registers,
            shared_bytes: info.group_segment_size.0,
            scratch_bytes: info.private_segment_size.0,
            ..Default::default()
        };
        let grid = &info.grid_size;
        set_grid_in_threads(&mut kernel, [grid.x.0, grid.y.0, grid.z.0]);
        Ok(kernel)
    }

    fn collection(&mut self, collection: Collection) -> Result<()> {
        let Collection { dispatch_data, thread_id, stream_id, records } = collection;
        let kernel = self.kernel(&Record { thread_id, stream_id, ..dispatch_data })?;
        self.run.counted_kernel(&kernel)?;
        let KernelRow { process, device, dispatch_id, .. } = kernel;
        for reading in records {
            let Some(&(counter, position)) = self.counters.get(&reading.counter_id.0) else {
                return Err(Error::new("a value's counter_id is not in `counters`", MEND));
            };
            let row = CounterRow { counter, position, value: reading.value, ..Default::default() };
            self.run.counter(&CounterRow { process, device, dispatch_id, ..row })?;
        }
        Ok(())
    }

    fn copy(&mut self, record: &Record) -> Result<()> {
        let transfer = CopyRow {
            process: PROCESS,
            tid: id(record.thread_id.0),
            stream: record.stream_id.0,
            bytes: record.bytes.0,
            start_ns: optional_time(record.start_timestamp, "start_timestamp")?,
            end_ns: optional_time(record.end_timestamp, "end_timestamp")?,
            correlation_id: id(record.correlation_id.internal.0),
            external_id: id(record.correlation_id.external.0),
            source_device: self.device(record.src_agent_id),
            destination_device: self.device(record.dst_agent_id),
            source_address: id(record.src_address.0),
            destination_address: id(record.dst_address.0),
            ..Default::default()
        };
        copy(&mut self.run, &mut self.agents, names(&self.kinds, record)?.1, transfer)
    }

    fn allocation(&mut self, record: &Record) -> Result<()> {
        let change = AllocationRow {
            process: PROCESS,
            tid: id(record.thread_id.0),
            device: self.device(record.agent_id),
            address: id(record.address.0),
            bytes: record.bytes.0,
            time_ns: record.start_timestamp.time("start_timestamp", 0)?,
            end_ns: optional_time(record.end_timestamp, "end_timestamp")?,
            correlation_id: id(record.correlation_id.internal.0),
            external_id: id(record.correlation_id.external.0),
            stream: record.stream_id.0,
            queue: record.queue_id.0,
            flags: record.flags.0,
            ..Default::default()
        };
        allocation(&mut self.run, &self.agents, names(&self.kinds, record)?.1, change)
    }

    fn pc_sample(&mut self, sample: &PcSample) -> Result<()> {
        let wave = &sample.record;
        let listed = |list: &[Text]| *list.get(usize::try_from(sample.inst_index.0?).ok()?)?;
        let row = PcSampleRow {
            process: PROCESS,
            time_ns: wave.timestamp.time("timestamp", 0)?,
            dispatch_id: id(wave.dispatch_id.0),
            correlation_id: id(wave.corr_id.internal.0),
            exec_mask: wave.exec_mask.0,
            instruction: listed(&self.instructions),
            source: listed(&self.comments),
            issued: wave.wave_issued.0,
            instruction_type: self.run.out.name(&wave.inst_type)?,
            stall_reason: self.run.out.name(&wave.snapshot.stall_reason)?,
            waves: wave.wave_cnt.0,
            ..Default::default()
        };
        self.run.pc_sample(&row)
    }
}

/// The names of the record's kind and operation.
fn names<'a>(kinds: &'a [Kind], record: &Record) -> Result<(&'a str, &'a str)> {
    let find = || {
        let kind = kinds.get(usize::try_from(record.kind.0?).ok()?)?;
        let operation = kind.operations.get(usize::try_from(record.operation.0?).ok()?)?;
        Some((&*kind.kind, &**operation))
    };
    let cause = "the record's kind or operation is not in `strings.buffer_records`";
    find().ok_or_else(|| Error::new(cause, MEND))
}

fn optional_time(raw: Raw, name: &str) -> Result<Option<i64>> {
    Ok(id(raw.bare().map(|_| raw.time(name, 0)).transpose()?))
}
