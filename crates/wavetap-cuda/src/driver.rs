//! The CUDA driver: its version and its devices.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use wavetap_model::DeviceDescription;

use crate::library::{Loaded, call, functions};
use crate::{Error, sys};

pub(crate) const LIBRARY: &str = "libcuda.so.1";

functions! {
    Functions {
        fn cuInit(u32);
        fn cuGetErrorName(c_int, *mut *const c_char);
        fn cuDeviceGetCount(*mut c_int);
        fn cuDeviceGetName(*mut u8, c_int, c_int);
        fn cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
        fn cuDeviceGetAttribute(*mut u32, u32, c_int);
        fn cuDeviceTotalMem_v2(*mut u64, c_int);
        fn cuMemGetAllocationPropertiesFromHandle(*mut c_void, u64);
        fn cuStreamIsCapturing(*mut c_void, *mut u32);
        fn cuGraphGetNodes(*mut c_void, *mut *mut c_void, *mut usize);
        fn cuGraphNodeGetType(*mut c_void, *mut u32);
        fn cuGraphChildGraphNodeGetGraph(*mut c_void, *mut *mut c_void);
        fn cuCtxSynchronize();
        fn cuCtxGetDevice(*mut u32);
        fn cuCtxPushCurrent_v2(*mut c_void);
        fn cuCtxPopCurrent_v2(*mut *mut c_void);
        fn cuFuncGetAttribute(*mut u32, u32, *mut c_void);
        fn cuKernelGetAttribute(*mut u32, u32, *mut c_void, u32);
    }
}

/// The loaded driver, of CUDA 12 or later.
pub struct Driver {
    pub(crate) functions: Functions,
    /// 1000 * major + 10 * minor.
    cuda: u32,
}

impl Driver {
    /// Loads the driver without initializing it.
    pub fn load() -> Result<Self, Error> {
        let library = Loaded::open(Path::new(LIBRARY)).map_err(|_| Error::NoDriver)?;
        let mut cuda = 0;
        // SAFETY: every driver has this function, with this type.
        unsafe {
            library.function::<unsafe extern "C" fn(*mut u32) -> c_int>("cuDriverGetVersion")?(
                &mut cuda,
            )
        };
        if cuda < 12_000 {
            return Err(Error::OldDriver(cuda / 1000));
        }
        Ok(Self { functions: Functions::bind(&library)?, cuda })
    }

    /// Whether this process has called `cuInit`. It loads nothing.
    pub(crate) fn is_initialized() -> bool {
        use libloading::os::unix::{Library, RTLD_LAZY};
        // SAFETY: no code runs for a library that is loaded already, and the call only writes a count.
        unsafe {
            Library::open(Some(LIBRARY), RTLD_LAZY | libc::RTLD_NOLOAD).is_ok()
                && Self::load().is_ok_and(|it| call!(it, cuDeviceGetCount(&mut 0)).is_ok())
        }
    }

    pub(crate) fn major(&self) -> u32 {
        self.cuda / 1000
    }

    /// The newest CUDA that it supports, as major * 10000 + minor * 100.
    pub fn version(&self) -> u64 {
        (self.major() * 10_000 + self.cuda % 1000 * 10).into()
    }

    /// Initializes the driver, and describes the devices that this process can see.
    pub fn devices(&self) -> Result<Vec<DeviceDescription>, Error> {
        // SAFETY: the call takes only flags.
        unsafe { call!(self, cuInit(0)) }?;
        self.devices_once_initialized()
    }

    /// By ordinal.
    pub(crate) fn devices_once_initialized(&self) -> Result<Vec<DeviceDescription>, Error> {
        let mut count = 0;
        // SAFETY: `count` is a valid place for the result.
        unsafe { call!(self, cuDeviceGetCount(&mut count)) }?;
        Ok((0..count).map(|device| self.describe(device)).collect())
    }

    fn describe(&self, device: c_int) -> DeviceDescription {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is a valid place for the result.
            unsafe { call!(self, cuDeviceGetAttribute(&mut value, attribute, device)) }.ok()?;
            Some(value)
        };
        let (mut name, mut uuid, mut memory_bytes) = ([0; 256], [0; 16], 0);
        // SAFETY: each is a valid place for its result.
        let (has_uuid, has_memory) = unsafe {
            let _ = call!(self, cuDeviceGetName(name.as_mut_ptr(), 255, device));
            (
                call!(self, cuDeviceGetUuid_v2(&mut uuid, device)).is_ok(),
                call!(self, cuDeviceTotalMem_v2(&mut memory_bytes, device)).is_ok(),
            )
        };
        let capability = attribute(sys::CAPABILITY_MAJOR).zip(attribute(sys::CAPABILITY_MINOR));
        let pci =
            attribute(sys::PCI_DOMAIN).zip(attribute(sys::PCI_BUS)).zip(attribute(sys::PCI_DEVICE));
        DeviceDescription {
            vendor: "nvidia".into(),
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: capability.map(|(major, minor)| format!("sm_{major}{minor}")),
            uuid: has_uuid.then(|| DeviceDescription::format_uuid(uuid)),
            pci_address: pci
                .map(|((domain, bus), slot)| format!("{domain:04x}:{bus:02x}:{slot:02x}.0")),
            compute_units: attribute(sys::MULTIPROCESSORS),
            warp_size: attribute(sys::WARP_SIZE),
            clock_khz: attribute(sys::CLOCK_KHZ),
            memory_bytes: has_memory.then_some(memory_bytes),
        }
    }

    /// The ordinal of the device that holds the memory of a `cuMemCreate` handle; `None` for the host.
    pub(crate) fn device_of_handle(&self, handle: u64) -> Option<u32> {
        // SAFETY: all zeros is a valid value, and it has the size of the driver's structure.
        let properties = unsafe {
            let mut properties: sys::AllocationProperties = std::mem::zeroed();
            call!(
                self,
                cuMemGetAllocationPropertiesFromHandle((&raw mut properties).cast(), handle)
            )
            .ok()?;
            properties
        };
        (properties.location == sys::ON_DEVICE).then_some(properties.device)
    }

    /// Whether what is launched into the stream goes into a graph. Asking spoils no capture.
    pub(crate) fn is_captured(&self, stream: *mut c_void) -> Option<bool> {
        let mut status = 0;
        // SAFETY: the handle is one that the program is passing to the driver, and `status` is a
        // valid place for the result.
        unsafe { call!(self, cuStreamIsCapturing(stream, &mut status)) }.ok()?;
        Some(status != sys::NOT_CAPTURED)
    }

    /// The nodes of a graph that the driver has just accepted.
    pub(crate) fn nodes(&self, graph: *mut c_void) -> Vec<*mut c_void> {
        let mut count = 0;
        // SAFETY: null asks for the count, and then there is room for that many.
        unsafe {
            let _ = call!(self, cuGraphGetNodes(graph, ptr::null_mut(), &mut count));
            let mut nodes = vec![ptr::null_mut(); count];
            let is_listed = count > 0
                && call!(self, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)).is_ok();
            nodes.truncate(if is_listed { count } else { 0 });
            nodes
        }
    }

    pub(crate) fn node_type(&self, node: *mut c_void) -> Option<u32> {
        let mut sort = 0;
        // SAFETY: the driver has just given or accepted the handle; `sort` is a valid place.
        unsafe { call!(self, cuGraphNodeGetType(node, &mut sort)) }.ok().map(|()| sort)
    }

    pub(crate) fn child_graph(&self, node: *mut c_void) -> Option<*mut c_void> {
        let mut graph = ptr::null_mut();
        // SAFETY: as above.
        unsafe { call!(self, cuGraphChildGraphNodeGetGraph(node, &mut graph)) }.ok().map(|()| graph)
    }

    /// Waits for all work of the thread's context.
    pub(crate) fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the call takes nothing.
        unsafe { call!(self, cuCtxSynchronize()) }
    }

    /// The ordinal of the device of the thread's context.
    pub(crate) fn current_device(&self) -> Option<u32> {
        let mut ordinal = 0;
        // SAFETY: `ordinal` is a valid place for the result.
        unsafe { call!(self, cuCtxGetDevice(&mut ordinal)) }.ok().map(|()| ordinal)
    }

    /// Runs `body` with `context` as the thread's, if the driver still accepts that.
    pub(crate) fn within<T>(&self, context: *mut c_void, body: impl FnOnce() -> T) -> T {
        // SAFETY: the driver checks the handle.
        let is_pushed = unsafe { call!(self, cuCtxPushCurrent_v2(context)) }.is_ok();
        let result = body();
        if is_pushed {
            // SAFETY: that is a valid place for the result.
            let _ = unsafe { call!(self, cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
        }
        result
    }

    /// Of what a launch was given, which may be a `CUfunction` or a `CUkernel`.
    pub(crate) fn function_attribute(
        &self,
        function: *mut c_void,
        attribute: u32,
        ordinal: u32,
    ) -> Option<u32> {
        let mut value = 0;
        // SAFETY: the driver checks the sort of handle, and `value` is a valid place for the result.
        let is_known = unsafe {
            (self.functions.cuFuncGetAttribute)(&mut value, attribute, function) == 0
                || (self.functions.cuKernelGetAttribute)(&mut value, attribute, function, ordinal)
                    == 0
        };
        is_known.then_some(value)
    }

    pub(crate) fn check(&self, function: &'static str, status: c_int) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the call leaves a constant string in `name`, or null.
        let name = unsafe {
            (self.functions.cuGetErrorName)(status, &mut name);
            name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy())
        };
        Err(Error::Failed { function, status: name.map_or(status.to_string(), Into::into) })
    }
}
