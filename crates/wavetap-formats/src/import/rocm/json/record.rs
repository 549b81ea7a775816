//! The records of rocprofv3's JSON. They mirror C structs, and differ little between kinds.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::import::error::excerpt;
use crate::import::json::{Raw, Str};

/// A whole number, which may stand in quotes, in hexadecimal, or as `{"handle": 1}`.
#[derive(Clone, Copy, Default)]
pub(super) struct Int(pub(super) Option<i64>);

impl<'de> Deserialize<'de> for Int {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Handle<'a> {
            #[serde(borrow, alias = "value")]
            handle: Raw<'a>,
        }

        let raw = Raw::deserialize(input)?;
        let Some(text) = raw.bare() else { return Ok(Self(None)) };
        let value = raw.int().or_else(|| raw.parse::<Handle>()?.handle.int());
        let wrong = || D::Error::custom(format!("{} is not a whole number", excerpt(text)));
        Ok(Self(Some(value.ok_or_else(wrong)?)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata<'a> {
    pub(super) node: Node,
    pub(super) pid: Int,
    #[serde(borrow)]
    pub(super) init_time: Raw<'a>,
    pub(super) fini_time: Raw<'a>,
    pub(super) command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub(super) hostname: String,
}

/// The names of a kind of record and of its operations.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Kind {
    pub(super) kind: String,
    pub(super) operations: Vec<String>,
}

/// A marker's message, by its correlation id.
#[derive(Deserialize)]
pub(super) struct Message<'a> {
    pub(super) key: Int,
    #[serde(borrow)]
    pub(super) value: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Symbol {
    pub(super) kernel_id: Int,
    pub(super) kernel_name: String,
    pub(super) formatted_kernel_name: String,
    pub(super) sgpr_count: Int,
    pub(super) arch_vgpr_count: Int,
    pub(super) accum_vgpr_count: Int,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counter {
    pub(super) id: Int,
    pub(super) name: String,
    pub(super) description: String,
    pub(super) expression: String,
}

/// A call, a marker, a dispatch, a copy or an allocation.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a record")]
pub(super) struct Record<'a> {
    pub(super) kind: Int,
    pub(super) operation: Int,
    pub(super) thread_id: Int,
    pub(super) correlation_id: Correlation,
    #[serde(borrow)]
    pub(super) start_timestamp: Raw<'a>,
    pub(super) end_timestamp: Raw<'a>,
    pub(super) dispatch_info: Dispatch,
    pub(super) stream_id: Int,
    pub(super) queue_id: Int,
    pub(super) agent_id: Int,
    pub(super) src_agent_id: Int,
    pub(super) dst_agent_id: Int,
    pub(super) src_address: Int,
    pub(super) dst_address: Int,
    #[serde(alias = "allocation_size")]
    pub(super) bytes: Int,
    pub(super) address: Int,
    pub(super) flags: Int,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Correlation {
    pub(super) internal: Int,
    pub(super) external: Int,
    pub(super) ancestor: Int,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Dispatch {
    pub(super) agent_id: Int,
    pub(super) queue_id: Int,
    pub(super) kernel_id: Int,
    pub(super) dispatch_id: Int,
    pub(super) private_segment_size: Int,
    pub(super) group_segment_size: Int,
    pub(super) workgroup_size: Size,
    pub(super) grid_size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Size {
    pub(super) x: Int,
    pub(super) y: Int,
    pub(super) z: Int,
}

/// The counters of one dispatch.
#[derive(Deserialize)]
pub(super) struct Collection<'a> {
    #[serde(borrow)]
    pub(super) dispatch_data: Record<'a>,
    #[serde(default)]
    pub(super) thread_id: Int,
    #[serde(default)]
    pub(super) stream_id: Int,
    pub(super) records: Vec<Reading>,
}

#[derive(Deserialize)]
pub(super) struct Reading {
    pub(super) counter_id: Int,
    pub(super) value: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct PcSample<'a> {
    #[serde(borrow)]
    pub(super) record: Wave<'a>,
    #[serde(default)]
    pub(super) inst_index: Int,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wave<'a> {
    #[serde(borrow)]
    pub(super) timestamp: Raw<'a>,
    pub(super) exec_mask: Int,
    pub(super) dispatch_id: Int,
    pub(super) corr_id: Correlation,
    pub(super) wave_issued: Int,
    pub(super) inst_type: String,
    pub(super) wave_cnt: Int,
    pub(super) snapshot: Snapshot,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Snapshot {
    pub(super) stall_reason: String,
}
