//! The records in a chunk.
//!
//! A record is a [`Head`], a body that depends on its type, and perhaps one more word, the tail.
//! Its length is a multiple of 8 bytes. A chunk explains itself: texts are defined in it before
//! their first use, and it begins by naming its thread. So a lost or damaged chunk spoils no other.

use bytemuck::{Pod, Zeroable};

/// Longer texts are cut to this. A record and all of its texts fit an empty chunk.
pub const MAX_TEXT_BYTES: usize = 60 << 10;

/// The type of a text's definition: `argument` bytes follow the head.
pub(crate) const TEXT: u8 = 1;

/// The type of a [`Piece`]: three words of 32 bits, four bytes of padding, and `argument` bytes.
pub(crate) const PIECE: u8 = 32;

/// A part of a [message](crate::message).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    pub(crate) sort: u32,
    /// Where in the message `bytes` begin, and how long that is.
    pub(crate) offset: u32,
    pub(crate) total: u32,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    fn read(len: u32, record: &'a [u8]) -> Option<Self> {
        let (words, bytes) = record.split_first_chunk::<16>()?;
        let [sort, offset, total, _]: [u32; 4] = bytemuck::pod_read_unaligned(words);
        Some(Self { sort, offset, total, bytes: bytes.get(..len as usize)? })
    }
}

/// Begins every record.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Head {
    pub(crate) tag: u8,
    pub(crate) reserved: u8,
    /// The length of the record with its head, in words of 8 bytes.
    pub(crate) words: u16,
    pub(crate) argument: u32,
}

/// The n-th text defined in the chunk, counted from 1. Zero is no text.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct TextRef(pub u16);

/// The body of a record.
pub trait Body: Pod {
    /// Its type, in the head.
    const TAG: u8;
}

macro_rules! records {
    ($($(#[$doc:meta])* $tag:literal $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
            #[expect(missing_docs, reason = "fields mean what the trace's columns mean")]
            pub struct $name { $(pub $field: $type),* }

            impl Body for $name {
                const TAG: u8 = $tag;
            }

            const _: () = assert!(size_of::<$name>().is_multiple_of(8));
        )*

        /// A record's body, by type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(missing_docs, reason = "see the bodies")]
        pub enum Content<'a> {
            /// Defines the next [`TextRef`].
            Text(&'a [u8]),
            Piece(Piece<'a>),
            $($name($name),)*
        }

        #[inline]
        fn content(head: Head, rest: &[u8]) -> Option<(Content<'_>, Option<u64>)> {
            match head.tag {
                TEXT => Some((Content::Text(rest.get(..head.argument as usize)?), None)),
                PIECE => Some((Content::Piece(Piece::read(head.argument, rest)?), None)),
                $($tag => body(rest).map(|(body, tail)| (Content::$name(body), tail)),)*
                _ => None,
            }
        }
    };
}

// Times are ticks, and zero where unknown. A device is the text of its description, in JSON.
records! {
    /// The records that follow are of the thread whose id is the argument.
    2 Thread { name: TextRef, padding: [u16; 3] }
    /// So many more kernels will be reported, or so many fewer.
    56 Launched { kernels: i32, runtime: TextRef, padding: u16 }
    /// The names of some of those that have not been, one to a line. The argument is 1 if they
    /// are overdue.
    57 Awaited { names: TextRef, padding: [u16; 3] }
    /// The thread has ended.
    3 ThreadExit { time: u64 }
    /// The process has joined. `command` has a NUL after each argument; the tail is its rank,
    /// and the argument the number of ranks. `omitted` is 1 if it records no events.
    4 ProcessStart { time: u64, parent_pid: u32, command: TextRef, omitted: u16 }
    /// The process is exiting in order, and its back ends have reported all that they have.
    5 ProcessExit { time: u64 }
    /// Recording went on at `start`, and off at `end` unless that is zero. If they are equal,
    /// it was off when the first runtime came up.
    6 RecordingSpan { start: u64, end: u64 }
    /// A runtime came up.
    7 RuntimeInit { time: u64, version: u64, instance: u32, runtime: TextRef, padding: u16 }
    /// A runtime declared a device.
    8 Device { device: TextRef, padding: [u16; 3] }
    /// A call began. The argument is a token that its [`End`] repeats; the tail, the external id.
    9 Call {
        start: u64, correlation: u64, ancestor: u64, name: TextRef, runtime: TextRef, padding: u32,
    }
    /// The open call of this thread with this id launches this kernel.
    48 Launching { correlation: u64, kernel: TextRef, padding: [u16; 3] }
    /// A push/pop range began. Argument and tail are as for a call.
    10 Push { start: u64, name: TextRef, runtime: TextRef, domain: TextRef, depth: u16 }
    /// The call or push/pop range with this token on this thread ended. The tail is its result.
    11 End { end: u64 }
    /// A start/end range began. Its token is unique in the process.
    12 Start { range: Push }
    /// The start/end range with this token ended, on any thread.
    13 Stop { end: u64 }
    /// An instant was marked. The tail is the external id.
    14 Mark { range: Push }
    /// A kernel ran. The argument is the launching thread, and the tail the external id.
    15 Kernel {
        work: Work, dispatch: u64, stream: u64, graph_node: u64, grid: [u32; 3], block: [u32; 3],
        registers: u32, shared_bytes: u32, scratch_bytes: u32, graph: u32, code_id: u64,
        serialised: u64,
    }
    /// A kernel ran on AMD's HSA. `scalar_registers` is zero if neither sort is known.
    30 HsaKernel {
        kernel: Kernel, threads: [u32; 3], queue: u32, kernel_id: u32, scalar_registers: u16,
        accumulation_registers: u16,
    }
    /// A copy or memset ran. Argument and tail are as for a kernel.
    16 Transfer {
        work: Work, stream: u64, bytes: u64, graph_node: u64, graph: u32, source: u16,
        destination: u16,
    }
    /// Memory was obtained or given back. Argument and tail are as for a kernel.
    17 Allocation { work: Work, address: u64, bytes: u64, memory: u32, padding: u32 }
    /// A back end lost `count` events, or an unknown number if that is zero.
    18 Loss { count: u64, what: TextRef, reason: TextRef, padding: u32 }
    /// A rank asked for an operation between ranks. The argument is the thread, and the tail the time.
    24 Collective {
        correlation: u64, communicator: u64, sequence: u64, bytes: u64, operation: TextRef,
        padding: u16, ranks: u32,
    }
    /// Where the kernel, copy or allocation in the next record came from. The two are published
    /// together. `attribution` is 0 for the thread's own ranges, 1 if inferred, 2 for a capture's.
    40 Origin { path: TextRef, operator: TextRef, stack: TextRef, attribution: u16 }
}

/// What kernels, copies and allocations have in common. `name` is the kernel's or the operation's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[expect(missing_docs, reason = "fields mean what the trace's columns mean")]
pub struct Work {
    pub start: u64,
    pub end: u64,
    pub correlation: u64,
    pub name: TextRef,
    pub runtime: TextRef,
    pub marker: TextRef,
    pub device: TextRef,
}

#[inline(always)]
fn body<T: Pod>(bytes: &[u8]) -> Option<(T, Option<u64>)> {
    let (body, tail) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::pod_read_unaligned(body), tail.first_chunk().copied().map(u64::from_le_bytes)))
}

/// A record, as it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The number in its head.
    pub argument: u32,
    /// Its body.
    pub content: Content<'a>,
    /// The word after its body.
    pub tail: Option<u64>,
}

/// As [`Record::take`], if the record is a `B`: its argument, body and tail. This is much quicker,
/// since no [`Content`] is made.
#[inline(always)]
pub fn take_if<B: Body>(bytes: &mut &[u8]) -> Option<(u32, B, Option<u64>)> {
    let head: Head = bytemuck::pod_read_unaligned(bytes.get(..size_of::<Head>())?);
    if head.tag != B::TAG {
        return None;
    }
    let (record, rest) = bytes.split_at_checked(usize::from(head.words) * 8)?;
    let (body, tail) = body(record.get(size_of::<Head>()..)?)?;
    *bytes = rest;
    Some((head.argument, body, tail))
}

impl<'a> Record<'a> {
    /// Takes the first record off `bytes`. `None`, with `bytes` untouched, if that is damaged or
    /// there is none.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let head: Head = bytemuck::pod_read_unaligned(bytes.get(..size_of::<Head>())?);
        let (record, rest) = bytes.split_at_checked(usize::from(head.words) * 8)?;
        let (content, tail) = content(head, record.get(size_of::<Head>()..)?)?;
        *bytes = rest;
        Some(Self { argument: head.argument, content, tail })
    }
}
