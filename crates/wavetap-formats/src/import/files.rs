//! Finds the files to import, recognises each by its content, and sorts them into runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use wavetap_trace::layout;

use super::json::Json;
use super::rocm::csv::{Group, Header, Layout};
use super::{Error, Result, source};

const MAX_FOLDER_DEPTH: usize = 8;
const MAX_FILES: usize = 100_000;
/// A CSV header must end within this much text.
const HEAD_BYTES: u64 = 256 << 10;

/// What rocprofv3 puts after the prefix that the files of one process share.
const SUFFIXES: [&str; 19] = [
    "agent_info",
    "counter_collection",
    "cuda_api_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "kernel_trace",
    "marker_api_trace",
    "memory_allocation_trace",
    "memory_copy_trace",
    "opencl_api_trace",
    "other_api_trace",
    "pc_sampling_host_trap",
    "pc_sampling_stochastic",
    "rccl_api_trace",
    "regions_trace",
    "results",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "scratch_memory_trace",
];

/// The files of one run.
pub(super) enum Input {
    PyTorch(PathBuf),
    Json(PathBuf),
    Rocpd(PathBuf),
    Csv(Group),
}

impl Input {
    /// At least one.
    pub(super) fn paths(&self) -> Vec<&Path> {
        match self {
            Self::PyTorch(path) | Self::Json(path) | Self::Rocpd(path) => vec![path],
            Self::Csv(group) => group.files.iter().map(|(path, _)| &**path).collect(),
        }
    }
}

enum Format {
    PyTorch,
    Json,
    Rocpd,
    Csv(Header),
    /// With what to say after the file's name.
    Other(&'static str),
}

const UNKNOWN: Format = Format::Other("is not a trace, nor in a format that wavetap imports");
const TOTALS: &str = "holds only statistics, and no events; import the `_trace.csv` of its run";

pub(super) fn find(paths: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Input>> {
    let (mut known, mut others, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    for named in paths {
        let mut files = Vec::new();
        list(named, 0, &mut files)?;
        for path in files {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let is_named = path == *named;
            match recognise(&path, is_named).map_err(|error| error.at(&path, None))? {
                Format::Csv(header) if header.layout == Layout::Statistics => {
                    others.push((path, TOTALS));
                }
                Format::Other(why) if is_named => {
                    return Err(Error::Unknown(format!("{} {why}", path.display())));
                }
                Format::Other(why) => others.push((path, why)),
                format => known.push((path, format)),
            }
        }
    }
    if known.is_empty() {
        let totals = others.iter().find(|(_, why)| *why == TOTALS);
        return Err(Error::Unknown(match (totals, paths.first()) {
            (Some((path, why)), _) => format!("{} {why}", path.display()),
            (_, Some(path)) => {
                format!("{} is not a trace, and holds no file to import", path.display())
            }
            _ => "no file is named".into(),
        }));
    }
    note_left_out(others.iter().map(|it| &*it.0), "with no events in a known format", notes);
    Ok(into_runs(known, notes))
}

fn note_left_out<'a>(paths: impl Iterator<Item = &'a Path>, why: &str, notes: &mut Vec<String>) {
    const SHOWN: usize = 3;
    let paths: Vec<_> = paths.collect();
    let mut names: Vec<_> = paths.iter().take(SHOWN).map(|it| it.display().to_string()).collect();
    if paths.len() > SHOWN {
        names.push(format!("and {} more", paths.len() - SHOWN));
    }
    if !names.is_empty() {
        notes.push(format!("left out, {why}: {}", names.join(", ")));
    }
}

/// Adds the files at `path`, with `pass_2` before `pass_10`.
fn list(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = |cause| Error::unreadable(cause).at(path, None);
    let refuse = |cause: String, next_step| Err(Error::new(cause, next_step).at(path, None));
    const NARROW: &str = "Name the profiler's own folder, or its files.";
    let kind = fs::metadata(path).map_err(unreadable)?.file_type();
    if kind.is_file() {
        files.push(path.into());
    } else if depth == 0 && !kind.is_dir() {
        return refuse("it is neither a file nor a folder".into(), "Save it to a file first.");
    } else if depth == 0 && layout::is_trace(path) {
        return refuse("it is a trace already".into(), "Give it to `wavetap report` as it is.");
    } else if kind.is_dir() && !layout::is_trace(path) && (depth == 0 || !path.is_symlink()) {
        if depth > MAX_FOLDER_DEPTH {
            return refuse(format!("folders nest more than {MAX_FOLDER_DEPTH} deep"), NARROW);
        }
        let entries = fs::read_dir(path).map_err(unreadable)?.take(MAX_FILES + 1);
        let entries = entries.map(|entry| entry.map(|it| it.path()).map_err(unreadable));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        if files.len() + entries.len() > MAX_FILES {
            return refuse(format!("there are more than {MAX_FILES} files"), NARROW);
        }
        entries.retain(|entry| !file_name(entry).starts_with('.') && entry.exists());
        entries.sort_by_cached_key(|entry| (natural_order(&file_name(entry)), entry.clone()));
        entries.iter().try_for_each(|entry| list(entry, depth + 1, files))?;
    }
    Ok(())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let stretches = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    stretches.map(|it| (if it[0].is_ascii_digit() { it.len() } else { 0 }, it.into())).collect()
}

fn recognise(path: &Path, is_named: bool) -> Result<Format> {
    if source::head(source::bytes(path)?.0, 16)? == b"SQLite format 3\0" {
        let is_rocpd = super::rocm::rocpd::recognise(path)?;
        return Ok(if is_rocpd {
            Format::Rocpd
        } else {
            Format::Other("is SQLite, but not rocpd")
        });
    }
    let head = source::head(source::text(path)?, HEAD_BYTES)?;
    let head = String::from_utf8_lossy(&head);
    let first = head.trim_start().bytes().next();
    if first != Some(b'{')
        && let Some(header) = Header::find(&head)
    {
        return Ok(Format::Csv(header));
    }
    const KEYS: [&str; 2] = ["traceEvents", "rocprofiler-sdk-tool"];
    let mentions = |key: &str| head.contains(&format!("\"{key}\""));
    let looks_known = KEYS.into_iter().chain(["deviceProperties", "schemaVersion"]).any(mentions);
    Ok(match first {
        None => Format::Other("is empty"),
        Some(b'[') if mentions("ph") => Format::PyTorch,
        Some(b'{') => match Json::open(path)?.find_key(&KEYS) {
            Ok(Some(0)) => Format::PyTorch,
            Ok(Some(_)) => Format::Json,
            Err(error) if is_named || looks_known => return Err(error),
            _ => UNKNOWN,
        },
        Some(_) if looks_known => Format::Other("has other text before its JSON"),
        Some(_) => UNKNOWN,
    })
}

/// The file's name in lower case, without its extensions.
fn stem(path: &Path) -> String {
    let name = file_name(path).to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).into()
}

/// What comes before one of the [`SUFFIXES`].
fn prefix(path: &Path) -> Option<String> {
    let stem = stem(path);
    let prefix = SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(suffix))?;
    Some(prefix.strip_suffix('_').unwrap_or(prefix).into())
}

fn folder(path: &Path) -> PathBuf {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

/// Tools write one run in several formats at once, which must not count twice.
fn into_runs(files: Vec<(PathBuf, Format)>, notes: &mut Vec<String>) -> Vec<Input> {
    let poverty = |format: &Format| match format {
        Format::Json => 0,
        Format::Rocpd => 1,
        _ => 2,
    };
    let run_of = |path: &Path| Some((folder(path), prefix(path)?));
    let mut richest = BTreeMap::new();
    let mut split_passes = HashSet::default();
    for (path, format) in &files {
        if let Some(run) = run_of(path) {
            let best = richest.entry(run).or_insert(poverty(format));
            *best = poverty(format).min(*best);
        }
        if stem(path).contains("pmc_perf_") {
            split_passes.insert(folder(path));
        }
    }
    let all: HashSet<_> = files.iter().map(|(path, _)| path.clone()).collect();
    let (repeats, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, format)| {
        run_of(path).is_some_and(|run| richest[&run] < poverty(format))
            || (stem(path) == "pmc_perf" && split_passes.contains(&folder(path)))
            || (path.extension() == Some("gz".as_ref()) && all.contains(&path.with_extension("")))
    });
    note_left_out(repeats.iter().map(|it| &*it.0), "since another file holds the same run", notes);

    let mut inputs = Vec::new();
    let mut groups = BTreeMap::new();
    for (path, format) in files {
        match format {
            Format::PyTorch => inputs.push(Input::PyTorch(path)),
            Format::Json => inputs.push(Input::Json(path)),
            Format::Rocpd => inputs.push(Input::Rocpd(path)),
            Format::Other(_) => {}
            Format::Csv(header) => {
                let key = (folder(&path), prefix(&path).unwrap_or_default());
                match groups.get(&key).map(|&index: &usize| &mut inputs[index]) {
                    Some(Input::Csv(group)) if group.has_room_for(&header) => {
                        group.files.push((path, header));
                    }
                    _ => {
                        groups.entry(key.clone()).or_insert(inputs.len());
                        inputs
                            .push(Input::Csv(Group { prefix: key.1, files: vec![(path, header)] }));
                    }
                }
            }
        }
    }
    inputs
}
