//! Gets into a Python interpreter as it starts, to hear of garbage collections and of PyTorch.
//!
//! Every interpreter imports `sitecustomize`, and looks among its built-in modules first. So this
//! adds one of that name, which runs `start_up.py`, and that imports the user's own. Unlike a folder
//! in `PYTHONPATH`, it survives `python -I` and scripts that set the variable. It uses only functions
//! of the stable ABI.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::ptr;
use std::sync::OnceLock;

use libloading::os::unix::Library;
use wavetap_engine::{Aside, Opened, Runtime, contain};

const START_UP: &str = concat!(include_str!("start_up.py"), "\0");
const FILE_INPUT: c_int = 257;
const ONE_ARGUMENT: c_int = 8;

/// A `PyObject*`.
pub type Object = *mut c_void;
/// A built-in function with one argument.
pub type Function = unsafe extern "C" fn(Object, Object) -> Object;

/// A `PyMethodDef`.
#[repr(C)]
struct Method(*const c_char, Function, c_int, *const c_char);

macro_rules! api {
    ($(fn $name:ident($($type:ty),*) -> $result:ty;)*) => {
        #[expect(non_snake_case, reason = "they keep Python's names")]
        struct Api { $($name: unsafe extern "C" fn($($type),*) -> $result,)* }

        impl Api {
            fn find() -> Option<Self> {
                let program = Library::this();
                // SAFETY: the types are those of Python's headers.
                unsafe { Some(Self { $($name: *program.get(stringify!($name)).ok()?,)* }) }
            }
        }
    };
}

api! {
    fn PyImport_AppendInittab(*const c_char, unsafe extern "C" fn() -> Object) -> c_int;
    fn Py_IsInitialized() -> c_int;
    fn Py_GetVersion() -> *const c_char;
    fn Py_CompileString(*const c_char, *const c_char, c_int) -> Object;
    fn PyEval_EvalCode(Object, Object, Object) -> Object;
    fn PyEval_GetBuiltins() -> Object;
    fn PyDict_New() -> Object;
    fn PyDict_SetItemString(Object, *const c_char, Object) -> c_int;
    fn PyCFunction_NewEx(*const Method, Object, Object) -> Object;
    fn PyLong_AsUnsignedLongMask(Object) -> c_long;
    fn PyObject_SetAttrString(Object, *const c_char, Object) -> c_int;
    fn PyUnicode_AsUTF8AndSize(Object, *mut usize) -> *const u8;
    fn PyUnicode_AsEncodedString(Object, *const c_char, *const c_char) -> Object;
    fn PyBytes_AsString(Object) -> *const c_char;
    fn PyErr_Clear() -> ();
    fn Py_DecRef(Object) -> ();
    fn PyLong_FromLong(c_long) -> Object;
}

static API: OnceLock<Api> = OnceLock::new();

/// Prepares for the interpreter in this process, if there is one and it has not started.
pub fn watch() {
    let Some(api) = Api::find() else { return };
    let api = API.get_or_init(|| api);
    // SAFETY: all three may be called before the interpreter starts, and the name is static.
    unsafe {
        if (api.Py_IsInitialized)() == 0 && *(api.Py_GetVersion)() as u8 == b'3' {
            (api.PyImport_AppendInittab)(c"sitecustomize".as_ptr(), start_up);
        }
    }
}

/// Gives null, with the exception that the script ends in. What it makes lasts as the interpreter.
unsafe extern "C" fn start_up() -> Object {
    let api = API.wait();
    contain(runtime);
    let functions: [(&CStr, Function); 2] =
        [(c"observe_torch", observe_torch), (c"collecting", collecting)];
    // SAFETY: the interpreter calls with its lock held. Each object is checked before its use.
    unsafe {
        let checked = |object: Object| (!object.is_null()).then_some(object);
        let run = || {
            let globals = checked((api.PyDict_New)())?;
            let define = |name: &CStr, value| {
                ((api.PyDict_SetItemString)(globals, name.as_ptr(), checked(value)?) == 0)
                    .then_some(())
            };
            define(c"__builtins__", (api.PyEval_GetBuiltins)())?;
            for (name, function) in functions {
                define(name, built_in(api, name, function))?;
            }
            let (source, file) = (START_UP.as_ptr().cast(), c"<wavetap>".as_ptr());
            let code = checked((api.Py_CompileString)(source, file, FILE_INPUT))?;
            checked((api.PyEval_EvalCode)(code, globals, globals))
        };
        run();
    }
    ptr::null_mut()
}

/// # Safety
/// The interpreter's lock is held.
unsafe fn built_in(api: &Api, name: &'static CStr, function: Function) -> Object {
    let method = Box::leak(Box::new(Method(name.as_ptr(), function, ONE_ARGUMENT, ptr::null())));
    // SAFETY: as for this function.
    unsafe { (api.PyCFunction_NewEx)(method, ptr::null_mut(), ptr::null_mut()) }
}

/// Makes each function an attribute of `module`. They may use the rest of this module.
///
/// # Safety
/// The interpreter's lock is held.
pub unsafe fn add_functions(module: Object, functions: &[(&'static CStr, Function)]) {
    let Some(api) = Api::find() else { return };
    let api = API.get_or_init(|| api);
    for &(name, function) in functions {
        // SAFETY: as for this function.
        unsafe {
            (api.PyObject_SetAttrString)(module, name.as_ptr(), built_in(api, name, function))
        };
    }
}

/// Python as a runtime, which comes up at the first call.
#[inline]
pub fn runtime() -> Option<&'static Runtime> {
    static RUNTIME: wavetap_engine::ForkOnce<Option<&Runtime>> = wavetap_engine::ForkOnce::new();
    *RUNTIME.get_or_init(|| {
        // SAFETY: it gives a static string, such as "3.12.1 (main, …".
        let text = unsafe { CStr::from_ptr((API.get()?.Py_GetVersion)()) }.to_string_lossy();
        let parts = text.split(|it: char| !it.is_ascii_digit()).take(3);
        let version = parts.fold(0, |version, part| version * 100 + part.parse().unwrap_or(0));
        let runtime = Runtime::declare_named("python", "Python", []).ok()?;
        runtime.initialized(version);
        Some(runtime)
    })
}

/// A new `int`.
///
/// # Safety
/// The interpreter's lock is held.
#[inline]
pub unsafe fn number(value: c_long) -> Object {
    // SAFETY: as for this function.
    unsafe { (API.wait().PyLong_FromLong)(value) }
}

/// Runs `body` on the text, and gives its number, or 0. A lone surrogate is spelt as an escape.
///
/// # Safety
/// The interpreter's lock is held, and `argument` is a `str`.
#[inline(always)]
pub unsafe fn with_text(argument: Object, body: impl FnOnce(&[u8]) -> Option<u64>) -> Object {
    let (api, mut size) = (API.wait(), 0);
    let run = |text| contain(|| body(text)).flatten().unwrap_or(0);
    // SAFETY: as for this function. Each text lives as long as its object.
    unsafe {
        let text = (api.PyUnicode_AsUTF8AndSize)(argument, &mut size);
        if !text.is_null() {
            return number(run(std::slice::from_raw_parts(text, size)) as c_long);
        }
        (api.PyErr_Clear)();
        let (coding, errors) = (c"utf-8".as_ptr(), c"backslashreplace".as_ptr());
        let bytes = (api.PyUnicode_AsEncodedString)(argument, coding, errors);
        if bytes.is_null() {
            return bytes;
        }
        let result = run(CStr::from_ptr((api.PyBytes_AsString)(bytes)).to_bytes());
        (api.Py_DecRef)(bytes);
        number(result as c_long)
    }
}

/// Runs `body` on the lowest 64 bits of the number, and gives 0.
///
/// # Safety
/// The interpreter's lock is held, and `argument` is an integer.
pub unsafe fn with_number(argument: Object, body: impl FnOnce(c_long)) -> Object {
    let api = API.wait();
    // SAFETY: as for this function.
    unsafe {
        let number = (api.PyLong_AsUnsignedLongMask)(argument);
        contain(|| body(number));
        (api.PyLong_FromLong)(0)
    }
}

unsafe extern "C" fn observe_torch(_: Object, version: Object) -> Object {
    // SAFETY: only the script calls this.
    unsafe { with_number(version, |version| crate::torch::observe(version as u64)) }
}

/// A collection of this generation begins; if that is negative, it ends.
unsafe extern "C" fn collecting(_: Object, generation: Object) -> Object {
    thread_local! {
        static OPEN: Cell<Option<Opened>> = const { Cell::new(None) };
    }
    let report = |generation| {
        let Some(runtime) = runtime() else { return };
        OPEN.take().into_iter().for_each(|open| runtime.close(open));
        if generation >= 0 {
            let name = format!("Python GC (generation {generation})");
            OPEN.set(runtime.open(Some(Aside::Interruption), b"gc", name.as_bytes()));
        }
    };
    // SAFETY: only the script calls this.
    unsafe { with_number(generation, report) }
}
