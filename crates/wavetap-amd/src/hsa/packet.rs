//! The packets in a compute queue.

use super::functions::Handle;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// Of vendor packets: a buffer of commands, a wait for a value, and a note to an interceptor.
const KNOWN_FORMATS: [u8; 3] = [1, 2, MARKER];
const MARKER: u8 = 0xfe;

/// In the header: the packet starts only when all before it are complete.
const WAITS_FOR_EARLIER: u16 = 1 << 8;
/// In the header: how far the packet's writes are made visible.
const RELEASE_SCOPE: u16 = 3 << 11;

/// The fields are named as in a dispatch. Every packet has the header and the signal.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Packet {
    header: u16,
    /// A vendor packet has its format in the low byte.
    setup: u16,
    group: [u16; 3],
    reserved: u16,
    /// In threads, not in groups.
    pub(super) grid: [u32; 3],
    pub(super) scratch_bytes: u32,
    pub(super) shared_bytes: u32,
    pub(super) kernel_object: u64,
    rest: [u64; 2],
    pub(super) signal: Handle,
}

const _: () = assert!(size_of::<Packet>() == 64);

#[derive(PartialEq, Eq)]
pub(super) enum Sort {
    Dispatch,
    /// It is no work, and may have a signal.
    Control,
    /// It never reaches the device.
    Note,
    Unknown,
}

impl Packet {
    pub(super) fn sort(&self) -> Sort {
        match (self.header as u8, self.setup as u8) {
            (DISPATCH, _) => Sort::Dispatch,
            (VENDOR, MARKER) | (INVALID, _) => Sort::Note,
            (BARRIER_AND | BARRIER_OR, _) => Sort::Control,
            (VENDOR, format) if KNOWN_FORMATS.contains(&format) => Sort::Control,
            _ => Sort::Unknown,
        }
    }

    /// The groups of a dispatch, and the threads in each.
    pub(super) fn geometry(&self) -> ([u32; 3], [u32; 3]) {
        let block = self.group.map(u32::from);
        ([0, 1, 2].map(|axis| self.grid[axis].div_ceil(block[axis].max(1))), block)
    }

    /// A barrier that completes `signal` once all before it are complete.
    pub(super) fn barrier(signal: Handle) -> Self {
        Self { header: u16::from(BARRIER_AND) | WAITS_FOR_EARLIER, signal, ..Self::default() }
    }

    /// A barrier that holds its queue until `signal` is 0.
    pub(super) fn gate(signal: Handle) -> Self {
        let mut words = [0_u64; 8];
        (words[0], words[1]) = (Self::barrier(0).header.into(), signal);
        // SAFETY: a packet is 64 bytes of integers, without padding.
        unsafe { std::mem::transmute(words) }
    }

    /// The same, to start only when all before it are complete.
    pub(super) fn in_order(self) -> Self {
        Self { header: self.header | WAITS_FOR_EARLIER, ..self }
    }

    pub(super) fn completing(self, signal: Handle) -> Self {
        Self { signal, ..self }
    }

    /// Gives a packet from aqlprofile the header that it lacks.
    pub(super) fn commands(self) -> Self {
        Self { header: VENDOR.into(), signal: 0, ..self }.in_order()
    }

    /// A barrier that follows this packet and does for the program what its signal would have.
    pub(super) fn relay(&self) -> Self {
        let barrier = Self::barrier(self.signal);
        Self { header: barrier.header | self.header & RELEASE_SCOPE, ..barrier }
    }
}
