use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavetap_trace::schema::SAMPLES;
use wavetap_trace::{Error, Trace};

use crate::{Sample, read_samples, scratch, varied_samples, write_samples};

/// A trace, its only part with rows, and those rows.
fn small_trace() -> (TempDir, PathBuf, PathBuf, Vec<Sample>) {
    let (folder, root) = scratch();
    let samples = varied_samples(60, 4);
    write_samples(&root, std::slice::from_ref(&samples));
    let part = root.join("samples/r0-000001.parquet");
    (folder, root, part, samples)
}

#[test]
fn a_part_that_is_cut_short_is_named() {
    let (_folder, root, part, _) = small_trace();
    let bytes = fs::read(&part).unwrap();
    for length in [0, 3, 12, bytes.len() / 2, bytes.len() - 1] {
        fs::write(&part, &bytes[..length]).unwrap();
        let error = read_samples(&root).unwrap_err();
        assert!(matches!(&error, Error::CorruptPart { path, .. } if *path == part), "{error}");
    }
}

#[test]
fn a_folder_in_place_of_a_part_is_named() {
    let (_folder, root, part, _) = small_trace();
    fs::remove_file(&part).unwrap();
    fs::create_dir(&part).unwrap();
    assert!(matches!(read_samples(&root), Err(Error::CorruptPart { path, .. }) if path == part));
}

#[test]
fn any_damaged_byte_is_noticed_or_harmless() {
    let (_folder, root, part, samples) = small_trace();
    let bytes = fs::read(&part).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= random.u8(1..);
        fs::write(&part, damaged).unwrap();
        match read_samples(&root) {
            Ok(read) => assert!(read == samples, "byte {position}"),
            Err(Error::CorruptPart { path, .. }) => assert_eq!(path, part),
            Err(error) => panic!("byte {position}: {error}"),
        }
    }
}

/// Other writers' parts have no checksum over the whole.
#[test]
fn damage_in_a_part_without_a_seal_shows_before_any_scan() {
    let (_folder, root, part, _) = small_trace();
    let mut bytes = fs::read(&part).unwrap();
    let seal = bytes.windows(8).position(|window| window == b"wavetap\x01").unwrap();
    bytes.drain(seal..seal + 16);
    let mut random = fastrand::Rng::with_seed(4);
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= random.u8(1..);
        fs::write(&part, damaged).unwrap();
        let trace = Trace::open(&root).unwrap();
        let columns = Vec::from_iter(SAMPLES.columns.iter().map(|column| column.name));
        let rows: usize = trace.scan(SAMPLES, &columns).map(|rows| rows.unwrap().len()).sum();
        assert!(rows == 60 || !trace.damage().is_empty(), "byte {position}");
    }
}

fn damage(root: &Path) -> Vec<String> {
    Trace::open(root).unwrap().damage().iter().map(ToString::to_string).collect()
}

#[test]
fn each_recorder_answers_for_its_own_parts() {
    let (_folder, root, part, _) = small_trace();
    let (list, other) = (root.join("_recorder-0.json"), root.join("samples/r7-000001.parquet"));
    fs::copy(&part, &other).unwrap();
    fs::copy(&list, root.join("_recorder-7.json")).unwrap();
    assert_eq!(damage(&root), [""; 0]);
    fs::remove_file(other).unwrap();
    assert_eq!(damage(&root), ["samples/r7-000001.parquet is missing"]);
}

#[test]
fn a_list_of_parts_may_be_damaged_or_absent() {
    let (_folder, root, part, _) = small_trace();
    let list = root.join("_recorder-0.json");
    let runs = format!("[[1,{0}],[0,{0}],[9,2]]", u64::MAX);
    fs::write(&list, format!(r#"{{"state":"finished","parts":{{"samples":{runs}}}}}"#)).unwrap();
    assert!(damage(&root)[0].starts_with("samples/r0-000002.parquet is the first of"));
    fs::write(&list, "").unwrap();
    assert!(damage(&root)[0].starts_with("_recorder-0.json cannot be read"));
    fs::remove_file(list).unwrap();
    assert_eq!(damage(&root), [""; 0]);
    fs::remove_file(part).unwrap();
    assert_eq!(damage(&root), ["samples has lost all its files"]);
}
