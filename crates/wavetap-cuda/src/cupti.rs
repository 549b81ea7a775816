//! The CUPTI library.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use wavetap_engine::loaded;

use crate::library::{Loaded, call, functions};
use crate::{Driver, Error, locate, sys};

pub(crate) type Subscriber = *mut c_void;
pub(crate) type OnCallback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
pub(crate) type Lend = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub(crate) type TakeBack = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

functions! {
    Functions {
        fn cuptiGetResultString(c_int, *mut *const c_char);
        fn cuptiGetCallbackName(u32, u32, *mut *const c_char);
        fn cuptiSubscribe(*mut Subscriber, OnCallback, *mut c_void);
        fn cuptiUnsubscribe(Subscriber);
        fn cuptiEnableCallback(u32, Subscriber, u32, u32);
        fn cuptiActivityRegisterCallbacks(Lend, TakeBack);
        fn cuptiActivityRegisterTimestampCallback(extern "C" fn() -> u64);
        fn cuptiActivitySetAttribute(u32, *mut usize, *mut c_void);
        fn cuptiActivityEnable(u32);
        fn cuptiActivityDisable(u32);
        fn cuptiActivityFlushAll(u32);
        fn cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut u32);
        fn cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize);
        fn cuptiGetGraphNodeId(*mut c_void, *mut u64);
        fn cuptiGetStreamIdEx(*mut c_void, *mut c_void, u8, *mut u32);
    }
}

/// A loaded CUPTI of a version whose records we know.
pub struct Cupti {
    pub(crate) functions: Functions,
    path: PathBuf,
    api: u32,
}

impl Cupti {
    /// Loads the best that fits `driver`.
    pub fn find(driver: &Driver) -> Result<Self, Error> {
        Self::find_up_to(driver.major())
    }

    /// Loads the best, for what needs no driver.
    pub(crate) fn find_any() -> Result<Self, Error> {
        Self::find_up_to(u32::MAX)
    }

    fn find_up_to(major: u32) -> Result<Self, Error> {
        let mut first_error = None;
        for path in locate::candidates(major) {
            match Self::load(&path) {
                Ok(cupti) => return Ok(cupti),
                // A bare name was only a guess.
                Err(Error::Unloadable { .. }) if path.parent() == Some(Path::new("")) => {}
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.unwrap_or(Error::NoCupti))
    }

    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        let library = Loaded::open(path)?;
        let mut api = 0;
        // SAFETY: every release has this function, with this type.
        unsafe {
            library.function::<unsafe extern "C" fn(*mut u32) -> c_int>("cuptiGetVersion")?(
                &mut api,
            )
        };
        // The API counted up from 18 through CUDA 12, and is spelled as the release since 13.0.
        if !matches!(api, 18..100 | 130_000..140_000) {
            return Err(Error::UnsupportedCupti { path: path.into(), api });
        }
        Ok(Self { functions: Functions::bind(&library)?, path: path.into(), api })
    }

    /// The file, or its bare name if the loader found it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file that the loader took.
    pub(crate) fn file(&self) -> PathBuf {
        loaded::path_of(self.functions.cuptiSubscribe as _).unwrap_or_else(|| self.path.clone())
    }

    /// The major version of its CUDA release.
    pub fn major(&self) -> u32 {
        (self.api / 10_000).max(12)
    }

    /// The name of a callback with all its suffixes, such as `cudaLaunchKernel_ptsz_v7000`.
    pub(crate) fn callback_name(&self, domain: u32, id: u32) -> Option<&'static str> {
        let mut name = ptr::null();
        // SAFETY: on success `name` is a constant of the library, which is never unloaded.
        unsafe {
            let is_known = (self.functions.cuptiGetCallbackName)(domain, id, &mut name) == 0;
            (is_known && !name.is_null()).then(|| CStr::from_ptr(name).to_str().ok())?
        }
    }

    /// Hands over the buffers whose records are all complete, or if `forced`, all of them.
    pub(crate) fn flush(&self, forced: bool) -> Result<(), Error> {
        // SAFETY: the call takes only a flag.
        unsafe { call!(self, cuptiActivityFlushAll(if forced { sys::FLUSH_FORCED } else { 0 })) }
    }

    pub(crate) fn check(&self, function: &'static str, status: c_int) -> Result<(), Error> {
        match status as u32 {
            0 => Ok(()),
            sys::MULTIPLE_SUBSCRIBERS => Err(Error::Taken),
            _ => {
                let mut name = c"an unknown CUPTI error".as_ptr();
                // SAFETY: the call leaves a constant string in `name`, or null.
                let name = unsafe {
                    (self.functions.cuptiGetResultString)(status, &mut name);
                    name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy())
                };
                Err(Error::Failed { function, status: name.map_or(status.to_string(), Into::into) })
            }
        }
    }
}
