//! Copies by a copy engine, which pass no queue of ours.
//!
//! Nothing can follow a copy on its engine to pass the news on to the program's signal, as a barrier
//! does for a kernel. ROCr's thread does that, in a handler.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};

use wavetap_model::{Direction, Kind, Memory, Transfer};

use super::backlog::{Pending, Work};
use super::functions::{Functions, Handle, Opaque, SUCCESS, Status};
use super::signal::Use;
use super::{Session, real, reaper, with};

/// By `hsa_amd_copy_direction_t`.
const DIRECTIONS: [Direction; 4] = [
    Direction::HOST_TO_HOST,
    Direction::HOST_TO_DEVICE,
    Direction::DEVICE_TO_HOST,
    Direction::DEVICE_TO_DEVICE,
];

pub(super) fn replace(ours: &mut Functions) {
    ours.hsa_amd_memory_async_copy = linear;
    ours.hsa_amd_memory_async_copy_on_engine = on_engine;
    ours.hsa_amd_memory_async_copy_rect = rectangle;
    ours.hsa_amd_profiling_async_copy_enable = keep_profiling;
}

unsafe extern "C" fn keep_profiling(_: bool) -> Status {
    // SAFETY: any value will do.
    unsafe { (real().hsa_amd_profiling_async_copy_enable)(true) }
}

unsafe extern "C" fn linear(
    to: Opaque,
    to_agent: Handle,
    from: Opaque,
    from_agent: Handle,
    bytes: u64,
    waits: u32,
    wait_for: Opaque,
    signal: Handle,
) -> Status {
    let real = real().hsa_amd_memory_async_copy;
    // SAFETY: the arguments are the program's, but for the signal.
    let submit =
        |signal| unsafe { real(to, to_agent, from, from_agent, bytes, waits, wait_for, signal) };
    timed(signal, |session| session.between(from_agent, to_agent, bytes), submit)
}

unsafe extern "C" fn on_engine(
    to: Opaque,
    to_agent: Handle,
    from: Opaque,
    from_agent: Handle,
    bytes: u64,
    waits: u32,
    wait_for: Opaque,
    signal: Handle,
    engine: u32,
    force: bool,
) -> Status {
    let real = real().hsa_amd_memory_async_copy_on_engine;
    // SAFETY: as above.
    let submit = |signal| unsafe {
        real(to, to_agent, from, from_agent, bytes, waits, wait_for, signal, engine, force)
    };
    timed(signal, |session| session.between(from_agent, to_agent, bytes), submit)
}

unsafe extern "C" fn rectangle(
    to: Opaque,
    to_offset: Opaque,
    from: Opaque,
    from_offset: Opaque,
    extent: *const [u32; 3],
    agent: Handle,
    direction: u32,
    waits: u32,
    wait_for: Opaque,
    signal: Handle,
) -> Status {
    let describe = |session: &Session| {
        // SAFETY: the program passes null or an extent.
        let extent = unsafe { extent.as_ref() }?;
        let bytes = extent.iter().try_fold(1_u64, |bytes, &side| bytes.checked_mul(side.into()))?;
        let (device, direction) =
            (session.agent(agent)?.device, *DIRECTIONS.get(direction as usize)?);
        Some(Transfer { device, bytes, direction, ..Transfer::default() })
    };
    let real = real().hsa_amd_memory_async_copy_rect;
    // SAFETY: as above.
    timed(signal, describe, |signal| unsafe {
        real(to, to_offset, from, from_offset, extent, agent, direction, waits, wait_for, signal)
    })
}

impl Session {
    fn between(&self, from: Handle, to: Handle, bytes: u64) -> Option<Transfer> {
        let (source, destination) = (self.agent(from)?.device, self.agent(to)?.device);
        let direction = match (source, destination) {
            (Some(_), Some(_)) if from != to => Direction::PEER_TO_PEER,
            _ => DIRECTIONS[usize::from(source.is_some()) * 2 + usize::from(destination.is_some())],
        };
        // An engine reaches only host memory that is pinned, if just for this copy.
        let memory = |device: Option<_>| device.map_or(Memory::PINNED, |_| Memory::DEVICE);
        let (device, source, destination) =
            (source.or(destination), memory(source), memory(destination));
        Some(Transfer { device, bytes, direction, source, destination, ..Transfer::default() })
    }
}

fn timed(
    theirs: Handle,
    describe: impl FnOnce(&Session) -> Option<Transfer>,
    submit: impl FnOnce(Handle) -> Status,
) -> Status {
    let prepared = with(|session| {
        session.signals.reclaim(theirs);
        // ROCr refuses a copy without a signal, and never completes an empty one.
        let transfer = describe(session).filter(|transfer| transfer.bytes > 0 && theirs != 0)?;
        let origin = session.origin(Kind::COPY, 0)?.for_next(true);
        let (graph, graph_node) = origin.next_node();
        let transfer = Transfer { stream: origin.stream, graph, graph_node, ..transfer };
        let (ours, is_over) = (session.take_signal(Use::Awaited, "copies")?, Arc::default());
        let work = Work::Copy { transfer, is_over: Arc::clone(&is_over) };
        Some((ours, Relay { theirs, is_over }, Pending::new(origin, work, ours, theirs)))
    });
    let Some((ours, relay, pending)) = prepared else { return submit(theirs) };
    let status = submit(ours);
    with(|session| {
        if status != SUCCESS {
            session.return_signal(Use::Awaited, ours);
            return None;
        }
        session.signals.lend(ours, theirs);
        session.copies.push(pending);
        session.when_complete(ours, move || relay.pass_on());
        reaper::submitted();
        Some(())
    });
    status
}

struct Relay {
    theirs: Handle,
    is_over: Arc<AtomicBool>,
}

impl Relay {
    fn pass_on(self) {
        // First, so that whoever the program's signal wakes finds the copy finished.
        self.is_over.store(true, Release);
        // SAFETY: the program keeps its signal until it has been told.
        unsafe { (real().hsa_signal_subtract_screlease)(self.theirs, 1) };
    }
}
