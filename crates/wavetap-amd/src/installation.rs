//! Finds ROCm's libraries for a program that is not linked with them.

use std::env;
use std::path::{Path, PathBuf};

use libloading::Library;
use wavetap_engine::loaded;

use crate::Error;

/// The HIP that a program finds on this machine.
#[derive(Debug)]
pub struct Installation {
    /// Its library.
    pub hip: PathBuf,
    /// major * 10000 + minor * 100; 0 if its file does not say.
    pub version: u64,
}

impl Installation {
    /// Loads HIP, without starting it.
    pub fn find() -> Result<Self, Error> {
        // Only HIP 6 and later have this function.
        function::<unsafe extern "C" fn()>(open(HIP)?, "hipGetDevicePropertiesR0600")?;
        let hip = loaded::named(HIP).ok_or(Error::NoLibrary(HIP))?;
        Ok(Self { version: version_of(&hip), hip })
    }
}

/// Tries whether this user may use the kernel driver.
pub fn open_driver() -> std::io::Result<()> {
    std::fs::File::options().read(true).write(true).open("/dev/kfd").map(drop)
}

pub(crate) const HIP: &str = "libamdhip64.so";

/// From the name of the file itself, such as `libamdhip64.so.6.3.42134`: major * 10000 + minor *
/// 100, or 0 if it has none. Asking a runtime would start it.
pub(crate) fn version_of(library: &Path) -> u64 {
    let read = || {
        let file = library.canonicalize().ok()?;
        let (_, version) = file.file_name()?.to_str()?.split_once(".so.")?;
        let mut parts = version.split('.').map_while(|part| part.parse::<u16>().ok());
        Some(u64::from(parts.next()?) * 10_000 + u64::from(parts.next().unwrap_or(0)) * 100)
    };
    read().unwrap_or(0)
}

/// ROCm's own folder.
pub(crate) fn root() -> PathBuf {
    env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from)
}

/// Loads a library for good: from beside a ROCr that is loaded, the loader's path, or ROCm's folder.
pub(crate) fn open(name: &'static str) -> Result<&'static Library, Error> {
    let beside = loaded::named("libhsa-runtime64").and_then(|it| it.parent().map(Path::to_owned));
    let folders = beside.into_iter().chain([PathBuf::new(), root().join("lib")]);
    let mut paths = folders.flat_map(|folder| {
        ["", ".7", ".6", ".5", ".1"].map(|version| folder.join(format!("{name}{version}")))
    });
    // SAFETY: these are AMD's libraries, whose initialisers ask nothing of us.
    let library = paths.find_map(|path| unsafe { Library::new(path) }.ok());
    Ok(Box::leak(Box::new(library.ok_or(Error::NoLibrary(name))?)))
}

/// `F` must be an `unsafe` function pointer, whose callers vouch for its signature.
pub(crate) fn function<F: Copy>(library: &'static Library, name: &'static str) -> Result<F, Error> {
    // SAFETY: the library is never unloaded, and nothing is called here.
    unsafe { library.get::<F>(name).map(|found| *found).map_err(|_| Error::NoFunction(name)) }
}

/// Declares functions that give a status, to be found in a library by their names.
macro_rules! functions {
    ($visibility:vis $type:ident { $(fn $name:ident($($parameter:ty),* $(,)?);)* }) => {
        #[allow(non_snake_case)]
        $visibility struct $type {
            $($visibility $name: unsafe extern "C" fn($($parameter),*) -> i32,)*
        }

        impl $type {
            fn bind(library: &'static str) -> Result<Self, $crate::Error> {
                let library = $crate::installation::open(library)?;
                Ok(Self { $($name: $crate::installation::function(library, stringify!($name))?,)* })
            }
        }
    };
}

/// Calls one of [`functions`], and makes an error of a status other than 0.
macro_rules! call {
    ($functions:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match ($functions.$name)($($argument),*) {
            0 => Ok(()),
            status => Err($crate::Error::Call(stringify!($name), status)),
        }
    };
}
pub(crate) use {call, functions};
