//! A runtime as its back end declares it: its calls, its devices, and its coming up.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use wavetap_model::{
    CorrelationId, Detail, Device, DeviceDescription, Event, Kind, Loss, MarkerOperation,
    RuntimeId, RuntimeInfo, RuntimeInit, Text, ThreadId, Ticks,
};

use crate::call::Operation;
use crate::registry::registry;
use crate::site::Site;
use crate::thread::{self, current_thread};
use crate::{Backend, Error, Filter, table};

/// A declared runtime. It lives as long as the process.
pub struct Runtime {
    /// Its id and names.
    pub info: &'static RuntimeInfo,
    operations: OnceLock<Box<[Operation]>>,
    /// By [`Kind`]. Calls and markers have a site per operation instead.
    sites: [Site; Kind::ALL.len() + 1],
    marker_sites: [Site; MarkerOperation::ALL.len() + 1],
}

/// One coming-up of a runtime.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Started {
    /// Which runtime.
    pub runtime: &'static RuntimeInfo,
    /// Its version and instance.
    pub init: RuntimeInit,
    /// On which thread.
    pub tid: ThreadId,
    /// When.
    pub time: Ticks,
}

static FIRST_RUNTIME: OnceLock<fn()> = OnceLock::new();

/// Runs `start_up` once, when the first runtime comes up and before anyone is told of it.
pub fn on_first_runtime(start_up: fn()) {
    let _ = FIRST_RUNTIME.set(start_up);
}

/// Other threads wait for the start-up, so that no tool misses their first calls.
fn start_up_once() {
    static START_UP: Once = Once::new();
    static BEGUN_IN: AtomicU32 = AtomicU32::new(0);
    // A tool may bring up a runtime while it starts, and must not wait for itself.
    let (Some(start_up), false) = (FIRST_RUNTIME.get(), thread::in_tool()) else { return };
    // Nor may a forked child wait for a thread of its parent.
    let pid = std::process::id();
    if BEGUN_IN.compare_exchange(0, pid, Relaxed, Relaxed).err().is_none_or(|other| other == pid) {
        thread::as_tool(|| START_UP.call_once_force(|_| start_up()));
    }
}

impl Runtime {
    /// Declares a built-in runtime. Each operation is a name, and whether the call launches,
    /// copies, allocates or waits. No tool's code runs yet.
    pub fn declare<'a>(
        info: &'static RuntimeInfo,
        operations: impl IntoIterator<Item = (&'a str, bool)>,
    ) -> &'static Self {
        Self::declare_hiding(info, operations, 0)
    }

    /// As [`declare`](Self::declare), but keeps the first `hidden` calls from filters that do not
    /// name them. They are reported as something else too, such as markers, and would show twice.
    pub fn declare_hiding<'a>(
        info: &'static RuntimeInfo,
        operations: impl IntoIterator<Item = (&'a str, bool)>,
        hidden: u32,
    ) -> &'static Self {
        // Another library's constructor may get here before the probe's has run.
        table::probe_entry().map(|entry| entry(table::VERSION));
        let runtime: &'static Self = Box::leak(Box::new(Self {
            info,
            operations: OnceLock::new(),
            sites: Default::default(),
            marker_sites: Default::default(),
        }));
        let operation = |((name, is_work), index)| {
            let (site, name) = (Site::default(), Text::leak(name));
            Operation { site, runtime, index, is_work, name, is_hidden: index < hidden }
        };
        runtime.operations.get_or_init(|| operations.into_iter().zip(0..).map(operation).collect());
        let mut registry = registry();
        registry.runtimes.push(runtime);
        registry.publish();
        runtime
    }

    /// Declares a library's own runtime. A name that was declared before keeps its id.
    pub fn declare_named<'a>(
        name: &str,
        pretty_name: &str,
        operations: impl IntoIterator<Item = (&'a str, bool)>,
    ) -> Result<&'static Self, Error> {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
        let is_it = |info: &&RuntimeInfo| info.name.as_str() == name;
        if !(1..=64).contains(&name.len())
            || !name.bytes().all(is_plain)
            || RuntimeInfo::BUILT_IN.iter().any(is_it)
        {
            return Err(Error::InvalidArgument);
        }
        let mut registry = registry();
        let info = registry.declared.iter().copied().find(is_it).unwrap_or_else(|| {
            let upper_case = name.to_uppercase().replace('-', "_");
            let info = Box::leak(Box::new(RuntimeInfo {
                id: RuntimeId(RuntimeId::FIRST_DECLARED.0 + registry.declared.len() as u32),
                name: Text::leak(name),
                operation_name: Text::leak(&format!("RUNTIME_INITIALIZATION_{upper_case}")),
                pretty_name: Text::leak(pretty_name),
            }));
            registry.declared.push(info);
            info
        });
        drop(registry);
        Ok(Self::declare(info, operations))
    }

    /// Lets `backend` follow the listeners, beginning now.
    pub fn attach(&self, backend: &'static dyn Backend) {
        registry().backends.push(backend);
        backend.listeners_changed();
    }

    /// Reports that the runtime is up. The first report in a process starts the loaded tools.
    /// `version` is major * 10000 + minor * 100 + patch.
    pub fn initialized(&self, version: u64) {
        start_up_once();
        let mut registry = registry();
        let earlier = registry.started.iter().filter(|other| other.runtime.id == self.info.id);
        let init = RuntimeInit { version, instance: earlier.count() as u64 };
        let (tid, time) = (current_thread(), Ticks::now());
        registry.started.push(Started { runtime: self.info, init, tid, time });
        drop(registry);
        let name = self.info.name.bytes();
        self.announce_at(time, CorrelationId::NONE, name, &[], Detail::RuntimeInit(&init));
    }

    /// Declares a device that the runtime can use.
    pub fn add_device(&self, description: &DeviceDescription) -> &'static Device {
        let mut registry = registry();
        let device = Device::leak(registry.devices.len() as u32, self.info, description);
        registry.devices.push(device);
        drop(registry);
        self.announce(CorrelationId::NONE, device.name.bytes(), &[], Detail::Device(device));
        device
    }

    /// Reports that `count` events (zero if unknown) went unreported. `what` is a plural noun such
    /// as "kernels", and `reason` a clause that can follow "because".
    #[cold]
    pub fn lose(&self, what: &str, count: u64, reason: &str) {
        let loss = Detail::Loss(&Loss { count });
        self.announce(CorrelationId::NONE, what.as_bytes(), reason.as_bytes(), loss);
    }

    /// The calls, in the order in which they were declared.
    #[inline]
    pub fn operations(&self) -> &[Operation] {
        self.operations.get().map_or(&[], |operations| operations)
    }

    /// The site of a kind other than calls and markers.
    #[inline]
    pub fn site(&self, kind: Kind) -> &Site {
        self.sites.get(kind.0 as usize).unwrap_or(&self.sites[0])
    }

    #[inline]
    pub(crate) fn marker_site(&self, operation: MarkerOperation) -> &Site {
        &self.marker_sites[operation.0 as usize]
    }

    /// Visits each site, with the test of whether a filter wants it.
    pub(crate) fn for_each_site(&self, mut visit: impl FnMut(&Site, &dyn Fn(&Filter) -> bool)) {
        for &kind in Kind::ALL.iter().filter(|&&kind| kind != Kind::CALL && kind != Kind::MARKER) {
            visit(self.site(kind), &|filter| filter.kind == kind);
        }
        for &operation in MarkerOperation::ALL {
            let name = operation.name().unwrap_or_default().as_bytes();
            let wants =
                |filter: &Filter| filter.kind == Kind::MARKER && filter.accepts_operation(name);
            visit(self.marker_site(operation), &wants);
        }
        for call in self.operations() {
            visit(&call.site, &|filter| {
                filter.kind == Kind::CALL
                    && (call.is_work || !filter.work_only)
                    && !(call.is_hidden && filter.operations.is_empty())
                    && filter.accepts_operation(call.name.bytes())
            });
        }
    }

    /// Delivers an instant that has no external id.
    pub(crate) fn announce(&self, id: CorrelationId, name: &[u8], note: &[u8], detail: Detail<'_>) {
        self.announce_at(Ticks::now(), id, name, note, detail);
    }

    fn announce_at(
        &self,
        now: Ticks,
        id: CorrelationId,
        name: &[u8],
        note: &[u8],
        detail: Detail<'_>,
    ) {
        let mut event = Event::new(self.info);
        // SAFETY: all three outlive the event.
        unsafe { event.describe(name, note, detail) };
        let Some(listeners) = self.site(event.kind()).listeners() else { return };
        (event.tid, event.correlation, event.start, event.end) = (current_thread(), id, now, now);
        thread::as_tool(|| listeners.services.iter().for_each(|to| to.deliver(&event, &mut 0)));
    }
}

/// The built-in runtimes and those that libraries have declared, by rising id.
pub fn runtimes() -> Vec<&'static RuntimeInfo> {
    [RuntimeInfo::BUILT_IN, &registry().declared].concat()
}

/// The runtimes that have come up, in order.
pub fn started() -> Vec<Started> {
    registry().started.clone()
}

/// The devices declared so far, in order.
pub fn devices() -> Vec<&'static Device> {
    registry().devices.clone()
}

/// [`devices`], after the back ends have declared all that they can.
pub fn find_devices() -> Vec<&'static Device> {
    let backends = registry().backends.clone();
    thread::as_tool(|| backends.into_iter().for_each(|backend| backend.declare_devices()));
    devices()
}
