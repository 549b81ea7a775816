//! What each kind of event carries beyond the common fields.
//!
//! None of these points at anything short-lived, except [`CallDetail`], so buffers copy them flat.

use crate::device::Device;
use crate::value::Arguments;

/// Defines a set of named numbers. A Rust enum would not do: a tool built today must survive a
/// number that a later engine adds.
macro_rules! open_enum {
    ($(#[$doc:meta])* $type:ident { $($constant:ident = $number:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $type(pub u32);

        impl $type {
            $(#[doc = concat!("`", $name, "`.")] pub const $constant: Self = Self($number);)*

            /// Every value that has a name.
            pub const ALL: &'static [Self] = &[$(Self::$constant),*];

            /// The name, as the trace spells it.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some($name),)*
                    _ => None,
                }
            }

            /// The value with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == Some(name))
            }
        }
    };
}
pub(crate) use open_enum;

open_enum! {
    /// How a marker was made: by push and pop, by start and end, or as a mark.
    MarkerOperation {
        PUSH_POP = 1 "push_pop",
        START_END = 2 "start_end",
        MARK = 3 "mark",
    }
}

open_enum! {
    /// Where a copy goes. The default value has no name, and stands for "unknown".
    Direction {
        HOST_TO_HOST = 1 "host_to_host",
        HOST_TO_DEVICE = 2 "host_to_device",
        DEVICE_TO_HOST = 3 "device_to_host",
        DEVICE_TO_DEVICE = 4 "device_to_device",
        PEER_TO_PEER = 5 "peer_to_peer",
        MEMSET = 6 "memset",
    }
}

open_enum! {
    /// What happened to a piece of memory.
    AllocationOperation {
        ALLOCATE = 1 "allocate",
        FREE = 2 "free",
        MAP = 3 "map",
        UNMAP = 4 "unmap",
        FAIL = 5 "fail",
    }
}

open_enum! {
    /// A kind of memory. The default value has no name, and stands for "unknown".
    Memory {
        PAGEABLE = 1 "pageable",
        PINNED = 2 "pinned",
        DEVICE = 3 "device",
        ARRAY = 4 "array",
        MANAGED = 5 "managed",
        POOL = 6 "pool",
        SCRATCH = 7 "scratch",
    }
}

open_enum! {
    /// How data moves between ranks.
    CollectiveOperation {
        ALL_GATHER = 1 "all_gather",
        ALL_REDUCE = 2 "all_reduce",
        ALL_TO_ALL = 3 "all_to_all",
        ALL_TO_ALL_V = 4 "all_to_all_v",
        BROADCAST = 5 "broadcast",
        GATHER = 6 "gather",
        REDUCE = 7 "reduce",
        REDUCE_SCATTER = 8 "reduce_scatter",
        SCATTER = 9 "scatter",
        SEND = 10 "send",
        RECEIVE = 11 "receive",
    }
}

/// A runtime came up.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuntimeInit {
    /// major * 10000 + minor * 100 + patch.
    pub version: u64,
    /// How many times this runtime came up before in the process.
    pub instance: u64,
}

/// A call into a runtime.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct CallDetail<'a> {
    /// Empty in buffers, since what they point to is gone by then.
    pub arguments: Arguments<'a>,
    /// The status that the call returned, if `has_result`.
    pub result: i64,
    /// False before the call returns, and for calls that return no status.
    pub has_result: bool,
}

impl CallDetail<'_> {
    /// The status that the call returned.
    pub fn result(&self) -> Option<i64> {
        self.has_result.then_some(self.result)
    }
}

/// A kernel that ran.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// Where it ran.
    pub device: Option<&'static Device>,
    /// The stream or queue, numbered by the runtime within the process.
    pub stream: u64,
    /// Counts from 1 in the process. The engine sets it.
    pub dispatch_id: u64,
    /// Blocks or work-groups along each axis; zeros if unknown.
    pub grid: [u32; 3],
    /// Threads in a block along each axis; zeros if unknown.
    pub block: [u32; 3],
    /// Registers per thread.
    pub registers: u32,
    /// Shared or local data memory per block, static and dynamic.
    pub shared_bytes: u32,
    /// Private memory per thread that is not in registers.
    pub scratch_bytes: u32,
    /// The graph that launched it; zero if none.
    pub graph: u32,
    /// The node in `graph`.
    pub graph_node: u64,
    /// A hash of its machine code, the same in every run; zero if unknown.
    pub code_id: u64,
    /// It ran under counters, so its duration is not that of a normal run.
    pub serialised: bool,
}

impl Kernel {
    /// Stands for "unknown" in `registers`, `shared_bytes` and `scratch_bytes`, which may be zero.
    pub const UNKNOWN: u32 = u32::MAX;

    /// A kernel of which nothing else is known.
    pub fn on(device: Option<&'static Device>, stream: u64) -> Self {
        Self {
            device,
            stream,
            dispatch_id: 0,
            grid: [0; 3],
            block: [0; 3],
            registers: Self::UNKNOWN,
            shared_bytes: Self::UNKNOWN,
            scratch_bytes: Self::UNKNOWN,
            graph: 0,
            graph_node: 0,
            code_id: 0,
            serialised: false,
        }
    }
}

/// A copy or a memset that ran.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Transfer {
    /// The device that did the work.
    pub device: Option<&'static Device>,
    /// The stream or queue, as in [`Kernel`].
    pub stream: u64,
    /// How much was written.
    pub bytes: u64,
    /// From where to where.
    pub direction: Direction,
    /// The memory that was read.
    pub source: Memory,
    /// The memory that was written.
    pub destination: Memory,
    /// The graph that launched it; zero if none.
    pub graph: u32,
    /// The node in `graph`.
    pub graph_node: u64,
}

/// Memory that was obtained or given back.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocation {
    /// None for host memory, and for memory that belongs to no single device.
    pub device: Option<&'static Device>,
    /// The first byte, or the handle where the runtime shows no address.
    pub address: u64,
    /// The size; zero if unknown.
    pub bytes: u64,
    /// What happened.
    pub operation: AllocationOperation,
    /// The kind of memory.
    pub memory: Memory,
}

/// An operation between ranks, as one of them asked for it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Collective {
    /// The group of ranks, with the same value in each; zero if unknown.
    pub communicator: u64,
    /// Counts from 1 those that all ranks of the communicator take part in; zero for the others.
    pub sequence: u64,
    /// The count that the call gave, times the size of an element.
    pub bytes: u64,
    /// Which it is.
    pub operation: CollectiveOperation,
    /// How many ranks the communicator has; zero if unknown.
    pub ranks: u32,
}

impl Collective {
    /// Stands for "unknown" in `bytes`, which may be zero.
    pub const UNKNOWN: u64 = u64::MAX;
}

/// Events that could not be reported.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// How many; zero if unknown.
    pub count: u64,
}
