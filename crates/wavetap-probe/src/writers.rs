//! Gives each thread its end of the journal.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wavetap_engine::{ForkLock, current_thread};
use wavetap_journal::record::{ProcessExit, ProcessStart, ThreadExit};
use wavetap_journal::{Dropped, Journal, Process, Settings, Writer};
use wavetap_model::ranks::Launched;
use wavetap_model::{Ticks, mask_secrets};

/// How many journals the process has left. A writer from before the last is of no use.
static LEFT: AtomicU32 = AtomicU32::new(0);

pub(crate) struct Pool {
    journal: Option<&'static Journal>,
    /// The process and when it began. A forked child joins only at its first record, since most
    /// go straight on to an exec.
    joined: Option<Process>,
    began: Ticks,
    /// Writers whose threads have ended.
    idle: Vec<Writer>,
}

pub(crate) static POOL: ForkLock<Pool> =
    ForkLock::new(Pool { journal: None, joined: None, began: Ticks::UNKNOWN, idle: Vec::new() });

/// A thread's writer.
pub(crate) struct Local {
    pub(crate) writer: Writer,
    /// [`LEFT`], when the writer was made.
    left: u32,
    /// Pairs the thread's beginnings with their ends.
    pub(crate) last_token: u32,
    /// The counters' plans that the thread has sent.
    pub(crate) plans_sent: Vec<u32>,
}

thread_local! {
    // Empty while it is in use. The engine says when the thread ends.
    static LOCAL: Cell<Option<&'static mut Local>> = const { Cell::new(None) };
}

/// Adds the process to the journal.
pub(crate) fn begin(journal: &'static Journal) {
    let mut pool = POOL.lock();
    (pool.journal, pool.began) = (Some(journal), Ticks::now());
    drop(pool);
    wavetap_engine::on_thread_exit(thread_exiting);
    with(Dropped::Other, |_| ());
}

/// Takes the process out of its journal. It may then begin another.
pub(crate) fn end() {
    let mut pool = POOL.lock();
    LEFT.fetch_add(1, Relaxed);
    pool.idle.clear();
    if let Some(journal) = pool.journal.take() {
        journal.leave(pool.joined.take());
    }
}

pub(crate) fn has_journal() -> bool {
    POOL.lock().journal.is_some()
}

pub(crate) fn settings() -> Settings {
    POOL.lock().journal.map(|journal| journal.settings().clone()).unwrap_or_default()
}

/// The process as the journal knows it, and when it began.
pub(crate) fn process() -> Option<(Process, Ticks)> {
    with(Dropped::Other, |_| ())?;
    let pool = POOL.lock();
    Some((pool.joined?, pool.began))
}

/// Runs `write` with the calling thread's writer. If it cannot have one, `what` is counted as lost.
#[inline(always)]
pub(crate) fn with<T>(what: Dropped, write: impl FnOnce(&mut Local) -> T) -> Option<T> {
    // Found once: in a shared library, each look-up of a thread's variable is a call.
    // SAFETY: it has no destructor, so it lasts as long as the calling thread.
    let place = unsafe { &*std::hint::black_box(LOCAL.with(std::ptr::from_ref)) };
    let local = match place.take() {
        Some(local) if local.left == LEFT.load(Relaxed) => local,
        stale => acquire(what, stale)?,
    };
    let result = write(local);
    place.set(Some(local));
    Some(result)
}

/// Where the calling thread's writer is kept, for [`with_ready`].
pub(crate) fn place() -> usize {
    LOCAL.with(|place| std::ptr::from_ref(place).expose_provenance())
}

/// As [`with`], without the look-up, and only if the thread has its writer already.
///
/// # Safety
/// `place` came from [`place`], on the calling thread.
#[inline(always)]
pub(crate) unsafe fn with_ready<T>(
    place: usize,
    write: impl FnOnce(&mut Local) -> Option<T>,
) -> Option<T> {
    // SAFETY: as for this function, and the variable has no destructor.
    let place: &Cell<Option<&'static mut Local>> =
        unsafe { &*std::ptr::with_exposed_provenance(place) };
    let local = place.take()?;
    let result = if local.left == LEFT.load(Relaxed) { write(local) } else { None };
    place.set(Some(local));
    result
}

#[cold]
fn acquire(what: Dropped, stale: Option<&'static mut Local>) -> Option<&'static mut Local> {
    let mut pool = POOL.lock();
    let Some(journal) = pool.journal else {
        LOCAL.set(stale);
        return None;
    };
    // SAFETY: an earlier call leaked the box, and this is the one reference to it.
    let stale = stale.map(|stale| unsafe { Box::from_raw(stale) });
    // Tokens go on rising, since the end of a range from an earlier journal may be yet to come.
    let (left, last_token) = (LEFT.load(Relaxed), stale.map_or(0, |stale| stale.last_token));
    let is_first = pool.joined.is_none();
    let Some(process) = pool.joined.or_else(|| journal.join().ok()) else {
        journal.count_drop(what);
        return None;
    };
    pool.joined = Some(process);
    let (mut writer, began) = (pool.idle.pop().unwrap_or_else(|| process.writer()), pool.began);
    drop(pool);

    let mut name = [0; 16];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    writer
        .serve(current_thread(), CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes());
    if is_first {
        introduce_process(&mut writer, began, is_omitted(journal.settings()));
    }
    Some(Box::leak(Box::new(Local { writer, left, last_token, plans_sent: Vec::new() })))
}

/// Whether `--ranks` leaves this process out. A forked child does as its parent.
pub(crate) fn is_omitted(settings: &Settings) -> bool {
    static IS_OMITTED: OnceLock<bool> = OnceLock::new();
    let chosen = || settings.ranks.as_ref().zip(Launched::from_environment());
    *IS_OMITTED.get_or_init(|| chosen().is_some_and(|(ranks, it)| !ranks.contains(it.rank.into())))
}

fn introduce_process(writer: &mut Writer, began: Ticks, is_omitted: bool) {
    let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    // Here, since the journal is a part of the trace.
    let arguments = mask_secrets(String::from_utf8_lossy(&command).split_terminator('\0'));
    let command: Vec<u8> = arguments.iter().flat_map(|it| it.bytes().chain([0])).collect();
    let launched = Launched::from_environment();
    let world_size = launched.and_then(|it| it.world_size).unwrap_or(0);
    let parent_pid = std::os::unix::process::parent_id();
    writer.write(Dropped::Other, |chunk| {
        let command = chunk.text(&command)?;
        let start = ProcessStart { time: began.0, parent_pid, command, omitted: is_omitted.into() };
        chunk.put(world_size, &start, launched.map(|it| it.rank.into()))
    });
}

fn thread_exiting() {
    let Some(local) = LOCAL.take() else { return };
    // SAFETY: `acquire` leaked the box, and this was the one reference to it.
    let Local { mut writer, left, .. } = *unsafe { Box::from_raw(local) };
    let exit = ThreadExit { time: Ticks::now().0 };
    writer.write(Dropped::Other, |chunk| chunk.put(0, &exit, None));
    let mut pool = POOL.lock();
    if left == LEFT.load(Relaxed) {
        pool.idle.push(writer);
    }
}

/// Says that the process is ending in order.
pub(crate) fn exiting() {
    if POOL.lock().joined.is_some() {
        let exit = ProcessExit { time: Ticks::now().0 };
        with(Dropped::Other, |to| {
            to.writer.write(Dropped::Other, |chunk| chunk.put(0, &exit, None))
        });
    }
}

/// In a forked child: the chunks are the parent's.
pub(crate) fn forked() {
    LOCAL.take();
    let mut pool = POOL.lock();
    *pool = Pool { journal: pool.journal, joined: None, began: Ticks::now(), idle: Vec::new() };
}
