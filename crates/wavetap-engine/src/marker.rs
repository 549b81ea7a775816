//! The program's own annotations: nested ranges, free ranges and marks.
//!
//! Ranges are kept even while nobody listens, so that work launched after a context starts still
//! knows the range around it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex};

use wavetap_model::{Detail, MarkerOperation, Text};

use crate::direct::{Direct, Range};
use crate::lock;
use crate::origin::main_thread;
use crate::runtime::Runtime;
use crate::site::Listeners;
use crate::span::Span;
use crate::thread::{Scopes, Thread};

/// Longer names are cut to this, and counted.
pub const MAX_NAME_BYTES: usize = 4096;
/// Ranges beyond these limits are counted as lost.
pub(crate) const MAX_DEPTH: usize = 1024;
const MAX_STARTED: usize = 100_000;
/// A path holds only the latest start/end ranges, so that making it takes a bounded time.
const FREE_IN_PATH: usize = 64;

/// Names a range that may end on any thread. Ids count from 1.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RangeId(pub u64);

/// A span that is reported like a range, and is no part of the path of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside {
    /// A framework's operator. The innermost names the work that is launched in it.
    Operator,
    /// An operator that the thread runs on behalf of one that waits for it.
    Backward,
    /// Something that holds the thread up, such as a garbage collection.
    Interruption,
}

/// A range that waits for [`Runtime::close`].
#[derive(Clone, Copy, Debug)]
pub struct Opened {
    order: u64,
    is_aside: bool,
}

struct Pushed {
    named: Range,
    /// Who is to hear of the pop.
    heard: Heard,
    span: Span,
    /// Means something only among a thread's asides.
    aside: Aside,
    /// How many ranges of the same runtime and domain are below it.
    level: u32,
    order: u64,
}

#[derive(Clone, Copy)]
enum Heard {
    Not,
    Directly(&'static Direct),
    InSpan,
}

impl Pushed {
    #[inline(always)]
    fn is_in(&self, runtime: &Runtime, domain: &[u8]) -> bool {
        let Range { runtime: own, domain: own_domain, .. } = self.named;
        (std::ptr::eq(own, runtime.info) || own.id == runtime.info.id)
            && own_domain.len() == domain.len()
            && (domain.is_empty() || own_domain == domain)
    }

    #[inline(never)]
    fn rename(&mut self, runtime: &Runtime, domain: &'static [u8], name: &[u8]) {
        self.named.rename(runtime.info, domain, runtime.cut(MarkerOperation::PUSH_POP, name));
    }

    #[inline(never)]
    fn enter(&mut self, thread: &Thread, runtime: &Runtime, to: &'static Listeners, depth: usize) {
        let Range { domain, name, .. } = &self.named;
        // SAFETY: the name stays as it is until the range is reused, after its exit.
        unsafe { runtime.describe(&mut self.span, MarkerOperation::PUSH_POP, domain, name, depth) };
        self.heard = Heard::InSpan;
        self.span.enter(thread, to, &const { Text::new(b"push_pop") });
    }

    #[inline(always)]
    fn exit(&mut self) {
        #[inline(never)]
        fn exit(span: &mut Span) {
            span.exit();
        }
        match self.heard {
            Heard::Directly(direct) => (direct.pop)(&mut self.named.memo),
            Heard::InSpan => exit(&mut self.span),
            Heard::Not => {}
        }
    }
}

/// A start/end range, as the thread that started it remembers it.
struct Free {
    name: Arc<[u8]>,
    order: u64,
    is_of_main: bool,
    open: AtomicBool,
}

pub(crate) struct Started(Span, Arc<Free>);

pub(crate) static STARTED: Mutex<BTreeMap<u64, Started>> = Mutex::new(BTreeMap::new());

static START_END_STATE: AtomicU64 = AtomicU64::new(0);

/// Changes after each start and each end, on any thread.
#[inline]
pub(crate) fn start_end_state() -> u64 {
    START_END_STATE.load(Acquire)
}

/// Visits the order and name of those among the latest start/end ranges that the main thread began.
pub(crate) fn for_each_start_end_of_main(mut visit: impl FnMut(u64, &[u8])) {
    let started = lock(&STARTED);
    let latest = started.values().rev().take(FREE_IN_PATH).map(|Started(_, range)| range);
    latest.filter(|range| range.is_of_main).for_each(|range| visit(range.order, &range.name));
}

/// The ranges begun on a thread. Entries of `pushed` past `depth` wait to be reused.
#[derive(Default)]
pub(crate) struct Markers {
    pushed: Vec<Pushed>,
    depth: usize,
    /// Pushes past [`MAX_DEPTH`], whose pops are still to come.
    excess: usize,
    free: Vec<Arc<Free>>,
    /// Counts the ranges of both sorts, to tell which began last.
    begun: u64,
    is_main: bool,
    mark: Span,
}

impl Drop for Markers {
    fn drop(&mut self) {
        if self.is_main {
            main_thread::set_state(0);
            // Another thread may be reading the names.
            std::mem::forget(std::mem::take(&mut self.pushed));
        }
    }
}

impl Markers {
    /// Changes with each beginning on the thread and each pop, and never comes back.
    #[inline]
    pub(crate) fn state(&self) -> u64 {
        self.begun << 16 | self.depth as u64
    }

    pub(crate) fn is_main(&self) -> bool {
        self.is_main
    }

    pub(crate) fn has_pushed(&self) -> bool {
        self.depth > 0
    }

    /// Forgets the latest start/end ranges that have ended. Gives whether any is left.
    pub(crate) fn prune(&mut self) -> bool {
        while self.free.pop_if(|range| !range.open.load(Relaxed)).is_some() {}
        !self.free.is_empty()
    }

    /// Visits the names of the open ranges, in the order in which they began.
    pub(crate) fn for_each_open<'a>(&'a self, mut visit: impl FnMut(&'a [u8])) {
        let is_open = |range: &&Arc<Free>| range.open.load(Relaxed);
        let mut free: Vec<_> = self.free.iter().rev().filter(is_open).take(FREE_IN_PATH).collect();
        for pushed in &self.pushed[..self.depth] {
            while let Some(earlier) = free.pop_if(|range| range.order < pushed.order) {
                visit(&earlier.name);
            }
            visit(&pushed.named.name);
        }
        free.into_iter().rev().for_each(|range| visit(&range.name));
    }

    /// Of a thread's asides: the open operators, the outermost first.
    pub(crate) fn operators(&self) -> impl DoubleEndedIterator<Item = (Aside, &[u8])> {
        let open = self.pushed[..self.depth].iter().map(|range| (range.aside, range.named.name()));
        open.filter(|&(aside, _)| aside != Aside::Interruption)
    }

    /// Shows these ranges to other threads as the main thread's, from now on.
    #[cold]
    pub(crate) fn become_main(&mut self) {
        self.is_main = true;
        main_thread::set_state(0);
        for (position, range) in self.pushed[..self.depth].iter().enumerate() {
            // SAFETY: a name never outgrows its first memory, which `drop` now leaves alone.
            unsafe { main_thread::show(position, range.order, &range.named.name) };
        }
        main_thread::set_state(self.state());
    }

    /// Opens a range inside `outside` others that are not among these.
    #[inline(always)]
    fn push(
        &mut self,
        thread: &Thread,
        runtime: &Runtime,
        domain: &'static [u8],
        name: &[u8],
        outside: usize,
    ) -> Option<&mut Pushed> {
        if self.depth == self.pushed.len() && !self.grow(runtime) {
            return None;
        }
        (self.depth, self.begun) = (self.depth + 1, self.begun + 1);
        let state = self.state();
        let (below, [range, ..]) = self.pushed.split_at_mut(self.depth - 1) else { return None };
        let outer = below.iter().rfind(|outer| outer.is_in(runtime, domain));

        (range.order, range.level) = (self.begun, outer.map_or(0, |outer| outer.level + 1));
        if !range.named.is(runtime.info, domain, name) {
            range.rename(runtime, domain, name);
        }
        if self.is_main {
            // SAFETY: as in `become_main`.
            unsafe { main_thread::show(below.len(), range.order, &range.named.name) };
            main_thread::set_state(state);
        }
        let depth = outside + below.len();
        match runtime.marker_site(MarkerOperation::PUSH_POP).listeners() {
            Some(&Listeners { direct: Some((direct, context)), .. }) => {
                range.heard = Heard::Directly(direct);
                let external = context.stacked_external(thread);
                (direct.push)(&mut range.named, depth as u32, external);
            }
            Some(listeners) => range.enter(thread, runtime, listeners, depth),
            None => range.heard = Heard::Not,
        }
        Some(range)
    }

    /// Closes the innermost range that `is_it`, and gives its level.
    #[inline(always)]
    fn pop(&mut self, is_it: impl Fn(&Pushed) -> bool) -> Option<u32> {
        let below = self.depth.checked_sub(1)?;
        let Some(range) = self.pushed.get_mut(below).filter(|range| is_it(range)) else {
            return self.pop_buried(is_it);
        };
        range.exit();
        let level = range.level;
        self.depth = below;
        if self.is_main {
            main_thread::set_state(self.state());
        }
        Some(level)
    }

    /// The same, for one that is not the innermost of all.
    #[inline(never)]
    fn pop_buried(&mut self, is_it: impl Fn(&Pushed) -> bool) -> Option<u32> {
        let open = &mut self.pushed[..self.depth];
        let position = open.iter().rposition(is_it)?;
        open[position].exit();
        let level = open[position].level;
        open[position..].rotate_left(1);
        self.depth -= 1;
        self.is_main.then(|| self.become_main());
        Some(level)
    }

    #[cold]
    fn grow(&mut self, runtime: &Runtime) -> bool {
        let room = self.pushed.len() < MAX_DEPTH;
        if room {
            self.pushed.push(Pushed {
                span: Span::default(),
                named: Range::new(runtime.info),
                heard: Heard::Not,
                aside: Aside::Interruption,
                level: 0,
                order: 0,
            });
        } else {
            self.excess += 1;
            runtime.lose_marker(MarkerOperation::PUSH_POP, "they were nested more than 1024 deep");
        }
        room
    }
}

/// A `domain` is a name, or empty for the default one. Each has its own nesting.
impl Runtime {
    /// Opens a range on the calling thread. Gives its level in the domain, from 0; `None` inside
    /// a tool or past the limit of nesting.
    #[inline(always)]
    pub fn push_range(&self, domain: &'static [u8], name: &[u8]) -> Option<u32> {
        let thread = Thread::current();
        let markers = &mut thread.scopes.try_borrow_mut().ok()?.markers;
        Some(markers.push(thread, self, domain, name, 0)?.level)
    }

    /// Closes the innermost range of the domain, and gives its level. `None` if there is none.
    #[inline(always)]
    pub fn pop_range(&self, domain: &[u8]) -> Option<u32> {
        let markers = &mut Thread::existing()?.scopes.try_borrow_mut().ok()?.markers;
        if markers.excess > 0 {
            markers.excess -= 1;
            return None;
        }
        markers.pop(move |range| range.is_in(self, domain))
    }

    /// Opens a range that [`close`](Self::close) ends, on this thread and in any order. It is an
    /// ordinary pushed range, unless it is an `aside`.
    #[inline]
    pub fn open(&self, aside: Option<Aside>, domain: &'static [u8], name: &[u8]) -> Option<Opened> {
        let thread = Thread::current();
        let Scopes { markers, asides, .. } = &mut *thread.scopes.try_borrow_mut().ok()?;
        let (stack, outside) = if aside.is_some() { (asides, markers.depth) } else { (markers, 0) };
        let Some(range) = stack.push(thread, self, domain, name, outside) else {
            // No pop will come for it.
            stack.excess = stack.excess.saturating_sub(1);
            return None;
        };
        range.aside = aside.unwrap_or(Aside::Interruption);
        Some(Opened { order: range.order, is_aside: aside.is_some() })
    }

    /// Ends a range that the calling thread [opened](Self::open).
    #[inline]
    pub fn close(&self, opened: Opened) {
        let Ok(mut scopes) = Thread::current().scopes.try_borrow_mut() else { return };
        let stack = if opened.is_aside { &mut scopes.asides } else { &mut scopes.markers };
        stack.pop(|range| range.order == opened.order);
    }

    /// Opens a range that any thread may end. `None` inside a tool or past the limit.
    pub fn start_range(&self, domain: &'static [u8], name: &[u8]) -> Option<RangeId> {
        self.start(domain, name, true)
    }

    /// Like [`start_range`](Self::start_range), for a range that is in no launch's path.
    pub fn start_detached_range(&self, domain: &'static [u8], name: &[u8]) -> Option<RangeId> {
        self.start(domain, name, false)
    }

    fn start(&self, domain: &'static [u8], name: &[u8], encloses: bool) -> Option<RangeId> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let operation = MarkerOperation::START_END;
        let thread = Thread::current();
        let markers = &mut thread.scopes.try_borrow_mut().ok()?.markers;
        if lock(&STARTED).len() >= MAX_STARTED {
            self.lose_marker(operation, "100000 start/end ranges were open at once");
            return None;
        }
        markers.begun += 1;
        let (name, order, is_of_main) =
            (self.cut(operation, name).into(), markers.begun, markers.is_main && encloses);
        let range = Arc::new(Free { name, order, is_of_main, open: true.into() });
        if markers.free.len() == markers.free.capacity() {
            markers.free.retain(|range| range.open.load(Relaxed));
            markers.free.reserve(markers.free.len());
        }
        markers.free.extend(encloses.then(|| range.clone()));

        let mut span = Span::default();
        if let Some(listeners) = self.marker_site(operation).listeners() {
            // SAFETY: `Started` keeps the name beside the span.
            unsafe { self.describe(&mut span, operation, domain, &range.name, markers.depth) };
            span.enter(thread, listeners, &"start_end".into());
        }
        let id = NEXT.fetch_add(1, Relaxed);
        lock(&STARTED).insert(id, Started(span, range));
        START_END_STATE.fetch_add(1, Release);
        Some(RangeId(id))
    }

    /// Closes a range from [`start_range`](Self::start_range). An unknown id is ignored.
    pub fn end_range(&self, id: RangeId) {
        let Some(Started(mut span, range)) = lock(&STARTED).remove(&id.0) else { return };
        range.open.store(false, Relaxed);
        START_END_STATE.fetch_add(1, Release);
        crate::thread::as_tool(|| span.exit());
    }

    /// Marks an instant.
    pub fn mark(&self, domain: &'static [u8], name: &[u8]) {
        let operation = MarkerOperation::MARK;
        let Some(listeners) = self.marker_site(operation).listeners() else { return };
        let thread = Thread::current();
        let Ok(mut scopes) = thread.scopes.try_borrow_mut() else { return };
        let Markers { mark, depth, .. } = &mut scopes.markers;
        let name = self.cut(operation, name);
        // SAFETY: the event is read only during `instant`.
        unsafe { self.describe(mark, operation, domain, name, *depth) };
        mark.instant(thread, listeners, "mark".into());
    }

    /// # Safety
    /// `name` must stay in place until the span's last delivery.
    #[inline]
    unsafe fn describe(
        &self,
        span: &mut Span,
        operation: MarkerOperation,
        domain: &'static [u8],
        name: &[u8],
        depth: usize,
    ) {
        let event = &mut span.event;
        (event.runtime, event.operation, event.depth) = (self.info, operation.0, depth as u32);
        // SAFETY: as for this function.
        unsafe { event.describe(name, domain, Detail::Marker) };
    }

    #[inline]
    fn cut<'a>(&self, operation: MarkerOperation, name: &'a [u8]) -> &'a [u8] {
        if name.len() > MAX_NAME_BYTES && self.marker_site(operation).is_wanted() {
            self.lose("ends of names", 1, "a marker's name is cut at 4096 bytes");
        }
        &name[..name.len().min(MAX_NAME_BYTES)]
    }

    fn lose_marker(&self, operation: MarkerOperation, reason: &str) {
        if self.marker_site(operation).is_wanted() {
            self.lose("markers", 1, reason);
        }
    }
}
