//! Compute queues, which ROCr lets us stand in front of.
//!
//! The program fills a proxy. When it rings the doorbell, ROCr shows us each packet that is ready,
//! and we write what the device is to get. That is usually on the thread that made the packet. But
//! threads share queues, and packets that found the device's queue full are shown later on ROCr's
//! own thread. So a thread leaves a claim with what it knows when it reserves its slots.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLockReadGuard};

use wavetap_engine::{current_thread, lock};
use wavetap_model::{Device, Kernel, Kind, ThreadId};

use super::agent::Agent;
use super::backlog::{Backlog, Pending, Work};
use super::counting::Counted;
use super::functions::{Functions, Handle, Opaque, Out, PacketWriter, SUCCESS, Status};
use super::origin::{self, Origin};
use super::packet::{Packet, Sort};
use super::signal::Use;
use super::{Session, real, reaper, with};
use crate::{api, hip};

const COOPERATIVE: u32 = 2;
/// How the names begin of the kernels with which HIP copies and fills.
const COPYING_KERNELS: &[u8] = b"__amd_rocclr_";
/// In `hsa_queue_t`.
const ID_AT: u64 = 32;

/// Never freed, since ROCr's thread may be about to show a packet while the queue is destroyed.
pub(super) struct Queue {
    handle: Handle,
    /// The proxy has the same as the device's queue.
    id: u64,
    is_cooperative: bool,
    pub(super) agent: &'static Agent,
    is_counted: AtomicBool,
    stream: u64,
    claims: Mutex<VecDeque<Claim>>,
    pub(super) backlog: Backlog,
}

struct Claim {
    slots: std::ops::Range<u64>,
    thread: ThreadId,
    origin: Option<Arc<Origin>>,
}

pub(super) fn replace(ours: &mut Functions) {
    macro_rules! reserving {
        ($($name:ident),*) => {$(
            unsafe extern "C" fn $name(queue: Handle, count: u64) -> u64 {
                // SAFETY: the arguments are the program's.
                reserve(queue, count, || unsafe { (real().$name)(queue, count) })
            }
            ours.$name = $name;
        )*};
    }
    reserving!(
        hsa_queue_add_write_index_relaxed,
        hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease,
        hsa_queue_add_write_index_scacq_screl
    );
    ours.hsa_queue_create = create;
    ours.hsa_queue_destroy = destroy;
    ours.hsa_amd_profiling_set_profiler_enabled = keep_profiling;
}

/// # Safety
/// `queue` is alive.
pub(super) unsafe fn id_of(queue: Handle) -> u64 {
    // SAFETY: as for this function.
    unsafe { *((queue + ID_AT) as *const u64) }
}

unsafe extern "C" fn create(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: Opaque,
    data: Opaque,
    scratch: u32,
    shared: u32,
    out: Out,
) -> Status {
    let real = real();
    let gpu =
        with(|session| session.agent(agent).filter(|it| it.device.is_some() && !out.is_null()));
    let create = gpu.map_or(real.hsa_queue_create, |_| real.hsa_amd_queue_intercept_create);
    // SAFETY: the arguments are the program's.
    let status = unsafe { create(agent, size, kind, on_error, data, scratch, shared, out) };
    if let (Some(agent), SUCCESS) = (gpu, status) {
        // SAFETY: ROCr has just put a proxy there.
        with(|session| unsafe { session.watch(*out, agent, kind == COOPERATIVE) });
    }
    status
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    let removed = with(|session| {
        let mut queues = session.queues.write().unwrap_or_else(PoisonError::into_inner);
        let queue = queues.extract_if(.., |queue| queue.handle == handle).next()?;
        drop(queues);
        // The program has waited for what it wants. The rest will never run.
        queue.backlog.abandon(session);
        Some((session, queue))
    });
    // A GPU has one cooperative queue for all who ask, and its proxy would take that with it.
    if removed.is_some_and(|(_, queue)| queue.is_cooperative) {
        return SUCCESS;
    }
    // SAFETY: the argument is the program's.
    let status = unsafe { (real().hsa_queue_destroy)(handle) };
    with(|_| {
        let (session, queue) = removed?;
        queue.forget_unseen_packets();
        session.release_scratch(queue.id);
        Some(())
    });
    status
}

unsafe extern "C" fn keep_profiling(queue: Handle, _: i32) -> Status {
    // SAFETY: the queue is the program's.
    unsafe { (real().hsa_amd_profiling_set_profiler_enabled)(queue, 1) }
}

#[inline]
fn reserve(handle: Handle, count: u64, add: impl FnOnce() -> u64) -> u64 {
    let found = with(|session| {
        origin::is_wanted(Kind::KERNEL).then_some(())?;
        let queue = *session.queues().iter().find(|queue| queue.handle == handle)?;
        // Slots are for barriers too. HIP's call tells which to expect; without HIP nothing does.
        let origin = match api::HIP.is_declared() {
            true => hip::expected_kernels(),
            false => session.origin(Kind::KERNEL, queue.stream),
        };
        Some((queue, current_thread(), origin))
    });
    let Some((queue, thread, origin)) = found else { return add() };
    // Under the lock, so that claims are in the order of their slots.
    let mut claims = lock(&queue.claims);
    let first = add();
    claims.push_back(Claim { slots: first..first.wrapping_add(count), thread, origin });
    first
}

unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    first_slot: u64,
    queue: *const c_void,
    writer: PacketWriter,
) {
    // SAFETY: ROCr passes that many packets, and the queue that this was registered with.
    let (packets, queue) =
        unsafe { (std::slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    // SAFETY: the writer takes any packets. It must be called only once for each packet shown.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    let mut output = Output::new();
    for (packet, slot) in packets.iter().zip(first_slot..) {
        if with(|session| queue.translate(session, packet, slot, &mut output)).is_none() {
            output.push(*packet);
        }
    }
    write(&output);
}

pub(super) type Output = smallvec::SmallVec<[Packet; 2]>;

impl Queue {
    pub(super) fn has_unseen_packets(&self) -> bool {
        !lock(&self.claims).is_empty()
    }

    /// Gives whether there were any.
    pub(super) fn forget_unseen_packets(&self) -> bool {
        let claims = std::mem::take(&mut *lock(&self.claims));
        !claims.is_empty()
    }

    /// Adds the packet that makes this queue's kernels count, unless it has had one.
    pub(super) fn enable_counting(&self, enable: Packet, output: &mut Output) {
        if !self.is_counted.swap(true, Relaxed) {
            output.push(enable);
        }
    }

    /// Who reserved the slot, and with which origin.
    fn claim(&self, slot: u64) -> Option<(ThreadId, Option<Arc<Origin>>)> {
        let mut claims = lock(&self.claims);
        while claims.pop_front_if(|claim| claim.slots.end <= slot).is_some() {}
        match claims.pop_front_if(|claim| claim.slots.end == slot + 1) {
            Some(last) => Some((last.thread, last.origin)),
            None => (claims.front().filter(|claim| claim.slots.contains(&slot)))
                .map(|claim| (claim.thread, claim.origin.clone())),
        }
    }

    /// Adds what the device gets for `packet`. `None` if the packet is to follow as it is.
    fn translate(
        &self,
        session: &'static Session,
        packet: &Packet,
        slot: u64,
        output: &mut Output,
    ) -> Option<()> {
        let (claim, sort) = (self.claim(slot), packet.sort());
        if sort != Sort::Note {
            session.signals.reclaim(packet.signal);
        }
        if sort == Sort::Unknown && origin::is_wanted(Kind::KERNEL) {
            api::HSA.runtime().lose("packets", 1, "a queue held a type that wavetap does not know");
        }
        if sort != Sort::Dispatch {
            return None;
        }
        if let Some(enable) = self.agent.counting.enabler() {
            self.enable_counting(enable, output);
        }
        let origin = match claim {
            Some((_, Some(origin))) => origin,
            Some((thread, None)) if thread != current_thread() => {
                session.unseen_origin(self.stream)?
            }
            _ => session.origin(Kind::KERNEL, self.stream)?,
        };
        let symbol = session.symbols.of(packet.kernel_object);
        let origin = origin.for_next(symbol.name.starts_with(COPYING_KERNELS));
        let ((grid, block), (graph, graph_node)) = (packet.geometry(), origin.next_node());
        let mut kernel = Kernel {
            grid,
            block,
            registers: symbol.registers,
            shared_bytes: packet.shared_bytes,
            scratch_bytes: packet.scratch_bytes,
            graph,
            graph_node,
            code_id: symbol.code_id,
            ..Kernel::on(self.agent.device, origin.stream)
        };
        let signal = session.take_signal(Use::Polled, "kernels")?;
        let [scalar_registers, accumulation_registers] = symbol.other_registers;
        let facts = crate::DispatchFacts {
            queue: (self.id as u32).wrapping_add(1),
            kernel_id: symbol.id,
            threads: packet.grid,
            scalar_registers,
            accumulation_registers,
        };
        origin.launch.name_kernel(&symbol.name);
        let counted = facts.during(|| {
            origin.launch.enqueue(&symbol.name, &mut kernel);
            Counted::ask(&origin.launch, &symbol.name, &kernel)
        });
        let timed = [packet.completing(signal), packet.relay()];
        let timed = &timed[..1 + usize::from(packet.signal != 0)];
        if counted.is_some() || api::HSA.runtime().counts_dispatches() {
            session.take_turn(self, timed, counted.as_deref(), output);
        } else {
            output.extend_from_slice(timed);
        }
        let work = Work::Kernel { agent: self.agent.handle, symbol, kernel, facts, counted };
        session.signals.lend(signal, packet.signal);
        self.backlog.push(Pending::new(origin, work, signal, packet.signal));
        reaper::submitted();
        Some(())
    }
}

impl Session {
    pub(super) fn queues(&self) -> RwLockReadGuard<'_, Vec<&'static Queue>> {
        self.queues.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The device of the queue with this id.
    pub(super) fn device_of_queue(&self, id: u64) -> Option<&'static Device> {
        self.queues().iter().find(|queue| queue.id == id)?.agent.device
    }

    /// # Safety
    /// `handle` is a new proxy.
    unsafe fn watch(
        &self,
        handle: Handle,
        agent: &'static Agent,
        is_cooperative: bool,
    ) -> Option<()> {
        // SAFETY: as for this function.
        let (id, stream) = (unsafe { id_of(handle) }, origin::next_stream());
        let (claims, backlog, is_counted) = Default::default();
        let queue: &Queue = Box::leak(Box::new(Queue {
            handle,
            id,
            is_cooperative,
            agent,
            is_counted,
            stream,
            claims,
            backlog,
        }));
        let data = std::ptr::from_ref(queue).cast();
        // SAFETY: as for this function; the handler takes a queue, which is never freed.
        let is_watched = unsafe {
            (self.real.hsa_amd_profiling_set_profiler_enabled)(handle, 1) == SUCCESS
                && (self.real.hsa_amd_queue_intercept_register)(handle, on_packets, data) == SUCCESS
        };
        match is_watched {
            true => self.queues.write().unwrap_or_else(PoisonError::into_inner).push(queue),
            false => {
                api::HSA.runtime().lose("kernels", 0, "ROCr refused to show a queue's packets")
            }
        }
        Some(())
    }
}
