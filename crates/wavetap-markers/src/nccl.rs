//! What NCCL's calls move, and among whom, from the payloads of its NVTX ranges.
//!
//! Each function has a schema id of its own, which NCCL has never changed. The structures did
//! change, when 2.25 put the communicator first, so their fields are found through the schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use wavetap_engine::lock;
use wavetap_model::{Collective, CollectiveOperation as Operation, Kind, Ticks};

use crate::nvtx::NVTX;

pub(crate) const DOMAIN: &[u8] = b"NCCL";

const FIRST_SCHEMA: u64 = 1 << 24;
/// Of `NVTX_PAYLOAD_ENTRY_TYPE_…`.
const INT: u64 = 5;
const UINT64: u64 = 18;
const SIZE: u64 = 22;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Moves(Operation),
    Joins,
    /// The process gets every rank.
    JoinsAll,
    /// The number of ranks in its payload is the parent's.
    Splits,
    Leaves,
}

impl Role {
    fn of(schema: u64) -> Option<Self> {
        Some(match schema.checked_sub(FIRST_SCHEMA)? {
            0 | 11 | 12 | 20 => Self::Joins,
            1 => Self::JoinsAll,
            2 | 3 => Self::Leaves,
            13 => Self::Splits,
            4 => Self::Moves(Operation::ALL_GATHER),
            5 => Self::Moves(Operation::ALL_REDUCE),
            6 => Self::Moves(Operation::BROADCAST),
            7 => Self::Moves(Operation::REDUCE_SCATTER),
            8 => Self::Moves(Operation::REDUCE),
            9 => Self::Moves(Operation::SEND),
            10 => Self::Moves(Operation::RECEIVE),
            16 => Self::Moves(Operation::ALL_TO_ALL),
            17 => Self::Moves(Operation::GATHER),
            18 => Self::Moves(Operation::SCATTER),
            _ => return None,
        })
    }
}

/// Where a payload's fields are.
#[derive(Clone, Copy, Default)]
struct Offsets {
    communicator: Option<usize>,
    bytes: Option<usize>,
    ranks: Option<usize>,
    device: Option<usize>,
}

#[derive(Default)]
struct Communicator {
    /// Zero if unknown.
    ranks: u32,
    /// How many of them are in this process; zero if its creation gave no id.
    here: u32,
    collectives: u64,
}

struct Known {
    schemas: BTreeMap<u64, Offsets>,
    communicators: BTreeMap<u64, Communicator>,
    /// Those for which the process has made any communicator.
    devices: BTreeSet<u32>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    schemas: BTreeMap::new(),
    communicators: BTreeMap::new(),
    devices: BTreeSet::new(),
});

/// Learns a schema from the name, type and offset of each entry.
pub(crate) fn describe<'a>(schema: u64, entries: impl Iterator<Item = (&'a [u8], u64, u64)>) {
    let mut offsets = Offsets::default();
    for (name, value_type, offset) in entries {
        let field = match (name, value_type) {
            (b"NCCL communicator ID", UINT64) => &mut offsets.communicator,
            (b"No. of ranks" | b"No. of devices", INT) => &mut offsets.ranks,
            (b"CUDA device", INT) => &mut offsets.device,
            (_, SIZE) => &mut offsets.bytes,
            _ => continue,
        };
        field.get_or_insert(offset as usize);
    }
    if Role::of(schema).is_some() {
        lock(&KNOWN).schemas.insert(schema, offsets);
    }
}

/// Follows a call. This goes on during pauses, so that ranks agree on `sequence`.
pub(crate) fn follow(schema: u64, payload: &[u8]) -> Option<()> {
    let collective = lock(&KNOWN).follow(schema, payload)?;
    NVTX.with(|runtime| runtime.launch(&[Kind::COLLECTIVE]))?.collective(Ticks::now(), &collective);
    Some(())
}

fn field<const N: usize>(payload: &[u8], offset: Option<usize>) -> Option<[u8; N]> {
    payload.get(offset?..)?.first_chunk().copied()
}

impl Known {
    fn follow(&mut self, schema: u64, payload: &[u8]) -> Option<Collective> {
        let (role, offsets) = (Role::of(schema)?, *self.schemas.get(&schema)?);
        // It is zero while a creation is under way: inside a group, or if that does not block.
        let id = field(payload, offsets.communicator).map_or(0, u64::from_ne_bytes);
        let ranks = field(payload, offsets.ranks).map_or(0, u32::from_ne_bytes);
        self.devices.extend(field(payload, offsets.device).map(u32::from_ne_bytes));
        let mut nameless = Communicator::default();
        let communicator =
            if id == 0 { &mut nameless } else { self.communicators.entry(id).or_default() };
        match role {
            Role::Joins => (communicator.ranks, communicator.here) = (ranks, communicator.here + 1),
            Role::JoinsAll => (communicator.ranks, communicator.here) = (ranks, ranks),
            Role::Splits => communicator.here += 1,
            Role::Leaves if communicator.here <= 1 => _ = self.communicators.remove(&id),
            Role::Leaves => {}
            Role::Moves(operation) => {
                // Several ranks of one process give the same id, so their calls cannot be told apart.
                let is_alone = match communicator.here {
                    0 => self.devices.len() <= 1,
                    here => here == 1,
                };
                let is_shared = ![Operation::SEND, Operation::RECEIVE].contains(&operation);
                communicator.collectives += u64::from(is_shared);
                let is_counted = id != 0 && is_alone && is_shared;
                let bytes = field(payload, offsets.bytes).map(u64::from_ne_bytes);
                return Some(Collective {
                    communicator: id,
                    sequence: if is_counted { communicator.collectives } else { 0 },
                    bytes: bytes.unwrap_or(Collective::UNKNOWN),
                    operation,
                    ranks: communicator.ranks,
                });
            }
        }
        None
    }
}
