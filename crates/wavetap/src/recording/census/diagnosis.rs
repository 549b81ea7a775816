//! What `/proc` says of one process, and why the probe is not in it.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wavetap_journal::JOURNAL_VARIABLE;

/// The kernel's `PF_FORKNOEXEC`.
const HAS_NOT_CALLED_EXEC: u64 = 0x40;

/// Why a process is not recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Static,
    Environment,
    Privileged,
    Unreachable,
    /// A runtime's own variable may still bring the probe in.
    NotPreloaded,
}

impl Cause {
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Static => "is statically linked",
            Self::Environment => "has a cleared environment",
            Self::Privileged => "is setuid or runs as another user",
            Self::Unreachable => "cannot reach the probe or the journal",
            Self::NotPreloaded => "was given another LD_PRELOAD",
        }
    }
}

/// A process, told from others of its pid by when it started.
pub(super) type Identity = (u32, u64);

/// From `/proc/PID/stat`.
pub(super) struct Status {
    pub(super) identity: Identity,
    pub(super) name: String,
    /// It has been through an exec, and is neither in one nor dead.
    pub(super) has_own_program: bool,
}

impl Status {
    pub(super) fn of(pid: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
        // Numbered as in proc(5).
        let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse::<u64>().ok();
        // An exec sets the start of the code last.
        let (flags, start_time, memory, start_of_code) =
            (field(9)?, field(22)?, field(23)?, field(26)?);
        let has_own_program = flags & HAS_NOT_CALLED_EXEC == 0 && memory != 0 && start_of_code != 0;
        Some(Self { identity: (pid, start_time), name: name.into(), has_own_program })
    }
}

/// Why the process will not join `journal`. `None` if it may, or is another recording's.
pub(super) fn diagnose(pid: u32, journal: &Path) -> Option<Cause> {
    let read = |file| fs::read(format!("/proc/{pid}/{file}"));
    let (environment, maps) = match (read("environ"), read("maps")) {
        (Ok(environment), Ok(maps)) if !maps.is_empty() => (environment, maps),
        (Err(cause), _) if cause.kind() == ErrorKind::PermissionDenied => {
            return Some(Cause::Privileged);
        }
        _ => return None,
    };
    let maps = String::from_utf8_lossy(&maps);
    let variable = |name: &str| {
        let mut entries = environment.split(|&byte| byte == 0);
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    };
    // It has got that far, whatever has become of its environment since.
    if maps.lines().any(|line| line.ends_with("/journal") || line.ends_with("/journal (deleted)")) {
        return None;
    }
    let Some(its_journal) = variable(JOURNAL_VARIABLE) else { return Some(Cause::Environment) };
    if its_journal != journal.as_os_str().as_bytes() {
        return None;
    }
    if !maps.contains("/ld-") {
        return Some(Cause::Static);
    }
    if maps.contains("/libwavetap") {
        let root = Path::new("/proc").join(pid.to_string()).join("root");
        let seen = root.join(journal.strip_prefix("/").ok()?);
        return (!seen.exists()).then_some(Cause::Unreachable);
    }
    // The loader maps what is preloaded before the C library.
    if !maps.contains("/libc.") && !maps.contains("/libc-") && !maps.contains("/ld-musl") {
        return None;
    }
    let preloaded = String::from_utf8_lossy(variable("LD_PRELOAD").unwrap_or_default());
    Some(match (has_other_user(pid), preloaded.contains("/libwavetap")) {
        (true, _) => Cause::Privileged,
        (false, true) => Cause::Unreachable,
        (false, false) => Cause::NotPreloaded,
    })
}

fn has_other_user(pid: u32) -> bool {
    let ids = |of: &str| {
        let status = fs::read(format!("/proc/{of}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let is_id = |line: &&str| line.starts_with("Uid:") || line.starts_with("Gid:");
        status.lines().filter(is_id).collect::<String>()
    };
    ids(&pid.to_string()) != ids("self")
}
