//! What RCCL's calls move, and among whom.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;

use wavetap_engine::lock;
use wavetap_model::{Collective, CollectiveOperation as Operation, Kind, Ticks};

use crate::api::{self, Values};

/// `ncclSuccess`, and `ncclInProgress` from a communicator that does not block.
const ACCEPTED: [i64; 2] = [0, 7];
/// By `ncclDataType_t`.
const TYPE_BYTES: [u64; 12] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];

/// Parameters are given by their index.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Moves { operation: Operation, count: usize, data_type: usize, communicator: usize },
    Joins,
    JoinsAll,
    Splits,
    Leaves,
}

impl Role {
    pub(crate) fn of(name: &str) -> Option<Self> {
        let (operation, [count, data_type, communicator]) = match name.strip_prefix("nccl")? {
            "CommInitRank" | "CommInitRankConfig" => return Some(Self::Joins),
            "CommInitAll" => return Some(Self::JoinsAll),
            "CommSplit" => return Some(Self::Splits),
            "CommDestroy" | "CommAbort" => return Some(Self::Leaves),
            "AllGather" => (Operation::ALL_GATHER, [2, 3, 4]),
            "AllReduce" | "AllReduceWithBias" => (Operation::ALL_REDUCE, [2, 3, 5]),
            "AllToAll" | "AlltoAll" => (Operation::ALL_TO_ALL, [2, 3, 4]),
            "AllToAllv" | "AlltoAllv" => (Operation::ALL_TO_ALL_V, [1, 6, 7]),
            "Broadcast" => (Operation::BROADCAST, [2, 3, 5]),
            "Gather" => (Operation::GATHER, [2, 3, 5]),
            "Reduce" => (Operation::REDUCE, [2, 3, 6]),
            "ReduceScatter" => (Operation::REDUCE_SCATTER, [2, 3, 5]),
            "Scatter" => (Operation::SCATTER, [2, 3, 5]),
            "Send" => (Operation::SEND, [1, 2, 4]),
            "Recv" => (Operation::RECEIVE, [1, 2, 4]),
            _ => return None,
        };
        Some(Self::Moves { operation, count, data_type, communicator })
    }
}

/// One rank's end of a communicator.
#[derive(Clone, Copy, Default)]
struct Member {
    /// The same in every rank, as it follows from what they were all given. Zero if unknown.
    id: u64,
    /// Zero if unknown.
    ranks: u64,
    collectives: u64,
    splits: u64,
}

/// By handle.
static MEMBERS: Mutex<BTreeMap<u64, Member>> = Mutex::new(BTreeMap::new());

/// Ranks compare these across hosts, so it is keyed alike everywhere.
fn digest(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value).max(1)
}

/// Follows a call that has returned. This goes on during pauses, so that ranks agree on `sequence`.
pub(crate) fn exit(role: Role, values: Values<'_>, status: Option<i64>) {
    if status.is_some_and(|status| ACCEPTED.contains(&status)) {
        // SAFETY: RCCL has accepted the call.
        unsafe { follow(role, values) };
    }
}

/// # Safety
/// The pointers among `values` are as RCCL requires them.
unsafe fn follow(role: Role, values: Values<'_>) -> Option<()> {
    // SAFETY: as for this function; each use below names an array of at least `count` words.
    let words = |index, count: u64| unsafe {
        let start = values.word(index).filter(|&address| address != 0)?;
        Some(std::slice::from_raw_parts(start as *const u64, count as usize))
    };
    let mut members = lock(&MEMBERS);
    let mut join = |handles: &[u64], id, ranks| {
        members.extend(handles.iter().map(|&it| (it, Member { id, ranks, ..Member::default() })));
    };
    match role {
        Role::Joins => join(words(0, 1)?, digest(values.bytes(2)?), values.word(1)?),
        Role::JoinsAll => {
            let id = digest((std::process::id(), Ticks::now()));
            join(words(0, values.word(1)?)?, id, values.word(1)?);
        }
        Role::Splits => {
            let parent = members.entry(values.word(0)?).or_default();
            parent.splits += 1;
            let id = digest((parent.id, parent.splits, values.word(1)?));
            let id = if parent.id == 0 { 0 } else { id };
            members.insert(words(3, 1)?[0], Member { id, ..Member::default() });
        }
        Role::Leaves => _ = members.remove(&values.word(0)?),
        Role::Moves { operation, count, data_type, communicator } => {
            let member = members.entry(values.word(communicator)?).or_default();
            // Only two of the ranks take part in these.
            let is_shared = ![Operation::SEND, Operation::RECEIVE].contains(&operation);
            member.collectives += u64::from(is_shared);
            let Member { id, ranks, collectives, .. } = *member;
            drop(members);

            let elements = match operation {
                Operation::ALL_TO_ALL_V => words(count, ranks)
                    .and_then(|counts| counts.iter().copied().reduce(u64::saturating_add)),
                _ => values.word(count),
            };
            let size = TYPE_BYTES.get(values.word(data_type)? as usize);
            let bytes = elements.zip(size).and_then(|(elements, &size)| elements.checked_mul(size));
            let collective = Collective {
                communicator: id,
                sequence: if is_shared { collectives } else { 0 },
                bytes: bytes.unwrap_or(Collective::UNKNOWN),
                operation,
                ranks: ranks as u32,
            };
            api::RCCL.runtime().launch(&[Kind::COLLECTIVE])?.collective(Ticks::now(), &collective);
        }
    }
    Some(())
}
