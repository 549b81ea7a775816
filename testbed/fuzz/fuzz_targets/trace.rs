//! Any file in a table's folder is read whole, or left out as damaged.
//! The first byte chooses the table, and the rest is the file.

#![no_main]

mod fixture;

use std::fs;

use libfuzzer_sys::fuzz_target;
use wavetap_trace::schema::TABLES;

fn add_seeds() {
    let traces = fixture::unpack();
    for table in TABLES {
        for part in
            fs::read_dir(traces.path().join("finished").join(table.name)).into_iter().flatten()
        {
            // It has no seal, with which a changed file would never reach the decoder.
            let mut bytes = fs::read(part.unwrap().path()).unwrap();
            bytes.insert(0, table.index as u8);
            fixture::add_seed("trace", table.name, &bytes);
        }
    }
}

fuzz_target!(init: add_seeds(), |input: &[u8]| {
    let Some((&table, file)) = input.split_first() else { return };
    let folder = fixture::ROOT.join(TABLES[usize::from(table) % TABLES.len()].name);
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("r0-000001.parquet"), file).unwrap();
    fixture::read();
    fs::remove_dir_all(folder).unwrap();
});
