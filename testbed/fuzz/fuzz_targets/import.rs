//! Any files are either refused with their name and a next step, or give a trace that opens and
//! exports. A form feed separates the files of one run.

#![no_main]

use std::{fs, io};

use libfuzzer_sys::fuzz_target;
use wavetap_formats::import::import;
use wavetap_formats::rocprof::{Options, write_json};
use wavetap_trace::Trace;

const NAMES: [&str; 3] = ["7_kernel_trace.csv", "7_counter_collection.csv", "7_agent_info.csv"];

fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let mut files = Vec::new();
    // A database is one file, whatever is in it.
    let count = if bytes.starts_with(b"SQLite") { 1 } else { NAMES.len() };
    for (name, content) in NAMES.iter().zip(bytes.splitn(count, |&byte| byte == b'\x0c')) {
        files.push(folder.path().join(name));
        fs::write(folder.path().join(name), content).unwrap();
    }
    let trace = folder.path().join("trace");
    match import(&files, &trace) {
        Ok(_) => {
            write_json(&Trace::open(trace).unwrap(), &Options::default(), &mut io::sink()).unwrap();
        }
        Err(error) => {
            let message = error.to_string();
            assert!(message.contains(".csv") && message.contains('\n'), "{message}");
        }
    }
});
