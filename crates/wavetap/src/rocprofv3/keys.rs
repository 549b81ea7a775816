//! The keys of file names, such as `%pid%`.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::{env, fs};

use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};
use wavetap_formats::rocprof::Process;

use super::options::Options;

/// The first that is set decides.
#[rustfmt::skip]
const RANK_VARIABLES: [&str; 8] = [
    "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MPI_RANKID", "MPI_LOCALRANKID",
    "MPI_RANK", "PMIX_RANK", "PMI_RANK",
];
const SIZE_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "MPI_SIZE", "PMI_SIZE", "SLURM_NTASKS"];

/// So that a long command line still makes a legal file name.
const MAX_ARGUMENT_BYTES: usize = 128;

/// What the keys need to know of our own process. rocprofv3 becomes the program, so in file names
/// the program's parent is ours.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Launch {
    pid: i64,
    parent_pid: i64,
    group: i32,
    session: i32,
    siblings: usize,
    date: String,
    time: String,
    /// If a launcher such as `mpirun` started us.
    pub(super) rank: Option<i64>,
    size: Option<i64>,
}

impl Launch {
    pub(super) fn now(options: &Options) -> Self {
        let number = |option, usual: &[&str]| {
            let mut names = options.text(option).into_iter().chain(usual.iter().copied());
            names.find_map(|name| env::var(name).ok()?.parse().ok())
        };
        let parent = std::os::unix::process::parent_id();
        let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"));
        // SAFETY: the calls take no pointers.
        let (group, session) = unsafe { (libc::getpgid(0), libc::getsid(0)) };
        Self {
            pid: std::process::id().into(),
            parent_pid: parent.into(),
            group,
            session,
            siblings: children.unwrap_or_default().split_whitespace().count().max(1),
            date: local_time("ROCPROF_DATE_FORMAT", "%F"),
            time: local_time("ROCPROF_TIME_FORMAT", "%F_%H.%M"),
            rank: number("mpi-world-rank-variable", &RANK_VARIABLES),
            size: number("mpi-world-size-variable", &SIZE_VARIABLES),
        }
    }

    /// Our own process, for files that are of no program.
    pub(super) fn process(&self) -> Process {
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let (host, pid) = (Some(host.trim().into()), self.pid);
        Process { host, pid, parent_pid: Some(pid), ..Process::default() }
    }

    /// `pattern` for `process`, which is one of `all`. What is no key stays as it is.
    pub(super) fn expand(&self, pattern: &str, process: &Process, all: &[Process]) -> String {
        let words = process.command.as_deref().and_then(shlex::split).unwrap_or_default();
        let tag = words.first().and_then(|it| Path::new(it).file_name()?.to_str()).unwrap_or("");
        let arguments = || words.iter().skip(1).map(String::as_str);
        let parent = process.parent_pid.filter(|&parent| parent != self.pid);
        let rank = self.rank_of(process);
        let value = |key: &str| match key {
            "hostname" | "h" => process.host.as_deref().unwrap_or_default().into(),
            "pid" | "p" => process.pid.to_string(),
            "ppid" => parent.unwrap_or(self.parent_pid).to_string(),
            "pgid" => self.group.to_string(),
            "psid" => self.session.to_string(),
            "psize" if parent.is_none() => self.siblings.to_string(),
            "psize" => {
                let siblings = all.iter().filter(|it| it.parent_pid == parent).map(|it| it.pid);
                siblings.collect::<std::collections::BTreeSet<_>>().len().to_string()
            }
            "cwd" => env::current_dir().unwrap_or_default().display().to_string(),
            "launch_date" => self.date.clone(),
            "launch_time" => self.time.clone(),
            "job" | "j" => env::var("SLURM_JOB_ID").unwrap_or("0".into()),
            "rank" | "r" => rank.unwrap_or(0).to_string(),
            "size" | "s" => self.size.unwrap_or(1).to_string(),
            "nid" => rank.unwrap_or(process.pid).to_string(),
            "tag" => joined([tag].into_iter()),
            "argv" => joined(words.iter().map(String::as_str)),
            "args" => joined(arguments()),
            "argt" => joined([tag].into_iter().chain(arguments())),
            _ => {
                let word = key["arg".len()..].parse().ok().and_then(|at: usize| words.get(at));
                joined(word.map(String::as_str).into_iter())
            }
        };
        let replace = |found: &Captures| {
            let (group, key) =
                found.iter().enumerate().skip(1).find_map(|(at, it)| Some((at, it?))).unzip();
            let value = match (group, key.map_or("", |key| key.as_str())) {
                // A launcher inside the command gave the process this variable, and us none.
                (Some(1..=3), name) => match (env::var(name), process.rank) {
                    (Err(_), Some(rank)) if name == "RANK" || RANK_VARIABLES.contains(&name) => {
                        rank.to_string()
                    }
                    (value, _) => value.unwrap_or_default(),
                },
                (_, key) => value(key),
            };
            // A key with no value must not turn a relative path into one from the root.
            let is_first_folder =
                pattern.strip_prefix(&found[0]).is_some_and(|it| it.starts_with('/'));
            if value.is_empty() && is_first_folder { ".".into() } else { value }
        };
        key_pattern().replace_all(pattern, replace).into_owned()
    }

    pub(super) fn rank_of(&self, process: &Process) -> Option<i64> {
        process.rank.or(self.rank)
    }
}

/// The first three groups are names of variables, and the others keys.
fn key_pattern() -> Regex {
    let keys = r"hostname|pid|ppid|pgid|psid|psize|cwd|launch_date|launch_time|job|rank|size|nid|tag|arg[vst]|arg\d+";
    let variables = r"%(?:env|ENV)\{(\w+)\}%|\$(?:env|ENV)\{(\w+)\}|%q\{(\w+)\}";
    Regex::new(&format!(r"{variables}|%({keys})%|\{{({keys})\}}|%([hpjrs])"))
        .expect("a valid pattern")
}

/// The folders that `path` begins with, up to its first key.
pub(super) fn fixed_part(path: &Path) -> std::path::PathBuf {
    let keys = key_pattern();
    path.iter().take_while(|part| !keys.is_match(&part.to_string_lossy())).collect()
}

/// Words of a command line as part of one file name.
fn joined<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut name = words.collect::<Vec<_>>().join("_").replace(['/', ' ', '\t', '\n'], "_");
    name.truncate(name.floor_char_boundary(MAX_ARGUMENT_BYTES));
    if name == ".." { "__".into() } else { name }
}

fn local_time(variable: &str, default_format: &str) -> String {
    let format = CString::new(env::var(variable).unwrap_or(default_format.into()));
    let (format, mut text) = (format.unwrap_or_default(), [0_u8; 256]);
    // SAFETY: all zeros is a valid `tm`, and the last byte of `text` stays zero.
    unsafe {
        let mut now = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut now);
        libc::strftime(text.as_mut_ptr().cast(), text.len() - 1, format.as_ptr(), &now);
    }
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_key_is_replaced_once() {
        let (date, time) = ("2026-01-02".into(), "2026-01-02_03.04".into());
        let (rank, size) = (None, Some(8));
        let launch = Launch {
            pid: 10,
            parent_pid: 9,
            group: 8,
            session: 7,
            siblings: 2,
            date,
            time,
            rank,
            size,
        };
        let command = Some("/bin/app -i 'a/b c' %pid% ..".into());
        let (host, parent_pid) = (Some("node1".into()), Some(10));
        let program = Process { host, pid: 11, parent_pid, command, ..Process::default() };
        let worker = |pid| Process { pid, parent_pid: Some(11), rank: Some(3), ..program.clone() };
        let all = [program.clone(), worker(12), worker(13), worker(14)];
        for (pattern, process, expected) in [
            ("%hostname%/%pid%", 0, "node1/11"),
            ("%h.%p.%r.%s.{pid}{nid}", 0, "node1.11.0.8.1111"),
            ("%ppid%-%pgid%-%psid%-%psize%", 0, "9-8-7-2"),
            ("%ppid%-%psize%-%rank%-%nid%", 1, "11-3-3-3"),
            ("%launch_date% {launch_time}", 0, "2026-01-02 2026-01-02_03.04"),
            ("%tag%|%args%", 0, "app|-i_a_b_c_%pid%_.."),
            ("%argv%|%argt%", 0, "_bin_app_-i_a_b_c_%pid%_..|app_-i_a_b_c_%pid%_.."),
            ("%arg1%|%arg4%/%arg5%|%arg99999999999999999999%", 0, "-i|__/|"),
            (
                "%env{CARGO_PKG_NAME}%$ENV{CARGO_PKG_NAME}%q{CARGO_PKG_NAME}%q{UNSET_}",
                0,
                &"wavetap".repeat(3),
            ),
            ("%env{UNSET_}%/out", 0, "./out"),
            ("100% {x} %x%", 0, "100% {x} %x%"),
        ] {
            assert_eq!(launch.expand(pattern, &all[process], &all), expected);
        }
        assert_eq!(fixed_part(Path::new("/a/b/run_%p/c")), Path::new("/a/b"));
    }
}
