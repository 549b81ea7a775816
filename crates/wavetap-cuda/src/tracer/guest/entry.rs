//! The functions of CUPTI that the probe stands in for. It is preloaded, so a program that links to
//! CUPTI reaches these. One that asks the library itself for them does not, and nor do we.

use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_engine::{contain, loaded};

use super::{Clock, Subscription};
use crate::calls::MAX_CALLBACKS;
use crate::cupti::{Lend, OnCallback, Subscriber, TakeBack};
use crate::sys;
use crate::tracer::{Tracer, tracer};

const SUCCESS: c_int = 0;

static CAME_FIRST: AtomicBool = AtomicBool::new(false);

/// Whether the program set CUPTI up for itself before we could. It then keeps it.
pub(in crate::tracer) fn came_first() -> bool {
    CAME_FIRST.load(Relaxed)
}

/// Each function runs its body if the tracer is on the CUPTI that the program means, and else calls
/// that CUPTI's own. The body can call the latter too.
macro_rules! stand_in {
    ($(fn $name:ident($($argument:ident: $type:ty),*) = |$tracer:pat_param, $real:pat_param| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            let Some(Some(real)) = contain(|| programs_own(stringify!($name))) else {
                return sys::NOT_INITIALIZED as c_int;
            };
            // SAFETY: the type is that of NVIDIA's headers, and the arguments are the program's.
            let real = || unsafe {
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(real)($($argument),*)
            };
            match contain(shared_tracer).flatten() {
                Some(tracer) => {
                    let ($tracer, $real) = (tracer, real);
                    contain(|| $body).unwrap_or(sys::NOT_INITIALIZED as c_int)
                }
                None => {
                    if stringify!($name) == "cuptiActivityRegisterCallbacks" {
                        CAME_FIRST.store(true, Relaxed);
                    }
                    real()
                }
            }
        }
    )*};
}

stand_in! {
    fn cuptiSubscribe(handle: *mut Subscriber, callback: Option<OnCallback>, argument: *mut c_void) =
        // SAFETY: the program passes a place for the handle, or null.
        |tracer, _| tracer.subscribe_guest(unsafe { handle.as_mut() }, callback, argument);
    fn cuptiSubscribe_v2(handle: *mut Subscriber, callback: Option<OnCallback>, argument: *mut c_void, _names: *mut c_void) =
        // SAFETY: the program passes a place for the handle, or null.
        |tracer, _| tracer.subscribe_guest(unsafe { handle.as_mut() }, callback, argument);
    fn cuptiUnsubscribe(_handle: Subscriber) = |tracer, _| {
        tracer.guest.change_subscription(Option::take);
        SUCCESS
    };
    fn cuptiEnableCallback(on: u32, _handle: Subscriber, domain: u32, id: u32) =
        |tracer, real| tracer.switch_guest(on, std::iter::once((domain, id)), real);
    fn cuptiEnableDomain(on: u32, _handle: Subscriber, domain: u32) =
        |tracer, real| tracer.switch_guest(on, whole(domain), real);
    fn cuptiEnableAllDomains(on: u32, _handle: Subscriber) =
        |tracer, real| tracer.switch_guest(on, (1..MOST_DOMAINS).flat_map(whole), real);
    fn cuptiActivityRegisterCallbacks(lend: Option<Lend>, take_back: Option<TakeBack>) = |tracer, _| {
        lend.zip(take_back).map_or(sys::INVALID_PARAMETER as c_int, |buffers| {
            tracer.guest_registers(buffers);
            SUCCESS
        })
    };
    fn cuptiActivityRegisterTimestampCallback(read: Option<extern "C" fn() -> u64>) = |tracer, _| {
        read.map(Clock::new).map_or(sys::INVALID_PARAMETER as c_int, |clock| {
            tracer.change_guest(|activity| activity.clock = Some(clock));
            SUCCESS
        })
    };
    // Changing where buffers are kept is undefined once records are on.
    fn cuptiActivitySetAttribute(attribute: u32, _size: *mut usize, _value: *mut c_void) =
        |_, real| if attribute == sys::BUFFERS_BY_THREAD { SUCCESS } else { real() };
    fn cuptiActivityEnable(kind: u32) = |tracer, real| {
        tracer.change_guest(|activity| activity.kinds.insert(kind));
        let status = tracer.unless_ours(kind, real);
        if status != SUCCESS {
            tracer.change_guest(|activity| activity.kinds.remove(&kind));
        }
        status
    };
    fn cuptiActivityDisable(kind: u32) = |tracer, real| {
        tracer.change_guest(|activity| activity.kinds.remove(&kind));
        tracer.unless_ours(kind, real)
    };
    fn cuptiFinalize() = |tracer, _| {
        tracer.guest.change_subscription(Option::take);
        tracer.change_guest(|activity| activity.clock = Some(Clock::unix()));
        for kind in tracer.change_guest(|activity| std::mem::take(&mut activity.kinds)) {
            // SAFETY: the call takes only a kind.
            tracer.unless_ours(kind, || unsafe { (tracer.cupti.functions.cuptiActivityDisable)(kind) });
        }
        SUCCESS
    };
}

/// CUPTI numbers them from 1, and has six so far.
const MOST_DOMAINS: u32 = 8;

fn whole(domain: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..MAX_CALLBACKS).map(move |id| (domain, id))
}

impl Tracer {
    /// The guest gets our own handle, so that it works with CUPTI's other functions.
    fn subscribe_guest(
        &self,
        handle: Option<&mut Subscriber>,
        callback: Option<OnCallback>,
        argument: *mut c_void,
    ) -> c_int {
        let Some(handle) = handle else { return sys::INVALID_PARAMETER as c_int };
        // A guest with no callback only wants to keep others out.
        unsafe extern "C" fn ignore(_: *mut c_void, _: u32, _: u32, _: *const c_void) {}
        let (callback, argument) = (callback.unwrap_or(ignore), argument as usize);
        self.guest.change_subscription(|subscription| {
            if subscription.is_some() {
                return sys::MULTIPLE_SUBSCRIBERS as c_int;
            }
            *subscription = Some(Subscription { callback, argument, enabled: Default::default() });
            *handle = self.hooks.subscriber();
            SUCCESS
        })
    }

    /// What a guest switches off only stops reaching it, since we may need it.
    fn switch_guest(
        &self,
        on: u32,
        callbacks: impl Iterator<Item = (u32, u32)>,
        switch: impl FnOnce() -> c_int,
    ) -> c_int {
        self.guest.change_subscription(|subscription| {
            let enabled = &mut subscription.as_mut()?.enabled;
            for callback in callbacks {
                _ = if on == 0 { enabled.remove(&callback) } else { enabled.insert(callback) };
            }
            Some(())
        });
        if on == 0 { SUCCESS } else { switch() }
    }
}

fn shared_tracer() -> Option<&'static Tracer> {
    let is_ours = |tracer: &&Tracer| {
        programs_own("cuptiSubscribe") == Some(tracer.cupti.functions.cuptiSubscribe as *mut c_void)
    };
    tracer().filter(is_ours)
}

/// The function that the program would have reached without the probe.
fn programs_own(name: &str) -> Option<*mut c_void> {
    let name = CString::new(name).ok()?;
    // SAFETY: the handle is valid, and the name is a C string.
    let find =
        |library| Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|it| !it.is_null());
    // A library that was opened with `RTLD_LOCAL` has its CUPTI outside the global scope.
    find(libc::RTLD_NEXT).or_else(|| {
        let path = CString::new(loaded::named("libcupti")?.into_os_string().into_vec()).ok()?;
        // SAFETY: nothing new is loaded.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOLOAD | libc::RTLD_LAZY) };
        (!library.is_null()).then(|| find(library))?
    })
}
