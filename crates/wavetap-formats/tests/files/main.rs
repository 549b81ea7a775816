//! Other tools' files, imported and exported.

mod broken;
mod real;
mod round_trip;
mod saved;
mod written;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;
use wavetap_formats::import::import;
use wavetap_trace::Trace;
use wavetap_trace::schema::{Kind, TABLES, Table};

const KERNELS_CSV: &str = include_str!("samples/kernel_trace.csv");
const MARKERS_CSV: &str = include_str!("samples/marker_api_trace.csv");
const COUNTERS_CSV: &str = include_str!("samples/counter_collection.csv");
const PYTORCH: &str = include_str!("samples/pytorch.json");

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[derive(Debug)]
struct Imported {
    trace: Trace,
    notes: Vec<String>,
}

impl Imported {
    /// Gives the message of a failure.
    fn from_paths(paths: &[PathBuf]) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace");
        let notes = import(paths, &path).map_err(|error| error.to_string())?.notes;
        Ok(Self { trace: Trace::open(path).unwrap().owning(folder), notes })
    }

    #[track_caller]
    fn from_path(path: impl AsRef<Path>) -> Self {
        Self::from_paths(&[path.as_ref().into()]).unwrap()
    }

    /// Imports a file called `in`. Messages have that name without its folder.
    fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self, String> {
        let folder = folder_of(&[("in", bytes.as_ref())]);
        let shorten = |text: &str| text.replace(&format!("{}/", folder.path().display()), "");
        let imported = Self::from_paths(&[folder.path().join("in")]).map_err(|it| shorten(&it))?;
        Ok(Self { notes: imported.notes.iter().map(|it| shorten(it)).collect(), ..imported })
    }

    /// The rows, sorted, with `|` between the cells and `-` for NULL.
    fn rows(&self, table: &'static Table, columns: &str) -> Vec<String> {
        let columns: Vec<_> = columns.split_whitespace().collect();
        let mut lines = Vec::new();
        for rows in self.trace.scan(table, &columns) {
            let rows = rows.unwrap();
            for row in 0..rows.len() {
                let cells = columns.iter().enumerate().map(|(place, name)| {
                    let cell = match table.columns.iter().find(|it| it.name == *name).unwrap().kind
                    {
                        Kind::Text => rows.texts(place).get(row).map(str::to_owned),
                        Kind::Real => rows.reals(place)[row].map(|it| it.to_string()),
                        _ => rows.ints(place)[row].map(|it| it.to_string()),
                    };
                    cell.unwrap_or("-".into())
                });
                lines.push(cells.collect::<Vec<_>>().join("|"));
            }
        }
        lines.sort();
        lines
    }

    /// Every cell of every table.
    fn everything(&self) -> Vec<Vec<String>> {
        let columns = |table: &Table| table.columns.iter().map(|it| it.name).collect::<Vec<_>>();
        TABLES.iter().map(|table| self.rows(table, &columns(table).join(" "))).collect()
    }
}

fn folder_of(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The files under `folder`, sorted.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] });
    let mut files: Vec<_> = files.collect();
    files.sort();
    files
}
