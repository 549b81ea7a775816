//! Names the probe as ROCprofiler-SDK's library. A tool that was linked with that then finds it
//! loaded already: nothing need be installed, and AMD's own is not loaded beside it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librocprofiler-sdk.so.1");
    println!("cargo::rerun-if-changed=build.rs");
}
