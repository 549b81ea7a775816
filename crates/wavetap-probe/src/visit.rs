//! Records a stretch of a running process that has loaded the probe itself, as Python's
//! `wavetap.record` does. Each stretch goes to a journal of its own, and leaves children out.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use wavetap_engine::{Context, contain, lock, table, warn};
use wavetap_journal::Journal;
use wavetap_model::RuntimeInfo;

use crate::{recorder, switching, writers};

/// The context that runs during pauses too, once a stretch has been recorded.
static ALWAYS: OnceLock<&'static Context> = OnceLock::new();
static IS_VISITING: AtomicBool = AtomicBool::new(false);

const JOINED: c_int = 0;
const BUSY: c_int = 1;
const FAILED: c_int = 2;

#[unsafe(no_mangle)]
extern "C" fn wavetap_has_journal() -> c_int {
    writers::has_journal().into()
}

/// # Safety
/// `journal` is a terminated path.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_join(journal: *const c_char) -> c_int {
    static JOINING: Mutex<()> = Mutex::new(());
    // SAFETY: as for this function.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(journal) }.to_bytes());
    let join = || {
        let _alone = lock(&JOINING);
        if writers::has_journal() {
            return BUSY;
        }
        let joined = Journal::attach(path.as_ref()).map_err(|it| it.to_string()).and_then(join);
        joined
            .inspect_err(|cause| warn(format_args!("cannot record: {cause}")))
            .map_or(FAILED, |()| JOINED)
    };
    contain(join).unwrap_or(FAILED)
}

fn join(journal: &'static Journal) -> Result<(), String> {
    let earlier = wavetap_engine::started();
    if let (Some(always), Some(context)) = (ALWAYS.get(), table::recorder()) {
        writers::begin(journal);
        always.start().map_err(|cause| cause.to_string())?;
        switching::begin(context, journal);
    } else {
        let always = crate::record(journal).map_err(|cause| cause.to_string())?;
        ALWAYS.get_or_init(|| always);
    }
    IS_VISITING.store(true, Relaxed);
    recorder::catch_up(&earlier, &wavetap_engine::devices());
    wavetap_cuda::inject_late();
    wavetap_markers::python::runtime();
    if !switching::is_following() {
        switching::follow();
    }
    Ok(())
}

/// Waits a bounded time for the devices' work, as an exit does, and ends the stretch.
#[unsafe(no_mangle)]
extern "C" fn wavetap_leave() {
    contain(|| {
        let always = ALWAYS.get().filter(|_| IS_VISITING.swap(false, Relaxed))?;
        wavetap_engine::finish_backends_for_now();
        switching::set(false);
        name_missed_runtimes();
        let _ = always.stop();
        switching::end();
        writers::exiting();
        writers::end();
        Some(())
    });
}

/// Only CUDA can be hooked after it has started.
fn name_missed_runtimes() {
    let mapped = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mapped = String::from_utf8_lossy(&mapped);
    let started = wavetap_engine::started();
    let is_up = |info: &RuntimeInfo| started.iter().any(|it| it.runtime.id == info.id);
    let signs = [(RuntimeInfo::HSA, "/dev/kfd"), (RuntimeInfo::OPENCL, "/libOpenCL.so")];
    for (info, _) in signs.into_iter().filter(|(info, sign)| mapped.contains(sign) && !is_up(info))
    {
        let reason = format!(
            "the {} was loaded and did not start inside a wavetap.record; run Python under \
             `wavetap record --start-paused`, and call wavetap.resume",
            info.pretty_name.as_str()
        );
        wavetap_markers::python::runtime().inspect(|it| it.lose("device work", 0, &reason));
    }
}

/// In a forked child, which would otherwise keep the trace open for as long as it lives.
pub(crate) fn forked() {
    if IS_VISITING.swap(false, Relaxed) {
        switching::end();
        writers::end();
    }
}
