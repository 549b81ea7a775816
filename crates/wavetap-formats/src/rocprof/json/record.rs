//! The JSON's records, and the tables of names that their numbers refer to.

use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Value, json};
use wavetap_trace::Names;

use crate::rocprof::Domain;
use crate::rocprof::agents::Agent;
use crate::rocprof::records::{Body, Kernel, PcSample, Record, Stamp};

/// The SDK's kinds of buffered record, by number.
const KINDS: &str = "NONE HSA_CORE_API HSA_AMD_EXT_API HSA_IMAGE_EXT_API HSA_FINALIZE_EXT_API \
    HIP_RUNTIME_API HIP_COMPILER_API MARKER_CORE_API MARKER_CONTROL_API MARKER_NAME_API \
    MEMORY_COPY KERNEL_DISPATCH SCRATCH_MEMORY CORRELATION_ID_RETIREMENT RCCL_API OMPT \
    MEMORY_ALLOCATION RUNTIME_INITIALIZATION ROCDECODE_API ROCJPEG_API HIP_STREAM \
    HIP_RUNTIME_API_EXT HIP_COMPILER_API_EXT ROCDECODE_API_EXT KFD_EVENT_PAGE_MIGRATE \
    KFD_EVENT_PAGE_FAULT KFD_EVENT_QUEUE KFD_EVENT_UNMAP_FROM_GPU KFD_EVENT_DROPPED_EVENTS \
    KFD_PAGE_MIGRATE KFD_PAGE_FAULT KFD_QUEUE MARKER_CORE_RANGE_API";

/// The operations that keep the SDK's numbers, without their kind. Others follow as they are met.
const OPERATIONS: [(&str, &str); 4] = [
    ("MEMORY_COPY", "NONE HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE"),
    ("KERNEL_DISPATCH", "NONE ENQUEUE COMPLETE"),
    ("SCRATCH_MEMORY", "NONE ALLOC FREE ASYNC_RECLAIM"),
    ("MEMORY_ALLOCATION", "NONE ALLOCATE VMEM_ALLOCATE FREE VMEM_FREE"),
];

const RANGES: &str = "MARKER_CORE_RANGE_API";
const RANGE_OPERATIONS: [&str; 3] = ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"];

pub(super) struct Strings {
    /// With their operations.
    kinds: Vec<(String, Vec<String>)>,
    names: Names,
    /// By the places of kind and operation in `names`.
    numbers: HashMap<[usize; 2], (usize, usize)>,
    /// Each with its comment.
    instructions: HashMap<(String, String), usize>,
}

impl Default for Strings {
    fn default() -> Self {
        let kinds = KINDS.split(' ').map(|kind| {
            let fixed = OPERATIONS.iter().filter(|it| it.0 == kind).flat_map(|it| it.1.split(' '));
            let ranges = RANGE_OPERATIONS.iter().filter(|_| kind == RANGES).map(|&it| it.into());
            (kind.into(), fixed.map(|it| format!("{kind}_{it}")).chain(ranges).collect())
        });
        let (numbers, instructions) = Default::default();
        Self { kinds: kinds.collect(), names: Names::default(), numbers, instructions }
    }
}

impl Strings {
    fn number(&mut self, kind: &str, operation: &str) -> (usize, usize) {
        let key = [kind, operation].map(|text| self.names.intern(text).index());
        *self.numbers.entry(key).or_insert_with(|| {
            let known = self.kinds.iter().position(|it| it.0 == kind);
            let number = known.unwrap_or(self.kinds.len());
            self.kinds.extend(known.is_none().then(|| (kind.into(), Vec::new())));
            let operations = &mut self.kinds[number].1;
            let known = operations.iter().position(|it| it == operation);
            operations.extend(known.is_none().then(|| operation.into()));
            (number, known.unwrap_or(operations.len() - 1))
        })
    }

    /// The members of `strings`, but for the markers' messages.
    pub(super) fn members(&self) -> [(&'static str, Value); 6] {
        let kinds = self.kinds.iter().map(|it| json!({"kind": it.0, "operations": it.1}));
        let mut instructions: Vec<_> = self.instructions.iter().collect();
        instructions.sort_by_key(|&(_, index)| index);
        [
            ("callback_records", json!([])),
            ("buffer_records", kinds.collect()),
            ("correlation_id", json!({"external": []})),
            ("counters", json!({"dimension_ids": []})),
            ("pc_sample_instructions", instructions.iter().map(|(it, _)| &*it.0).collect()),
            ("pc_sample_comments", instructions.iter().map(|(it, _)| &*it.1).collect()),
        ]
    }
}

/// Writes `record`, with `stamp` in place of its own.
pub(super) fn write(
    out: &mut Vec<u8>,
    record: &Record,
    stamp: Stamp,
    strings: &mut Strings,
) -> io::Result<()> {
    let is_scratch = record.domain == Domain::ScratchMemory;
    // The sizes are those of the C structs.
    let (size, kind, operation) = match &record.body {
        Body::Call { kind, .. } => (64, *kind, record.name),
        &Body::Marker(marker) => (64, RANGES, RANGE_OPERATIONS[marker as usize]),
        Body::Kernel(_) => (184, record.domain.kind(), "KERNEL_DISPATCH_COMPLETE"),
        Body::Copy(_) => (96, record.domain.kind(), record.name),
        Body::Allocation(_) => {
            (if is_scratch { 96 } else { 88 }, record.domain.kind(), record.name)
        }
        Body::PcSample(sample) => return pc_sample(out, record, sample, strings),
        Body::Counters(kernel, readings) => {
            write!(out, r#"{{"thread_id":{},"dispatch_data":{{"size":152,"#, stamp.tid)?;
            times_and_ids(out, stamp, None)?;
            dispatch_info(out, kernel)?;
            out.write_all(br#"},"records":["#)?;
            let values =
                readings.iter().flat_map(|it| it.values.iter().map(move |value| (it, value)));
            for (index, (reading, value)) in values.enumerate() {
                let (comma, id) = (if index == 0 { "" } else { "," }, reading.counter.id);
                write!(
                    out,
                    r#"{comma}{{"counter_id":{{"handle":{id}}},"value":{}}}"#,
                    json!(value)
                )?;
            }
            out.write_all(b"]")?;
            handle(out, "stream_id", kernel.dispatch.stream)?;
            return out.write_all(b"}");
        }
    };
    let ((kind, operation), tid) = (strings.number(kind, operation), stamp.tid);
    write!(out, r#"{{"size":{size},"kind":{kind},"operation":{operation},"thread_id":{tid},"#)?;
    let ancestor = match record.body {
        Body::Call { ancestor, .. } => Some(ancestor),
        Body::Marker(_) => Some(0),
        _ => None,
    };
    times_and_ids(out, stamp, ancestor)?;
    match &record.body {
        Body::Kernel(kernel) => {
            dispatch_info(out, kernel)?;
            handle(out, "stream_id", kernel.dispatch.stream)?;
        }
        Body::Copy(it) => {
            handle(out, "src_agent_id", Agent::handle(it.agents[0]))?;
            handle(out, "dst_agent_id", Agent::handle(it.agents[1]))?;
            handle(out, "src_address", it.addresses[0])?;
            handle(out, "dst_address", it.addresses[1])?;
            handle(out, "stream_id", it.stream)?;
            write!(out, r#","bytes":{}"#, it.bytes)?;
        }
        Body::Allocation(it) => {
            handle(out, "agent_id", Agent::handle(it.agent))?;
            if is_scratch {
                handle(out, "queue_id", it.queue)?;
                write!(out, r#","flags":{}"#, it.flags)?;
            } else {
                handle(out, "stream_id", it.stream)?;
                write!(out, r#","address":"0x{:016x}""#, it.address)?;
            }
            write!(out, r#","allocation_size":{}"#, it.bytes)?;
        }
        _ => {}
    }
    out.write_all(b"}")
}

fn handle(out: &mut Vec<u8>, key: &str, value: i64) -> io::Result<()> {
    write!(out, r#","{key}":{{"handle":{}}}"#, value as u64)
}

fn times_and_ids(out: &mut Vec<u8>, stamp: Stamp, ancestor: Option<i64>) -> io::Result<()> {
    let (Stamp { correlation, start_ns, end_ns, .. }, external) = (stamp, stamp.external as u64);
    write!(out, r#""correlation_id":{{"internal":{correlation},"external":{external}"#)?;
    ancestor.map_or(Ok(()), |ancestor| write!(out, r#","ancestor":{ancestor}"#))?;
    write!(out, r#"}},"start_timestamp":{start_ns},"end_timestamp":{end_ns}"#)
}

fn dispatch_info(out: &mut Vec<u8>, Kernel { agent, dispatch: it, .. }: &Kernel) -> io::Result<()> {
    out.write_all(br#","dispatch_info":{"size":72"#)?;
    handle(out, "agent_id", Agent::handle(*agent))?;
    handle(out, "queue_id", it.queue)?;
    write!(out, r#","kernel_id":{},"dispatch_id":{}"#, it.kernel_id, it.id)?;
    write!(out, r#","private_segment_size":{}"#, it.scratch_bytes)?;
    write!(out, r#","group_segment_size":{}"#, it.shared_bytes)?;
    for (key, [x, y, z]) in [("workgroup_size", it.block), ("grid_size", it.grid)] {
        write!(out, r#","{key}":{{"x":{x},"y":{y},"z":{z}}}"#)?;
    }
    out.write_all(b"}")
}

fn pc_sample(
    out: &mut Vec<u8>,
    record: &Record,
    sample: &PcSample,
    strings: &mut Strings,
) -> io::Result<()> {
    let mut wave = json!({
        "exec_mask": sample.exec_mask as u64,
        "timestamp": record.stamp.start_ns,
        "dispatch_id": sample.dispatch,
        "corr_id": {"internal": record.stamp.correlation, "external": 0},
    });
    if record.domain == Domain::PcStochastic {
        wave["wave_issued"] = sample.issued.into();
        wave["inst_type"] = sample.instruction_type.into();
        wave["wave_cnt"] = sample.waves.into();
        wave["snapshot"] = json!({"stall_reason": sample.stall_reason});
    }
    let next = strings.instructions.len();
    let index = strings.instructions.entry((record.name.into(), sample.comment.into()));
    write!(out, r#"{{"record":{wave},"inst_index":{}}}"#, index.or_insert(next))
}
