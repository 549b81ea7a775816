//! The Parquet files of a trace: written, read back, read by others and damaged.

mod damage;
mod documentation;
mod folder;
mod narrow;
mod outside_readers;
mod round_trip;
mod size;

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavetap_trace::schema::{SAMPLES, SampleRow};
use wavetap_trace::{Error, Trace, TraceWriter};

/// A column of each kind: `counter`, `device`, `time_ns`, and the bits of `value`.
type Sample = (Option<String>, Option<i64>, i64, Option<u64>);

/// A path that is free, in a folder that lasts as long as the first half.
fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.wavetap");
    (folder, path)
}

/// Writes a trace with one part for each of `parts`.
fn write_samples(path: &Path, parts: &[Vec<Sample>]) {
    let mut writer = TraceWriter::create(path).unwrap();
    for part in parts {
        for (counter, device, time_ns, value) in part.iter().cloned() {
            let counter = counter.map(|text| writer.name(&text));
            let value = value.map(f64::from_bits);
            writer
                .push(&SampleRow { counter, device, time_ns, value, ..Default::default() })
                .unwrap();
        }
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
}

/// Damage that the reader passes over is an error here.
fn read_samples(path: &Path) -> Result<Vec<Sample>, Error> {
    let (trace, mut samples) = (Trace::open(path)?, Vec::new());
    if let Some(damage) = trace.damage().first() {
        return Err(Error::CorruptPart {
            path: path.join(&damage.file),
            cause: damage.cause.clone(),
        });
    }
    for rows in trace.scan(SAMPLES, &["counter", "device", "time_ns", "value"]) {
        let rows = rows?;
        samples.extend((0..rows.len()).map(|row| {
            let counter = rows.texts(0).get(row).map(String::from);
            let time_ns = rows.ints(2)[row].unwrap_or_default();
            (counter, rows.ints(1)[row], time_ns, rows.reals(3)[row].map(f64::to_bits))
        }));
    }
    Ok(samples)
}

/// Samples with NULLs, `distinct` texts and devices, and steps in time of every width.
fn varied_samples(count: usize, distinct: u32) -> Vec<Sample> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut time_ns = 0i64;
    let samples = (0..count).map(|row| {
        time_ns = time_ns.wrapping_add(random.i64(..) >> (63 - row / 50 % 64));
        let counter = (row % 7 > 0).then(|| format!("zähler {}", random.u32(..distinct)));
        let device = (row % 5 > 0).then(|| i64::from(random.u32(..distinct)) - 2);
        (counter, device, time_ns, (row % 3 > 0).then(|| (row as f64 / 4.0).to_bits()))
    });
    samples.collect()
}
