//! Walks the records of a chunk, and pairs beginnings with their ends.

use std::collections::btree_map::Entry;

use wavetap_journal::record::{self, Content, MAX_TEXT_BYTES, Record, TextRef};
use wavetap_journal::{CHUNK_BYTES, ChunkView};
use wavetap_model::{MarkerOperation, Ticks, Timeline};

use super::counting;
use super::devices::DeviceNumbers;
use super::process::{Open, Owner, Process, Rest};
use super::ranges::Ranges;
use super::state::{ChunkContext, State};
use super::tables::Tables;
use crate::Name;
use crate::schema::{RecordingSpanRow, RuntimeInitRow, ThreadRow};

/// More can be open on a thread only if their ends were dropped. The oldest are then closed.
const MAX_OPEN: usize = 4096;
/// The same for the start/end ranges of a process.
const MAX_STARTED: usize = 1 << 17;

pub(super) const DAMAGED: &str = "a part of the journal was damaged";

/// A runtime came up in a recorded process.
#[derive(Clone, Debug)]
pub struct RuntimeUp {
    /// The process.
    pub pid: u32,
    /// The runtime's short name.
    pub runtime: String,
    /// major * 10000 + minor * 100 + patch.
    pub version: u64,
    /// How many times it came up before in the process.
    pub instance: u32,
}

/// Decodes `bytes`, which are those of `chunk` from `offset` on.
pub(super) fn chunk(
    state: &mut State,
    tables: &mut Tables,
    chunk: &ChunkView,
    offset: usize,
    bytes: &[u8],
) {
    state.process(chunk);
    let naming = state.naming;
    let State { cursors, processes, timeline, devices, counting, host, .. } = state;
    let (Some(cursor), Some(process)) =
        (cursors.get_mut(&chunk.index), processes.get_mut(&chunk.process))
    else {
        return;
    };
    let mut decoder = Decoder {
        owner: process.owner(host, tables),
        push_pop: tables.name("push_pop"),
        context: cursor.context.take().unwrap_or_default(),
        open: Vec::new(),
        ranges: Ranges::default(),
        origin: record::Origin::default(),
        process,
        tables,
        timeline,
        devices,
        naming,
        counting,
    };
    let (mut known, mut new) = bytes.split_at(bytes.len().min(cursor.offset - offset));
    while let Some(record) = Record::take(&mut known) {
        match record.content {
            Content::Text(text) => decoder.define(text),
            Content::Thread(_) => decoder.context.tid = record.argument,
            _ => {}
        }
    }
    decoder.swap_open();
    decoder.records(&mut new);
    decoder.swap_open();
    (cursor.offset, cursor.context) = (chunk.published, Some(decoder.context));
    super::process::note_leader(state, chunk.process);
    if !new.is_empty() || offset + bytes.len() < chunk.published {
        damaged(state, chunk);
    }
}

/// Gives up on the rest of a chunk.
pub(super) fn damaged(state: &mut State, chunk: &ChunkView) {
    state.cursors.entry(chunk.index).or_default().offset = CHUNK_BYTES;
    state.process(chunk).lose("records", None, DAMAGED);
}

pub(super) struct Decoder<'a> {
    pub(super) process: &'a mut Process,
    pub(super) counting: &'a mut counting::Shared,
    pub(super) tables: &'a mut Tables,
    timeline: &'a Timeline,
    pub(super) devices: &'a mut DeviceNumbers,
    pub(super) naming: wavetap_journal::Naming,
    pub(super) owner: Owner,
    push_pop: Option<Name>,
    pub(super) context: ChunkContext,
    /// The stack of the present thread, taken out of `process` to spare a look-up per record.
    open: Vec<Open>,
    ranges: Ranges,
    /// Of the work in the next record.
    pub(super) origin: record::Origin,
}

impl Decoder<'_> {
    /// Takes all sound records. Ranges come by the million, so they have a loop of their own.
    fn records(&mut self, bytes: &mut &[u8]) {
        let mut rest = *bytes;
        loop {
            if let Some((token, range, tail)) = record::take_if(&mut rest) {
                let open = self.range(token, &range, self.push_pop, tail.map(u64::cast_signed));
                let mut after = rest;
                match record::take_if(&mut after) {
                    Some((ended, record::End { end }, _)) if ended == token => {
                        let end_ns = self.time(end);
                        self.ranges.close(&open, self.tables, self.owner, end_ns, None);
                        rest = after;
                    }
                    _ => self.begin(open),
                }
            } else if let Some((token, record::End { end }, tail)) = record::take_if(&mut rest) {
                self.end(token, end, tail.map(u64::cast_signed));
            } else {
                self.ranges.flush(self.tables, self.owner);
                *bytes = rest;
                let Some(record) = Record::take(bytes) else { return };
                self.record(record);
                rest = bytes;
            }
        }
    }

    #[inline(always)]
    fn end(&mut self, token: u32, end: u64, result: Option<i64>) {
        // It has no beginning if that was before a fork.
        if let Some(position) = self.open.iter().rposition(|open| open.token == token) {
            let end_ns = self.time(end);
            self.ranges.close(&self.open[position], self.tables, self.owner, end_ns, result);
            if position + 1 == self.open.len() {
                self.open.pop();
            } else {
                self.open.remove(position);
            }
        }
    }

    fn record(&mut self, Record { argument, content, tail }: Record<'_>) {
        let Owner { host, pid, process } = self.owner;
        let tail = tail.map(|tail| tail as i64);
        match content {
            Content::Text(text) => {
                if text.len() == MAX_TEXT_BYTES {
                    self.process.lose("ends of texts", Some(1), "a text is cut at 61440 bytes");
                }
                self.define(text);
            }
            Content::Launching(launching) => self.launching(&launching),
            Content::Piece(piece) => self.piece(&piece),
            Content::Call(call) => {
                let rest = Rest::Call {
                    correlation_id: id(call.correlation),
                    ancestor_id: id(call.ancestor),
                    kernel: None,
                };
                self.begin(self.open(argument, call.start, call.runtime, call.name, tail, rest));
            }
            Content::Push(range) => self.begin(self.range(argument, &range, self.push_pop, tail)),
            Content::End(record::End { end }) => self.end(argument, end, tail),
            Content::Start(record::Start { range }) => {
                let kind = self.constant(MarkerOperation::START_END.name());
                let open = self.range(argument, &range, kind, tail);
                match self.process.stopped_ns.remove(&argument) {
                    Some(end_ns) => open.close(self.tables, self.owner, Some(end_ns), None),
                    None => _ = self.process.started.insert(argument, open),
                }
                if self.process.started.len() > MAX_STARTED
                    && let Some((_, oldest)) = self.process.started.pop_first()
                {
                    oldest.close(self.tables, self.owner, None, None);
                }
            }
            Content::Stop(record::Stop { end }) => {
                let end_ns = self.ns(end);
                match self.process.started.remove(&argument) {
                    Some(open) => open.close(self.tables, self.owner, Some(end_ns), None),
                    None => _ = self.process.stopped_ns.insert(argument, end_ns),
                }
            }
            Content::Mark(record::Mark { range }) => {
                let kind = self.constant(MarkerOperation::MARK.name());
                let mark = self.range(0, &range, kind, tail);
                mark.close(self.tables, self.owner, Some(mark.start_ns), None);
            }
            Content::Origin(origin) => self.origin = origin,
            Content::Kernel(kernel) => {
                let row = self.kernel(&kernel, argument, tail);
                self.tables.push(&row);
            }
            Content::HsaKernel(kernel) => self.hsa_kernel(&kernel, argument, tail),
            Content::Launched(record::Launched { kernels, runtime, .. }) => {
                self.process.unseen.add(self.text(runtime), kernels.into());
            }
            Content::Awaited(record::Awaited { names, .. }) => {
                self.process.unseen.names = self.string(names);
                self.process.unseen.are_overdue = argument != 0;
            }
            Content::Transfer(copy) => self.copy(&copy, argument, tail),
            Content::Allocation(allocation) => self.allocation(&allocation, argument, tail),
            Content::Collective(collective) => self.collective(&collective, argument, tail),
            Content::Thread(record::Thread { name, .. }) => {
                self.swap_open();
                self.context.tid = argument;
                let (tid, name) = (argument.into(), self.text(name));
                if let Entry::Vacant(thread) = self.process.threads.entry(argument) {
                    thread.insert(Vec::new());
                    self.tables.push(&ThreadRow { host, pid, process, tid, name });
                }
                self.swap_open();
            }
            Content::ThreadExit(_) => {
                self.open
                    .drain(..)
                    .for_each(|open| open.close(self.tables, self.owner, None, None));
                self.process.threads.remove(&self.context.tid);
            }
            Content::ProcessStart(start) => {
                let arguments = self.string(start.command);
                let words = shlex::try_join(arguments.split_terminator('\0'));
                self.process.command = words.ok().filter(|command| !command.is_empty());
                self.process.start_ns = self.time(start.time);
                (self.process.parent_pid, self.process.rank) =
                    (Some(start.parent_pid.into()), tail);
                (self.process.world_size, self.process.is_omitted) =
                    (id(argument), start.omitted != 0);
            }
            Content::ProcessExit(exit) => self.process.exit_ns = self.time(exit.time),
            Content::RecordingSpan(span) if span.start == span.end => {
                self.process.paused_ns = self.time(span.start);
            }
            Content::RecordingSpan(span) => {
                let (start_ns, end_ns) = (self.ns(span.start), self.time(span.end));
                let Process { span_began_ns, span_ended_ns, .. } = self.process;
                let latest = if end_ns.is_some() { span_ended_ns } else { span_began_ns };
                *latest = Some(start_ns).max(*latest);
                if end_ns.is_some() {
                    self.tables.push(&RecordingSpanRow { host, pid, process, start_ns, end_ns });
                }
            }
            Content::RuntimeInit(init) => self.runtime_init(&init),
            Content::Device(record::Device { device, .. }) => {
                self.process.has_device = true;
                self.device(device);
            }
            Content::Loss(loss) => {
                let (what, reason) = (self.string(loss.what), self.string(loss.reason));
                self.process.lose(&what, Some(loss.count).filter(|&count| count != 0), &reason);
            }
        }
    }

    /// A call that launches several kernels is named after the first.
    #[inline]
    fn launching(&mut self, launching: &record::Launching) {
        let name = self.text(launching.kernel).map(|name| self.demangle(name));
        for open in self.open.iter_mut().rev() {
            if let Rest::Call { correlation_id, kernel, .. } = &mut open.rest
                && *correlation_id == Some(launching.correlation as i64)
            {
                *kernel = kernel.or(name);
                return;
            }
        }
    }

    /// Takes the present thread's stack out of the process, or puts it back.
    fn swap_open(&mut self) {
        if !self.open.is_empty() {
            self.process.threads.entry(self.context.tid).or_default();
        }
        if let Some(open) = self.process.threads.get_mut(&self.context.tid) {
            std::mem::swap(open, &mut self.open);
        }
    }

    #[inline]
    fn begin(&mut self, open: Open) {
        if self.open.len() >= MAX_OPEN {
            self.open.remove(0).close(self.tables, self.owner, None, None);
        }
        self.open.push(open);
    }

    #[inline(always)]
    fn open(
        &self,
        token: u32,
        start: u64,
        runtime: TextRef,
        name: TextRef,
        external_id: Option<i64>,
        rest: Rest,
    ) -> Open {
        let (runtime, name) = (self.text(runtime), self.text(name));
        Open {
            token,
            tid: self.context.tid,
            start_ns: self.ns(start),
            runtime,
            name,
            external_id,
            rest,
        }
    }

    #[inline(always)]
    fn range(
        &self,
        token: u32,
        range: &record::Push,
        kind: Option<Name>,
        external_id: Option<i64>,
    ) -> Open {
        let rest = Rest::Marker { kind, domain: self.text(range.domain), depth: range.depth };
        self.open(token, range.start, range.runtime, range.name, external_id, rest)
    }

    fn runtime_init(&mut self, init: &record::RuntimeInit) {
        let Owner { host, pid, process } = self.owner;
        let record::RuntimeInit { version, instance, .. } = *init;
        self.tables.push(&RuntimeInitRow {
            host,
            pid,
            process,
            tid: id(self.context.tid),
            runtime: self.text(init.runtime),
            version: id(version),
            instance: Some(instance.into()),
            time_ns: self.ns(init.time),
        });
        let (pid, runtime) = (self.process.pid, self.string(init.runtime));
        self.tables.runtimes.push(RuntimeUp { pid, runtime, version, instance });
    }

    fn define(&mut self, text: &[u8]) {
        self.context.texts.push(self.tables.names.intern(&String::from_utf8_lossy(text)));
    }

    #[inline]
    pub(super) fn text(&self, reference: TextRef) -> Option<Name> {
        self.context.texts.get(usize::from(reference.0).checked_sub(1)?).copied()
    }

    fn string(&self, reference: TextRef) -> String {
        self.text(reference)
            .map(|name| self.tables.names.text(name).to_string())
            .unwrap_or_default()
    }

    pub(super) fn constant(&mut self, text: Option<&str>) -> Option<Name> {
        self.tables.name(text?)
    }

    #[inline(always)]
    pub(super) fn ns(&self, ticks: u64) -> i64 {
        self.timeline.unix_ns(Ticks(ticks))
    }

    #[inline(always)]
    pub(super) fn time(&self, ticks: u64) -> Option<i64> {
        (ticks != 0).then(|| self.ns(ticks))
    }
}

/// A number for which zero stands for "none".
#[inline]
pub(super) fn id(number: impl Into<u64>) -> Option<i64> {
    Some(number.into() as i64).filter(|&number| number != 0)
}
