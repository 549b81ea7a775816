//! A tool that counts kernels and goes by the name of its file, so that copies of one build are
//! different tools. Under the names `fails`, `panics-at-start` and `panics-later` it does that.

use std::error::Error;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_sdk::provider::Provider;
use wavetap_sdk::{Filter, Kernel, Kind, Setup, Timestamp};

wavetap_sdk::export_tool!(name(), start);

fn name() -> &'static str {
    // SAFETY: `dladdr` fills `info` for an address of this library, whose path stays in place.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        assert_ne!(libc::dladdr(name as *const c_void, &mut info), 0);
        CStr::from_ptr(info.dli_fname)
    };
    path.to_str().unwrap().rsplit('/').next().unwrap().trim_end_matches(".so")
}

fn start(tool: &mut Setup) -> Result<(), Box<dyn Error>> {
    static KERNELS: AtomicU64 = AtomicU64::new(0);
    let (name, context) = (name(), tool.context()?);
    tool.callback(context, Filter::new(Kind::KERNEL), move |_, _| {
        KERNELS.fetch_add(1, Relaxed);
        assert_ne!(name, "panics-later");
    })?;
    tool.on_shutdown(move || say(format!("{name}: {} kernels", KERNELS.load(Relaxed))));
    context.start()?;
    assert_ne!(name, "panics-at-start");
    if name == "fails" {
        return Err("its licence has run out".into());
    }
    say(format!("{name}: started as {}", tool.tool().index()));
    Ok(())
}

/// Declares a runtime with the name of the file, and reports one kernel of it.
#[unsafe(no_mangle)]
extern "C" fn run_a_kernel() {
    let provider = Provider::declare(name(), name(), &[]).unwrap();
    provider.initialized(1);
    let now = Timestamp::now();
    provider.launch(&[Kind::KERNEL]).kernel("kernel", now..now, &Kernel::default());
}

/// In one write, since the collector shares the stream.
fn say(line: String) {
    eprint!("{}", line + "\n");
}
