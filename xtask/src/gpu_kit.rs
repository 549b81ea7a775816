//! Packs what a GPU machine without Rust needs to check and measure wavetap.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wavetap_testbed::repository;

use crate::shell::{self, cargo, command};
use crate::workspace;

pub(crate) fn build(output: Option<PathBuf>) -> Result<()> {
    let workspace = workspace::load()?;
    let kit = std::path::absolute(output.unwrap_or(workspace.target_directory.join("gpu-kit")))?;
    let is_free = kit.read_dir().map_or(!kit.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_free || (kit.join("bin/wavetap").exists() && kit.join("floor.cpp").exists()),
        "{} holds something other than an earlier kit; choose another folder with -o",
        kit.display()
    );

    let mut build = cargo("build --release -p wavetap");
    let mut binaries = vec![("bin", "wavetap".to_owned())];
    for package in &workspace.packages {
        if package.manifest_path.starts_with(repository().join("examples")) {
            for library in package.targets_of_kind("cdylib") {
                build.args(["-p", &package.name]);
                binaries.push(("tools", format!("lib{library}.so")));
            }
        }
    }
    shell::run(&mut build)?;

    if !is_free {
        fs::remove_dir_all(&kit)?;
    }
    for (folder, name) in binaries {
        let folder = kit.join(folder);
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let built = workspace.target_directory.join("release").join(&name);
        shell::run(command("strip").arg(built).arg("-o").arg(folder.join(name)))?;
    }
    copy_sources(&repository().join("testbed/gpu"), &kit)?;
    copy_sources(&repository().join("python"), &kit)?;
    // The package finds its command through this.
    let version = env!("CARGO_PKG_VERSION");
    let metadata = kit.join(format!("wavetap-{version}.dist-info"));
    fs::create_dir(&metadata)?;
    fs::write(metadata.join("METADATA"), format!("Name: wavetap\nVersion: {version}\n"))?;
    eprintln!("Copy {} to the GPU machine and run `python3 run.py --out DIR` in it", kit.display());
    Ok(())
}

fn copy_sources(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if !entry.file_type()?.is_dir() {
            fs::copy(entry.path(), to.join(name))?;
        } else if name != "__pycache__" && name != "tests" {
            copy_sources(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}
