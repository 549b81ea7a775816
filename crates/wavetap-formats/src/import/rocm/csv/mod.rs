//! The CSV files of rocprofv3, of `rocpd convert` and of rocprof-compute.

mod counters;
mod header;
mod lines;
mod table;

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde_json::Value;
use wavetap_trace::schema::{
    AllocationRow, ApiCallRow, CopyRow, KernelRow, PcSampleRow, ProcessRow,
};

use self::header::{Column, same_name};
pub(in crate::import) use self::header::{Header, Layout};
use self::table::{Doubts, Row, for_each_row};
use super::agent::{Agent, Agents, is_text};
use super::{allocation, copy, id, kernel_name, region};
use crate::import::output::Output;
use crate::import::run::{Run, set_grid_in_threads, within_limit};
use crate::import::{Result, Text, number};
use crate::rocprof::PROPERTIES;

/// Files that lie in one folder, and whose names start alike.
pub(in crate::import) struct Group {
    /// If it is not empty, the files are known to be of one process.
    pub(in crate::import) prefix: String,
    pub(in crate::import) files: Vec<(PathBuf, Header)>,
}

impl Group {
    /// A run has a file of calls for each library, and one file of dispatches and of counters.
    pub(in crate::import) fn has_room_for(&self, new: &Header) -> bool {
        let repeats = matches!(new.layout, Layout::Calls | Layout::Allocations | Layout::PcSamples);
        repeats || self.files.iter().all(|(_, header)| header.layout != new.layout)
    }
}

/// What tells processes apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Guid(Text),
    Pid(i64),
    /// The file with this place in the group names no process.
    File(usize),
}

struct Reader<'a> {
    run: Run<'a>,
    agents: Agents,
    prefix: &'a str,
    /// The place of the current file.
    file: usize,
    /// By identity, and by how many runs of the program came before in the same file.
    processes: HashMap<(Identity, usize), i64>,
    /// By tid.
    owners: HashMap<i64, i64>,
    /// That of the latest row.
    process: Option<i64>,
}

pub(in crate::import) fn read(group: &Group, out: &mut Output) -> Result<()> {
    let mut reader = Reader {
        run: Run::new(out),
        agents: Agents::default(),
        prefix: &group.prefix,
        file: 0,
        processes: HashMap::default(),
        owners: HashMap::default(),
        process: None,
    };
    let mut files: Vec<_> = group.files.iter().collect();
    files.sort_by_key(|(_, header)| header.layout);
    for (path, header) in &files {
        let doubts = reader.read(path, header).map_err(|error| error.at(path, None))?;
        reader.report(path, &doubts);
        reader.file += 1;
    }
    reader.run.finish(&files[0].0.with_file_name(&group.prefix).display().to_string())
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, header: &Header) -> Result<Doubts> {
        let visit = match header.layout {
            Layout::Counters | Layout::CounterColumns => return self.counters(path, header),
            Layout::Agents => Self::agent,
            Layout::Calls => Self::call,
            Layout::Kernels => |this: &mut Self, row: &Row| {
                let process = this.process(row, 0)?;
                let kernel = this.kernel(row, process)?;
                this.run.kernel(kernel)
            },
            Layout::Copies => Self::copy,
            Layout::Allocations => Self::allocation,
            Layout::PcSamples => Self::pc_sample,
            Layout::Statistics => return Ok(Doubts::default()),
        };
        for_each_row(path, header, |row| visit(self, row))
    }

    fn report(&mut self, path: &Path, doubts: &Doubts) {
        let path = path.display();
        if let (Some(rounding), Some(process)) = (&doubts.rounding, self.process) {
            let finding = if rounding.is_certain {
                let reason = format!("a spreadsheet has rounded the times in {path}");
                self.run.lose(process, "exact times", &reason, rounding.times);
                "a spreadsheet has rounded the times from here on\n\
                 Import the file as the profiler wrote it."
            } else {
                "every time from here on ends in 0: either the GPU's clock gave that, or a \
                 spreadsheet has rounded them to 10 ns"
            };
            self.run.out.notes.push(format!("{path}, line {}: {finding}", rounding.line));
        }
        if let Some(line) = doubts.unfinished_line {
            let note = format!("{path}, line {line}: it has no line end, and may be cut short");
            self.run.out.notes.push(note);
        }
    }

    fn identity(&mut self, row: &Row) -> Result<Identity> {
        Ok(match (row.text(Column::Guid), row.int(Column::Pid)?) {
            ("", Some(pid)) => Identity::Pid(pid),
            ("", None) => Identity::File(self.file),
            (guid, _) => Identity::Guid(self.run.out.name(guid)?),
        })
    }

    /// Most files do not name the process. Their threads or their companions tell it.
    fn process(&mut self, row: &Row, earlier_runs: usize) -> Result<i64> {
        let (identity, tid) = (self.identity(row)?, row.id(Column::Tid)?);
        let is_anonymous = matches!(identity, Identity::File(_)) && earlier_runs == 0;
        let of_thread = tid.and_then(|tid| self.owners.get(&tid)).filter(|_| is_anonymous);
        let key = (identity, earlier_runs);
        let process = match of_thread.or(self.processes.get(&key)) {
            Some(&process) => process,
            None => {
                let known = self.run.processes.len();
                let is_the_first = match self.prefix {
                    "" => {
                        known == 1
                            && tid.is_none()
                            && row.header.place(Column::KernelName).is_none()
                    }
                    _ => known > 0,
                };
                // By default, rocprofv3's prefix is the pid.
                let pid = row.int(Column::Pid)?.or(self.prefix.parse().ok()).unwrap_or(0);
                let process = match is_anonymous && is_the_first {
                    true => 0,
                    false => self.run.process(ProcessRow { pid, ..Default::default() })?,
                };
                self.processes.insert(key, process);
                process
            }
        };
        if let Some(tid) = tid {
            self.owners.entry(tid).or_insert(process);
            within_limit(self.owners.len() - 1, "threads")?;
        }
        self.process = Some(process);
        Ok(process)
    }

    /// Takes `Agent 2`, `2` and `GPU 0`.
    fn device(&self, row: &Row, column: Column) -> Result<Option<i64>> {
        let text = row.text(column);
        let (word, digits) = text.split_at(text.find(|it: char| !it.is_alphabetic()).unwrap_or(0));
        let is = |known: &str| word.eq_ignore_ascii_case(known);
        match number::whole(digits.trim()) {
            _ if text.is_empty() => Ok(None),
            Some(index) if is("gpu") || is("cpu") => Ok(self.agents.of_type(is("gpu"), index)),
            Some(node) if is("agent") || is("") => Ok(Some(node)),
            _ => Err(row.wrong(column.name(), text, "an agent")),
        }
    }

    fn agent(&mut self, row: &Row) -> Result<()> {
        row.int(Column::Node)?;
        let mut agent = Agent::default();
        for name in PROPERTIES.split(' ') {
            let Some(place) = row.header.names.iter().position(|it| same_name(it, name)) else {
                continue;
            };
            let text = row.cell(place);
            let value = match number::whole(text) {
                _ if is_text(name) => Value::from(text),
                Some(value) => Value::from(value as u64),
                None if text.is_empty() => continue,
                None => return Err(row.wrong(&row.header.names[place], text, "a whole number")),
            };
            agent.properties.insert(name.into(), value);
        }
        self.agents.describe(&mut self.run, None, &agent).map(drop)
    }

    fn call(&mut self, row: &Row) -> Result<()> {
        let domain = row.text(Column::Domain);
        // Spaces around a message are the program's own.
        let is_message = domain.get(..6).is_some_and(|it| it.eq_ignore_ascii_case("marker"));
        let name = if is_message { Row::verbatim } else { Row::text }(row, Column::Function);
        let call = ApiCallRow {
            process: self.process(row, 0)?,
            tid: row.id(Column::Tid)?,
            name: self.run.out.name(name)?,
            start_ns: row.needed_time(Column::Start)?,
            end_ns: row.time(Column::End)?,
            correlation_id: row.id(Column::Correlation)?,
            ..Default::default()
        };
        region(&mut self.run, domain, "", call)
    }

    fn kernel(&mut self, row: &Row, process: i64) -> Result<KernelRow> {
        let (name, symbol) = kernel_name(self.run.out, row.text(Column::KernelName))?;
        let device = self.device(row, Column::Agent)?.or(self.device(row, Column::Gpu)?);
        self.agents.mention(&mut self.run, process, device, true)?;
        let queue = row.int(Column::Queue)?;
        let mut kernel = KernelRow {
            process,
            tid: row.id(Column::Tid)?,
            device,
            stream: row.int(Column::Stream)?.or(queue),
            queue,
            dispatch_id: row.int(Column::Dispatch)?,
            kernel_id: row.int(Column::KernelId)?,
            name,
            symbol,
            start_ns: id(row.time(Column::Start)?),
            end_ns: id(row.time(Column::End)?),
            correlation_id: row.id(Column::Correlation)?,
            block_x: row.int(Column::BlockX)?,
            block_y: row.int(Column::BlockY)?,
            block_z: row.int(Column::BlockZ)?,
            registers: row.int(Column::Registers)?,
            scalar_registers: row.int(Column::ScalarRegisters)?,
            accumulation_registers: row.int(Column::AccumulationRegisters)?,
            shared_bytes: row.int(Column::Shared)?,
            scratch_bytes: row.int(Column::Scratch)?,
            ..Default::default()
        };
        let threads = [row.int(Column::GridX)?, row.int(Column::GridY)?, row.int(Column::GridZ)?];
        set_grid_in_threads(&mut kernel, threads);
        Ok(kernel)
    }

    fn copy(&mut self, row: &Row) -> Result<()> {
        let transfer = CopyRow {
            process: self.process(row, 0)?,
            tid: row.id(Column::Tid)?,
            stream: row.int(Column::Stream)?,
            queue: row.int(Column::Queue)?,
            bytes: row.int(Column::Bytes)?,
            start_ns: row.time(Column::Start)?,
            end_ns: row.time(Column::End)?,
            correlation_id: row.id(Column::Correlation)?,
            source_device: self.device(row, Column::SourceAgent)?,
            destination_device: self.device(row, Column::DestinationAgent)?,
            ..Default::default()
        };
        copy(&mut self.run, &mut self.agents, row.text(Column::Direction), transfer)
    }

    fn allocation(&mut self, row: &Row) -> Result<()> {
        let change = AllocationRow {
            process: self.process(row, 0)?,
            tid: row.id(Column::Tid)?,
            device: self.device(row, Column::Agent)?,
            address: row.id(Column::Address)?,
            bytes: row.int(Column::Bytes)?,
            time_ns: row.needed_time(Column::Start)?,
            end_ns: row.time(Column::End)?,
            correlation_id: row.id(Column::Correlation)?,
            stream: row.int(Column::Stream)?,
            queue: row.int(Column::Queue)?,
            flags: row.int(Column::Flags)?,
            ..Default::default()
        };
        let operation = [row.text(Column::Kind), row.text(Column::Operation)].join(" ");
        allocation(&mut self.run, &self.agents, &operation, change)
    }

    fn pc_sample(&mut self, row: &Row) -> Result<()> {
        let sample = PcSampleRow {
            process: self.process(row, 0)?,
            time_ns: row.needed_time(Column::SampleTime)?,
            dispatch_id: row.id(Column::Dispatch)?,
            correlation_id: row.id(Column::Correlation)?,
            exec_mask: row.int(Column::ExecMask)?,
            instruction: self.run.out.name(row.text(Column::Instruction))?,
            source: self.run.out.name(row.text(Column::Comment))?,
            issued: row.int(Column::Issued)?,
            instruction_type: self.run.out.name(row.text(Column::InstructionType))?,
            stall_reason: self.run.out.name(row.text(Column::StallReason))?,
            waves: row.int(Column::Waves)?,
            ..Default::default()
        };
        self.run.pc_sample(&sample)
    }
}
