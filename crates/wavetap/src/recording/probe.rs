//! Unpacks the embedded probe, and puts it into a command's environment.

use std::env;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::hash::BuildHasher;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_journal::JOURNAL_VARIABLE;

use super::folder::{self, Folder};
use crate::exit::Failure;

pub(crate) const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libwavetap_probe.so"));

const ASAN_ANY_ORDER: &str = "verify_asan_link_order=0";

/// The probe, as a file.
pub(crate) struct Probe(PathBuf, Folder);

impl Probe {
    /// Unpacks it into a folder that is private to the user and allows execution. It stays there,
    /// since a daemon that outlives the recording may start children that preload it.
    pub(crate) fn unpack() -> Result<Self, Failure> {
        Folder::first(|folder| Ok(Self(unpack_into(&folder.path)?, folder))).map_err(|causes| {
            Failure::new(
                format!("cannot unpack the probe ({causes})"),
                format!(
                    "Set {} to a folder of yours from which programs may run.",
                    folder::VARIABLE
                ),
            )
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// The private folder that it is in.
    pub(crate) fn folder(&self) -> &Path {
        &self.1.path
    }

    /// Makes `command` and its descendants load the probe and write to `journal`.
    pub(super) fn inject(&self, command: &mut Command, journal: &Path) {
        let ours = || Some(OsString::from(&self.0));
        let own = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let preloaded = own.and_then(|(_, list)| list.map(Into::into)).or(users("LD_PRELOAD"));
        self.offer_to_runtimes(command);
        command
            .env(JOURNAL_VARIABLE, journal)
            // Last, because a sanitizer's runtime insists on being preloaded first.
            .env("LD_PRELOAD", list([preloaded, ours()]))
            // One that is only linked ends the program unless told not to. The probe replaces no
            // function of the C library, so the order does no harm.
            .env("ASAN_OPTIONS", list([Some(ASAN_ANY_ORDER.into()), users("ASAN_OPTIONS")]));
    }

    /// Sets the variables through which each runtime finds its tools as it starts.
    pub(crate) fn offer_to_runtimes(&self, command: &mut Command) {
        let ours = || Some(OsString::from(&self.0));
        // ROCr's list is separated by spaces.
        let hsa_tools: Vec<_> = users("HSA_TOOLS_LIB").into_iter().chain(ours()).collect();
        command
            // First, because ocl-icd cuts the variable at its first colon as it reads it, and the
            // program's children inherit what is left.
            .env("OPENCL_LAYERS", list([ours(), users("OPENCL_LAYERS")]))
            .env("HSA_TOOLS_LIB", hsa_tools.join(" ".as_ref()))
            .env("ROCPROFILER_REGISTER_LIBRARY", &self.0)
            .env("CUDA_INJECTION64_PATH", &self.0)
            .env("NVTX_INJECTION64_PATH", &self.0);
    }
}

fn users(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|list| !list.is_empty())
}

fn list(parts: [Option<OsString>; 2]) -> OsString {
    parts.into_iter().flatten().collect::<Vec<_>>().join(":".as_ref())
}

fn unpack_into(folder: &Path) -> io::Result<PathBuf> {
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
        return Err(io::Error::other("the loader splits paths at spaces and colons"));
    }
    // The loader's own test, so a security module has its say as well as the mount's options.
    let trial = tempfile::tempfile_in(folder)?;
    // SAFETY: the mapping is never touched.
    unsafe { memmap2::MmapOptions::new().len(1).map_exec(&trial) }
        .map_err(|_| io::Error::other("no program may run from it; it may be mounted noexec"))?;

    // Named by content, so that two builds of wavetap never replace each other's.
    let digest = foldhash::quality::FixedState::default().hash_one(PROBE);
    let path = folder.join(format!("libwavetap-{digest:016x}.so"));
    match fs::read(&path) {
        Ok(present) if present == PROBE => return Ok(path),
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
        _ => {}
    }
    let mut staged =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o500)).tempfile_in(folder)?;
    staged.write_all(PROBE)?;
    staged.persist(&path)?;
    Ok(path)
}
