//! The library that is injected into a profiled program: the engine, the back ends and the recorder.
//!
//! `wavetap record` preloads it, and names it in each runtime's own variable for tools. The back
//! ends export their entry points themselves. Until a runtime comes up, the probe only adds the
//! process to the journal: it starts no thread and loads no tool. It never handles a signal.
//!
//! Internal to wavetap: nothing here is a stable interface.

mod capture;
mod counting;
mod origins;
mod python;
mod ranges;
mod recorder;
mod selection;
mod switching;
mod tools;
mod visit;
mod writers;

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Once;

use wavetap_engine::table::{self, Table};
use wavetap_engine::{Context, Tool, contain, warn};
use wavetap_journal::{JOURNAL_VARIABLE, Journal, Reader};
// Nothing here calls it, and its entry points must still be linked.
use wavetap_opencl as _;

/// How `wavetap-sdk` finds the engine of the process.
#[unsafe(no_mangle)]
extern "C" fn wavetap_engine(version: u32) -> Option<&'static Table> {
    begin();
    table::entry(version)
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = begin;

extern "C" fn begin() {
    static BEGUN: Once = Once::new();
    contain(|| {
        BEGUN.call_once(|| {
            let Some(path) = std::env::var_os(JOURNAL_VARIABLE) else { return };
            let path = Path::new(&path);
            match Journal::attach(path) {
                Ok(journal) if writers::is_omitted(journal.settings()) => {
                    journal.settings().clock.select();
                    writers::begin(journal);
                    watch_forks_and_exit();
                }
                Ok(journal) => _ = record(journal).inspect_err(|cause| not_recording(path, cause)),
                // The recording is over, and this process has merely inherited its variables.
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => not_recording(path, &cause),
            }
        });
        // Where nothing is recorded, as when `librocprofiler-sdk.so.1` has loaded the probe.
        wavetap_engine::on_first_runtime(wavetap_rocprofiler::start_tools);
    });
}

fn not_recording(journal: &Path, cause: &dyn std::fmt::Display) {
    // The header alone may fit where the whole journal does not, as under `ulimit -v`.
    let _ = Reader::open(journal).map(|journal| journal.count_absent_process());
    warn(format_args!("process {} is not being recorded: {cause}", std::process::id()));
}

/// Gives the context that runs during pauses too.
fn record(journal: &'static Journal) -> Result<&'static Context, wavetap_engine::Error> {
    let settings = journal.settings();
    settings.clock.select();
    let context = Context::new(Tool::lasting("recorder")?)?;
    table::set_recorder(context);

    // What later events cannot be understood without is recorded during pauses too.
    let always = context.sibling()?;
    recorder::subscribe(context, always, settings)?;
    if let Some(range) = &settings.capture_range {
        capture::subscribe(always, range)?;
    }
    counting::subscribe(context, &settings.counting, settings.naming)?;
    always.start()?;

    writers::begin(journal);
    switching::begin(context, journal);
    wavetap_engine::on_first_runtime(|| {
        switching::follow();
        tools::load(&writers::settings().tools);
        origins::first_runtime();
        wavetap_rocprofiler::start_tools();
    });
    origins::begin(settings.origins);
    wavetap_amd::watch_hip();
    watch_forks_and_exit();
    Ok(always)
}

fn watch_forks_and_exit() {
    // SAFETY: the handlers are plain functions of a library that is never unloaded.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
        libc::atexit(at_exit);
    }
}

/// Registered before the program's own handlers, and so run after them.
extern "C" fn at_exit() {
    contain(|| {
        wavetap_engine::finish_backends();
        writers::exiting();
    });
}

// A child has only the forking thread, so no other may hold a lock of ours at the fork.
extern "C" fn before_fork() {
    counting::HISTORY.hold();
    switching::STATE.hold();
    writers::POOL.hold();
}

extern "C" fn after_fork() {
    // SAFETY: `before_fork` ran on this thread.
    unsafe {
        writers::POOL.release();
        switching::STATE.release();
        counting::HISTORY.release();
    }
}

extern "C" fn in_child() {
    after_fork();
    contain(|| {
        writers::forked();
        switching::forked();
        counting::forked();
        visit::forked();
        origins::forked();
    });
}
