//! The files that the profilers themselves wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::schema::*;

use crate::{Imported, files_under, folder_of, gzip};

/// Every file of events or counter values, and every file of statistics.
pub(crate) fn data_files(data: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let ends = |path: &PathBuf, end| path.to_str().unwrap().ends_with(end);
    let mut files = files_under(data);
    files.retain(|path| {
        [".csv", ".db", ".json.gz", "_results.json"].into_iter().any(|end| ends(path, end))
    });
    files.into_iter().partition(|path| !ends(path, "_stats.csv"))
}

#[test]
fn every_file_has_the_totals_that_python_reads() {
    let (Some(data), Some(python)) = (needs::shared_data(), needs::python()) else { return };
    let (files, statistics) = data_files(&data);
    assert!(files.len() >= 70, "only {} files", files.len());
    let imports: Vec<_> = files.iter().map(Imported::from_path).collect();
    let mut compare = Command::new(python.path());
    compare.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/totals.py"));
    for (file, imported) in files.iter().zip(&imports) {
        assert_eq!(imported.rows(LOSSES, "kind reason"), [""; 0], "{file:?}");
        compare.arg(file).arg(imported.trace.path());
    }
    stdout_of(&mut compare);

    for file in statistics {
        assert!(Imported::from_paths(&[file]).unwrap_err().contains("holds only statistics"));
    }
}

#[test]
fn a_folder_of_passes_has_instances_that_add_up_to_their_sums() {
    let Some(data) = needs::shared_data() else { return };
    let imported = Imported::from_path(data.join("counters/vcopy/MI100"));
    assert_eq!((imported.trace.rows(PROCESSES), imported.trace.rows(KERNELS)), (12, 36));
    let rows = imported.rows(COUNTERS, "counter process dispatch_id position value");
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.split('|').collect()).collect();
    let mut checked = 0;
    for sum in &rows {
        let Some(stem) = sum[0].strip_suffix("_sum") else { continue };
        let parts: Vec<_> =
            rows.iter().filter(|it| it[0] == stem && it[1..3] == sum[1..3]).collect();
        if parts.len() == 32 && parts.iter().any(|it| it[3] == "INSTANCE=31") {
            let value = |row: &Vec<&str>| row[4].parse::<f64>().unwrap();
            let total: f64 = parts.iter().map(|&it| value(it)).sum();
            assert!((total - value(sum)).abs() <= 1e-5 * total, "{sum:?}");
            checked += 1;
        }
    }
    assert!(checked >= 24, "{checked}");
}

#[test]
fn companions_describe_a_counter_files_devices() {
    let Some(data) = needs::shared_data() else { return };
    let imported = Imported::from_path(data.join("csv/gfx950-hipkittens"));
    assert_eq!(imported.rows(PROCESSES, "pid"), ["12931", "18927"]);
    let devices = imported.rows(DEVICES, "device architecture compute_units");
    assert!(devices.contains(&"2|gfx950|256".into()), "{devices:?}");
}

#[test]
fn a_database_may_be_gzipped_and_not_cut() {
    let Some(data) = needs::shared_data() else { return };
    let bytes = fs::read(data.join("rocpd/rocprof-sys-gfx950.db")).unwrap();
    let whole = Imported::from_bytes(&bytes).unwrap().everything();
    assert!(Imported::from_bytes(gzip(&bytes)).unwrap().everything() == whole);
    for length in [100, 4096, bytes.len() / 2, bytes.len() - 4096, bytes.len() - 100] {
        let message = Imported::from_bytes(&bytes[..length]).map(drop).unwrap_err();
        assert!(message.starts_with("in: the database is damaged or cut short"), "{message}");
    }
}

#[test]
fn one_run_in_two_formats_counts_once() {
    let Some(data) = needs::shared_data() else { return };
    let json = fs::read(data.join("json/ps_file_results.json")).unwrap();
    let csv = crate::KERNELS_CSV.as_bytes();
    let folder = folder_of(&[("a_results.json", &json), ("a_kernel_trace.csv", csv)]);
    let imported = Imported::from_path(&folder);
    assert_eq!(imported.rows(KERNELS, "symbol"), ["_Z7vecCopyPdS_S_ii"; 3]);
    assert!(imported.notes[0].contains("since another file holds the same run"));
}
