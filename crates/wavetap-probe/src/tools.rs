//! Loads the libraries that `--tool` named.

use std::error::Error;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use wavetap_engine::warn;

/// What `wavetap_sdk::export_tool!` defines.
type Start = extern "C" fn();

/// Loads them all, then starts each in order. One that is named twice starts once, and one that
/// cannot be loaded is reported and passed over.
pub(crate) fn load(paths: &[PathBuf]) {
    let mut tools: Vec<Start> = Vec::new();
    for path in paths {
        match open(path) {
            Ok(None) => {}
            Ok(Some(start)) if tools.iter().any(|&other| std::ptr::fn_addr_eq(other, start)) => {}
            Ok(Some(start)) => tools.push(start),
            Err(cause) => warn(format_args!("cannot load the tool {}: {cause}", path.display())),
        }
    }
    tools.into_iter().for_each(|start| start());
}

/// Gives `None` for a tool of ROCprofiler-SDK, which is found among the loaded libraries.
fn open(path: &Path) -> Result<Option<Start>, String> {
    // SAFETY: running the library's constructors is what the user asked for.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|error| error.source().unwrap_or(&error).to_string())?;
    // SAFETY: the macro gives the symbol this type.
    let start = unsafe { library.get::<Start>("wavetap_tool_start") }.map(|symbol| *symbol);
    // SAFETY: the symbol is only looked for.
    let is_in_c = unsafe { library.get::<*const ()>("rocprofiler_configure") }.is_ok();
    std::mem::forget(library);
    match start {
        Ok(start) => Ok(Some(start)),
        Err(_) if is_in_c => Ok(None),
        Err(_) => Err("it is not a tool; add `wavetap_sdk::export_tool!` to it".into()),
    }
}
