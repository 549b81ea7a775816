//! `ranges clock|rust|roctx|varied RATE COUNT`

mod pace;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hint::black_box;
use std::mem::transmute;

use wavetap_sdk::provider::Provider;

const NAME: &CStr = c"encoder.layer.7.attention";

fn main() {
    let mode = std::env::args().nth(1).expect("a mode");
    match &*mode {
        // SAFETY: the instruction only reads a counter.
        "clock" => pace::run(|| unsafe {
            black_box([std::arch::x86_64::_rdtsc(), std::arch::x86_64::_rdtsc()]);
        }),
        "rust" => {
            let provider = Provider::declare("bench", "Benchmark", &[]).unwrap();
            provider.initialized(1);
            let name = NAME.to_str().unwrap();
            pace::run(|| drop(provider.range(black_box(name))));
        }
        // SAFETY: these are the types of ROCTx's functions, and the name is terminated.
        _ => unsafe {
            let push: extern "C" fn(*const c_char) -> c_int = transmute(find(c"roctxRangePushA"));
            let pop: extern "C" fn() -> c_int = transmute(find(c"roctxRangePop"));
            let mut names = vec![NAME.to_owned()];
            if mode == "varied" {
                names.extend(
                    (10..73).flat_map(|it| CString::new(format!("encoder.layer.{it}.attention"))),
                );
            }
            let mut names = names.iter().cycle();
            pace::run(|| {
                push(names.next().unwrap().as_ptr());
                pop();
            });
        },
    }
}

fn find(function: &CStr) -> *mut c_void {
    // SAFETY: the name is terminated.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr()) };
    assert!(!address.is_null(), "no preloaded library has {function:?}");
    address
}
