//! Finds the CUPTI to use. A machine often has a dozen.

use std::env;
use std::path::{Path, PathBuf};

/// Names the CUPTI library to use, in place of the search.
pub(crate) const CUPTI_VARIABLE: &str = "WAVETAP_CUPTI";

/// Where the library lies in a toolkit or an environment, and in a Python installation.
const IN_PREFIX: [&str; 5] = [
    "extras/CUPTI/lib64",
    "targets/*/lib",
    "lib*",
    "lib/python3*/site-packages/nvidia/cu[0-9]*/lib",
    "lib/python3*/site-packages/nvidia/cuda_cupti/lib",
];
const IN_PACKAGES: [&str; 2] = ["nvidia/cu[0-9]*/lib", "nvidia/cuda_cupti/lib"];

/// The libraries to try, best first, under a driver that offers this major version of CUDA. The
/// last are bare names, for the loader's own search.
pub(crate) fn candidates(driver_major: u32) -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(CUPTI_VARIABLE).filter(|path| !path.is_empty()) {
        return vec![chosen.into()];
    }
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].map(env::var);
    let prefixes = prefixes.iter().flatten().map(|prefix| glob::Pattern::escape(prefix));
    let prefixes =
        prefixes.chain(["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"].map(Into::into));
    search(&String::from_utf8_lossy(&maps), &prefixes.collect::<Vec<_>>(), driver_major)
}

fn search(maps: &str, prefixes: &[String], driver_major: u32) -> Vec<PathBuf> {
    let mapped = || maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    // A process can have only one.
    if let Some(loaded) = mapped().find(|path| path.contains("/libcupti.so")) {
        return vec![loaded.into()];
    }

    // The program's own copy is the one that it may yet load, and the one that fits its runtime.
    let mut folders = Vec::new();
    for path in mapped() {
        if let Some(end) = path.find("-packages/") {
            let packages = glob::Pattern::escape(&path[..end]);
            folders.extend(IN_PACKAGES.map(|inside| format!("{packages}-packages/{inside}")));
        } else if let Some((folder, _)) = path.split_once("/libcudart.so") {
            let folder = glob::Pattern::escape(folder);
            folders.extend([format!("{folder}/../extras/CUPTI/lib64"), folder]);
        }
    }
    for prefix in prefixes {
        folders.extend(IN_PREFIX.map(|inside| format!("{prefix}/{inside}")));
    }
    let mut seen = std::collections::HashSet::new();
    folders.retain(|folder| seen.insert(folder.clone()));

    let mut found = Vec::new();
    for major in (12..=driver_major.min(13)).rev() {
        let name = format!("libcupti.so.{major}");
        let matches = folders.iter().flat_map(|folder| glob::glob(&format!("{folder}/{name}")));
        found.extend(matches.flatten().flatten().chain([Path::new(&name).into()]));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefers_the_loaded_copy_then_the_programs_own_that_fits_the_driver() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("odd [name]");
        let make = |path: &str| {
            let path = root.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, "").unwrap();
            path
        };
        let toolkit_13 = make("cuda/targets/x86_64-linux/lib/libcupti.so.13");
        let toolkit_12 = make("cuda/extras/CUPTI/lib64/libcupti.so.12");
        let wheel_13 = make("venv/site-packages/nvidia/cu13/lib/libcupti.so.13");
        let prefixes = [glob::Pattern::escape(root.join("cuda").to_str().unwrap())];
        let line =
            |path: &str| format!("7f00-7f01 r-xp 0 08:01 42   {}\n", root.join(path).display());
        let maps =
            line("venv/site-packages/jaxlib/plugin.so") + "7f02-7f03 rw-p 0 00:00 0  [heap]\n";

        let (bare_12, bare_13) = (PathBuf::from("libcupti.so.12"), PathBuf::from("libcupti.so.13"));
        let older = [toolkit_12, bare_12];
        assert_eq!(search(&maps, &prefixes, 12), older);
        assert_eq!(
            search(&maps, &prefixes, 13),
            [&[wheel_13, toolkit_13, bare_13], &older[..]].concat()
        );
        let maps = maps + &line("triton/libcupti.so.2025.1.1");
        assert_eq!(search(&maps, &prefixes, 13), [root.join("triton/libcupti.so.2025.1.1")]);
    }
}
