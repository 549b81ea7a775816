//! PyTorch's operators and `record_function` ranges, through the observers of its `RecordFunction`.
//!
//! Users have no compiler to build an extension with, so this calls a few C++ functions of
//! `libtorch_cpu.so` by their mangled names. It relies on the layout of one small structure, and
//! checks that PyTorch understood it before any operator runs.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, OnceLock};

use libloading::os::unix::{Library, RTLD_LAZY};
use wavetap_engine::{Aside, Opened, RangeId, Runtime, contain, warn};

/// Of `at::RecordScope`: dispatched operators, autograd's nodes, and `record_function`.
const FUNCTION: u8 = 0;
const BACKWARD_FUNCTION: u8 = 1;
const USER_SCOPE: u8 = 7;

/// How the autograd engine names the operator around each node that it runs.
const BACKWARD_PREFIX: &[u8] = b"autograd::engine::";

/// An `at::RecordFunction`.
type Function = *const c_void;
/// It returns a `unique_ptr`, which on x86-64 goes through a hidden first argument.
type Start = unsafe extern "C" fn(Place, Function) -> Place;
type Place = *mut Option<Box<Context>>;
type End = unsafe extern "C" fn(Function, Option<&Context>);

/// An `at::RecordFunctionCallback`.
#[repr(C)]
struct Observer {
    start: Start,
    end: End,
    sampling_probability: f64,
    /// A flag for each scope, then three that ask for more than names. It is longer than PyTorch's,
    /// so that a release with further fields finds them zero.
    flags: [bool; 104],
}

/// Room for an `at::StepCallbacks`, which holds its first four pairs of functions in place.
#[repr(C)]
struct Observers([usize; 64]);

/// An `at::ObserverContext`, which PyTorch keeps from a range's start to its end and then deletes.
#[repr(C)]
struct Context {
    /// The virtual table: the destructor, and the one that also frees.
    destructors: &'static [extern "C" fn(Box<Self>); 2],
    range: Range,
}

enum Range {
    /// Its thread closes it once this is set.
    Pushed(Arc<AtomicBool>),
    /// It lasts until some work is done, as a collective does, and encloses nothing.
    Asynchronous(RangeId),
}

struct Torch {
    runtime: &'static Runtime,
    name: unsafe extern "C" fn(Function) -> *const c_char,
    is_asynchronous: unsafe extern "C" fn(Function) -> bool,
}

static TORCH: OnceLock<Torch> = OnceLock::new();

/// What is open on a thread, the innermost last.
struct Open {
    operators: Vec<(Function, Opened)>,
    ranges: Vec<(Arc<AtomicBool>, Opened)>,
}

thread_local! {
    static OPEN: RefCell<Open> =
        const { RefCell::new(Open { operators: Vec::new(), ranges: Vec::new() }) };
}

/// Observes PyTorch from now on, if it is loaded. `version` is major * 10000 +
/// minor * 100 + patch, or 0 if unknown.
pub fn observe(version: u64) {
    static FOUND: AtomicBool = AtomicBool::new(false);
    // SAFETY: this loads nothing.
    let library = unsafe { Library::open(Some("libtorch_cpu.so"), RTLD_LAZY | libc::RTLD_NOLOAD) };
    let Ok(library) = library else { return };
    if !FOUND.swap(true, Relaxed) {
        match register(Box::leak(Box::new(library))) {
            Some(runtime) => runtime.initialized(version),
            None => warn(format_args!(
                "--torch cannot observe the PyTorch in process {}: it needs the interface of \
                 PyTorch 2 on x86-64. All else is recorded. To see operators as markers, run the \
                 code under torch.autograd.profiler.emit_nvtx().",
                std::process::id()
            )),
        }
    }
}

fn register(library: &'static Library) -> Option<&'static Runtime> {
    type Add = unsafe extern "C" fn(Observer) -> u64;
    type Remove = unsafe extern "C" fn(u64);
    type List = unsafe extern "C" fn(&mut Observers, u8);
    cfg!(target_arch = "x86_64").then_some(())?;
    // SAFETY: the names spell out the parameters. The second came with the layout of `Observer`.
    let (add, list, remove, name, is_asynchronous) = unsafe {
        (
            *library.get::<Add>("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE").ok()?,
            *library.get::<List>("_ZN2at16getStepCallbacksENS_11RecordScopeE").ok()?,
            *library.get::<Remove>("_ZN2at14removeCallbackEm").ok()?,
            *library.get("_ZNK2at14RecordFunction4nameEv").ok()?,
            *library.get("_ZNK2at14RecordFunction7isAsyncEv").ok()?,
        )
    };
    let add = |start, end, scopes: &[u8]| {
        let flags = std::array::from_fn(|scope| scopes.contains(&(scope as u8)));
        // SAFETY: the functions have PyTorch's types, and do nothing until `TORCH` is set.
        unsafe { add(Observer { start, end, sampling_probability: 1.0, flags }) }
    };
    let (operators, ranges): (Start, Start) = (start_operator, start_range);
    let handles = [
        add(operators, end_operator, &[FUNCTION, BACKWARD_FUNCTION]),
        add(ranges, end_range, &[USER_SCOPE]),
    ];
    let observed = [FUNCTION, USER_SCOPE].map(|scope| {
        let mut observers = Observers([0; _]);
        // SAFETY: the result fits several times over.
        unsafe { list(&mut observers, scope) };
        [operators, ranges].map(|start| observers.0.contains(&(start as usize)))
    });
    if observed != [[true, false], [false, true]] {
        // SAFETY: PyTorch gave out these handles.
        handles.into_iter().for_each(|handle| unsafe { remove(handle) });
        return None;
    }
    let runtime = Runtime::declare_named("torch", "PyTorch", []).ok()?;
    Some(TORCH.get_or_init(|| Torch { runtime, name, is_asynchronous }).runtime)
}

impl Torch {
    /// # Safety
    /// `function` is alive for `'a`.
    unsafe fn name_of<'a>(&self, function: Function) -> &'a [u8] {
        // SAFETY: a function keeps its name, which is a C string.
        unsafe { CStr::from_ptr((self.name)(function)) }.to_bytes()
    }
}

/// A range may end on another thread, so each thread closes its own when it next hears of anything.
#[inline]
fn with_open(body: impl FnOnce(&Torch, &mut Open) -> Option<()>) {
    contain(|| {
        let torch = TORCH.get()?;
        let run = |open: &RefCell<Open>| {
            let open = &mut *open.try_borrow_mut().ok()?;
            let ended = open.ranges.extract_if(.., |(has_ended, _)| has_ended.load(Relaxed));
            ended.for_each(|(_, range)| torch.runtime.close(range));
            body(torch, open)
        };
        OPEN.try_with(run).ok()?
    });
}

unsafe extern "C" fn start_operator(place: Place, function: Function) -> Place {
    with_open(|torch, open| {
        // SAFETY: PyTorch passes a live function.
        let name = unsafe { torch.name_of(function) };
        let aside =
            if name.starts_with(BACKWARD_PREFIX) { Aside::Backward } else { Aside::Operator };
        open.operators.push((function, torch.runtime.open(Some(aside), b"operator", name)?));
        Some(())
    });
    // SAFETY: PyTorch passes room for the result.
    unsafe { place.write(None) };
    place
}

unsafe extern "C" fn end_operator(function: Function, _: Option<&Context>) {
    with_open(|torch, open| {
        let position = open.operators.iter().rposition(|&(other, _)| other == function)?;
        // Any inside it were asynchronous, and end on another thread.
        open.operators.drain(position..).rev().for_each(|(_, it)| torch.runtime.close(it));
        Some(())
    });
}

unsafe extern "C" fn start_range(place: Place, function: Function) -> Place {
    extern "C" fn forget(context: Box<Context>) {
        std::mem::forget(context);
    }
    extern "C" fn delete(_: Box<Context>) {}

    let mut context = None;
    with_open(|torch, open| {
        // SAFETY: PyTorch passes a live function.
        let (name, is_asynchronous) =
            unsafe { (torch.name_of(function), (torch.is_asynchronous)(function)) };
        let range = if is_asynchronous {
            Range::Asynchronous(torch.runtime.start_detached_range(b"", name)?)
        } else {
            let has_ended = Arc::<AtomicBool>::default();
            open.ranges.push((has_ended.clone(), torch.runtime.open(None, b"", name)?));
            Range::Pushed(has_ended)
        };
        context = Some(Box::new(Context { destructors: &[forget, delete], range }));
        Some(())
    });
    // SAFETY: PyTorch passes room for the result.
    unsafe { place.write(context) };
    place
}

unsafe extern "C" fn end_range(_: Function, context: Option<&Context>) {
    match context.map(|context| &context.range) {
        Some(Range::Pushed(has_ended)) => {
            has_ended.store(true, Relaxed);
            with_open(|_, _| None);
        }
        Some(&Range::Asynchronous(id)) => {
            _ = contain(|| TORCH.get().map(|it| it.runtime.end_range(id)))
        }
        None => {}
    }
}
