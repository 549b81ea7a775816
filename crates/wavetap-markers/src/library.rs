//! What NVTX and ROCTx share: a runtime that comes up at its first call, and C's return values.

use std::ffi::c_int;

use wavetap_engine::{ForkOnce, RangeId, Runtime, contain, in_tool};
use wavetap_model::RuntimeInfo;

/// Both interfaces answer a failed push or pop with a negative level.
const NO_LEVEL: c_int = -1;
/// The engine's ids count from 1, so ending this one does nothing.
const NO_RANGE: u64 = 0;

/// One annotation interface. No method panics.
pub(crate) struct Library {
    info: &'static RuntimeInfo,
    version: u64,
    /// The functions that are reported as calls. None of them is work.
    calls: &'static [&'static str],
    /// How many of those, from the first, make markers, and are calls only if named in a filter.
    hidden: u32,
    runtime: ForkOnce<&'static Runtime>,
}

impl Library {
    pub(crate) const fn new(
        info: &'static RuntimeInfo,
        version: u64,
        calls: &'static [&'static str],
    ) -> Self {
        Self { info, version, calls, hidden: 0, runtime: ForkOnce::new() }
    }

    pub(crate) const fn hiding(mut self, calls: u32) -> Self {
        self.hidden = calls;
        self
    }

    /// Runs `body` on the runtime, bringing that up first if need be.
    #[inline(always)]
    pub(crate) fn with<T>(&self, body: impl FnOnce(&'static Runtime) -> Option<T>) -> Option<T> {
        contain(
            #[inline(always)]
            move || body(self.runtime.get().copied().or_else(|| self.bring_up())?),
        )
        .flatten()
    }

    /// Coming up starts the tools, and one of them may annotate on this very thread. It must not
    /// wait for itself, and what a tool calls is not reported anyway.
    #[cold]
    fn bring_up(&self) -> Option<&'static Runtime> {
        let start = || {
            let calls = self.calls.iter().map(|&name| (name, false));
            let runtime = Runtime::declare_hiding(self.info, calls, self.hidden);
            runtime.initialized(self.version);
            runtime
        };
        (!in_tool()).then(|| *self.runtime.get_or_init(start))
    }

    #[inline(always)]
    pub(crate) fn push(&self, domain: &'static [u8], name: &[u8]) -> c_int {
        self.with(|runtime| runtime.push_range(domain, name)).map_or(NO_LEVEL, u32::cast_signed)
    }

    #[inline(always)]
    pub(crate) fn pop(&self, domain: &[u8]) -> c_int {
        self.with(|runtime| runtime.pop_range(domain)).map_or(NO_LEVEL, u32::cast_signed)
    }

    pub(crate) fn start(&self, domain: &'static [u8], name: &[u8]) -> u64 {
        self.with(|runtime| runtime.start_range(domain, name)).map_or(NO_RANGE, |id| id.0)
    }

    pub(crate) fn end(&self, id: u64) {
        self.with(|runtime| {
            runtime.end_range(RangeId(id));
            Some(())
        });
    }

    pub(crate) fn mark(&self, domain: &'static [u8], name: &[u8]) {
        self.with(|runtime| {
            runtime.mark(domain, name);
            Some(())
        });
    }
}
