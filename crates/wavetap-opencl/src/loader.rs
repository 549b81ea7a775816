//! The system's OpenCL loader, as the command line uses it.

use std::path::PathBuf;

use wavetap_engine::loaded;
use wavetap_model::DeviceDescription;

use crate::api::Api;
use crate::functions::FUNCTIONS;
use crate::sys::*;
use crate::{Error, device};

const LIBRARY: &str = "libOpenCL.so.1";

/// A device that the loader offers.
#[derive(Clone, Debug)]
pub struct FoundDevice {
    /// As a trace would describe it.
    pub description: DeviceDescription,
    /// False for a CPU or an accelerator.
    pub is_gpu: bool,
    /// The name of the driver.
    pub platform: String,
}

pub(crate) fn load() -> Result<Api, Error> {
    // SAFETY: loading it is what any OpenCL program does.
    let library = unsafe { libloading::Library::new(LIBRARY) }.map_err(Error::NoLoader)?;
    // Drivers keep threads, so it is never unloaded.
    let library = Box::leak(Box::new(library));
    let api = Api::empty();
    for function in FUNCTIONS {
        // SAFETY: the symbol is the function of that name.
        unsafe {
            if let Ok(symbol) = library.get::<*const ()>(function.name) {
                api.set(function.slot, *symbol);
            }
        }
    }
    Ok(api)
}

/// Each device with its platform.
pub(crate) fn handles(api: &Api) -> Result<Vec<(Handle, Handle)>, Error> {
    let platforms = api.platforms();
    if platforms.is_empty() {
        return Err(Error::NoPlatform);
    }
    let devices = |platform| api.devices(platform).into_iter().map(move |it| (it, platform));
    Ok(platforms.into_iter().flat_map(devices).collect())
}

/// The devices of every platform.
pub fn devices() -> Result<Vec<FoundDevice>, Error> {
    let api = load()?;
    let describe = |(device, platform)| FoundDevice {
        description: device::describe(&api, device),
        is_gpu: (api.value::<u64>(Api::clGetDeviceInfo, device, DEVICE_TYPE))
            .is_some_and(|kind| kind & DEVICE_TYPE_GPU != 0),
        platform: api.text(Api::clGetPlatformInfo, platform, PLATFORM_NAME),
    };
    Ok(handles(&api)?.into_iter().map(describe).collect())
}

/// The file that programs get as their loader, unless they bring their own.
pub fn loader_path() -> Result<PathBuf, Error> {
    Ok(loaded::path_of(load()?.get(0)).unwrap_or(LIBRARY.into()))
}

/// Whether the loader would load our layer. There is no way to ask it, but one that does must
/// contain the name of the layer's entry point.
pub fn loader_supports_layers() -> Result<bool, Error> {
    const ENTRY_POINT: &[u8] = b"clInitLayer";
    let path = loader_path()?;
    let file = std::fs::read(&path).map_err(|error| Error::UnreadableLoader(path, error))?;
    Ok(file.windows(ENTRY_POINT.len()).any(|bytes| bytes == ENTRY_POINT))
}
