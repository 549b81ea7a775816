//! Everything that tools and back ends have set up, behind the one lock that events never take.

use std::sync::{Mutex, MutexGuard};

use foldhash::HashMap;
use wavetap_model::{Device, RuntimeInfo};

use crate::backend::Backend;
use crate::buffer::{Buffer, Courier};
use crate::context::{Context, Service};
use crate::runtime::{Runtime, Started};
use crate::site::Listeners;
use crate::tool::Tool;
use crate::{counting, fork, lock};

pub(crate) struct Registry {
    pub(crate) tools: Vec<&'static Tool>,
    pub(crate) contexts: Vec<&'static Context>,
    pub(crate) services: Vec<&'static Service>,
    pub(crate) buffers: Vec<&'static Buffer>,
    pub(crate) couriers: Vec<&'static Courier>,
    pub(crate) runtimes: Vec<&'static Runtime>,
    /// The names that libraries have declared runtimes under.
    pub(crate) declared: Vec<&'static RuntimeInfo>,
    pub(crate) backends: Vec<&'static dyn Backend>,
    pub(crate) started: Vec<Started>,
    pub(crate) devices: Vec<&'static Device>,
    pub(crate) counting: counting::State,
    /// Every list made so far, by the indices of its services. Starting and stopping contexts goes
    /// round the same few lists, so memory stays flat though none is freed.
    lists: Option<HashMap<Vec<usize>, &'static Listeners>>,
}

pub(crate) static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    tools: Vec::new(),
    contexts: Vec::new(),
    services: Vec::new(),
    buffers: Vec::new(),
    couriers: Vec::new(),
    runtimes: Vec::new(),
    declared: Vec::new(),
    backends: Vec::new(),
    started: Vec::new(),
    devices: Vec::new(),
    counting: counting::State::new(),
    lists: None,
});

/// Locks the registry. No code of a tool or a back end may run under the lock.
pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    fork::watch();
    lock(&REGISTRY)
}

/// Makes a change that may alter who listens, and lets the back ends follow it.
pub(crate) fn reconfigure<T>(change: impl FnOnce(&mut Registry) -> T) -> T {
    let mut registry = registry();
    let result = change(&mut registry);
    registry.publish();
    let backends = registry.backends.clone();
    drop(registry);
    backends.iter().for_each(|backend| backend.listeners_changed());
    result
}

impl Registry {
    /// The lists made so far no longer describe their services.
    pub(crate) fn forget_lists(&mut self) {
        self.lists = None;
    }

    /// Brings every site up to date with the running contexts.
    pub(crate) fn publish(&mut self) {
        self.publish_counting();
        let lists = self.lists.get_or_insert_default();
        for runtime in &self.runtimes {
            let candidates: Vec<_> = (self.services.iter().copied().enumerate())
                .filter(|(_, service)| service.context.is_running())
                .filter(|(_, service)| service.filter.accepts_runtime(runtime.info))
                .collect();
            runtime.for_each_site(|site, wanted_by| {
                let (key, services): (Vec<_>, Vec<_>) =
                    candidates.iter().copied().filter(|(_, s)| wanted_by(&s.filter)).unzip();
                let new = || &*Box::leak(Box::new(Listeners::new(&services)));
                site.set((!key.is_empty()).then(|| *lists.entry(key).or_insert_with(new)));
            });
        }
    }
}
