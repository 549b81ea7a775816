//! `wavetap sdk`.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::exit::{Failure, Status, note};
use crate::recording::PROBE;

/// Install the ROCprofiler-SDK interface, for building and running tools in C and C++
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write librocprofiler-sdk.so.1, the ROCTx library, their headers, and files for pkg-config
    /// and CMake
    Install {
        /// The folder that gets lib/ and include/
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        /// Replace a ROCprofiler-SDK there that is not wavetap's
        #[arg(long)]
        force: bool,
    },
}

/// Where the two libraries look for the probe, and so the sign of an installation of ours.
const PROBE_FILE: &str = "lib/wavetap/libwavetap_probe.so";

macro_rules! source {
    ($path:literal) => {
        include_str!(concat!("../../sdk/", $path))
    };
}

macro_rules! libraries {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/lib", $name, ".so.1")))),*]
    };
}

const LIBRARIES: [(&str, &[u8]); 2] = libraries!["rocprofiler-sdk", "rocprofiler-sdk-roctx"];

const HEADERS: [(&str, &str); 10] = [
    ("sdk/declarations.h", source!("generated/declarations.h")),
    ("sdk/defines.h", source!("include/rocprofiler-sdk/defines.h")),
    ("sdk/intercept_table.h", source!("include/rocprofiler-sdk/intercept_table.h")),
    ("sdk/rocprofiler.h", source!("include/rocprofiler-sdk/rocprofiler.h")),
    ("sdk/vendor_types.h", source!("include/rocprofiler-sdk/vendor_types.h")),
    ("sdk/cxx/name_info.hpp", source!("include/rocprofiler-sdk/cxx/name_info.hpp")),
    ("sdk/cxx/operators.hpp", source!("include/rocprofiler-sdk/cxx/operators.hpp")),
    ("sdk-roctx/functions.h", source!("generated/roctx_functions.h")),
    ("sdk-roctx/roctx.h", source!("include/rocprofiler-sdk-roctx/roctx.h")),
    ("sdk-roctx/types.h", source!("include/rocprofiler-sdk-roctx/types.h")),
];

/// A folder, the names that tools include from it, and the header that has what they want.
const USUAL_NAMES: [(&str, &str, &str); 12] = [
    (
        "sdk",
        "agent.h buffer.h buffer_tracing.h callback_tracing.h context.h counter_config.h \
         counters.h device_counting_service.h dispatch_counting_service.h external_correlation.h \
         fwd.h hip.h hsa.h internal_threading.h marker.h ompt.h pc_sampling.h profile_config.h \
         rccl.h registration.h rocdecode.h rocjpeg.h version.h experimental/counters.h \
         deprecated/counters.h deprecated/profile_config.h kfd/kfd_id.h",
        "sdk/rocprofiler.h",
    ),
    (
        "sdk/hip",
        "api_args.h api_id.h compiler_api_id.h runtime_api_id.h table_id.h",
        "sdk/rocprofiler.h",
    ),
    (
        "sdk/hsa",
        "amd_ext_api_id.h api_args.h api_id.h core_api_id.h finalize_ext_api_id.h \
         image_ext_api_id.h scratch_memory_args.h scratch_memory_id.h table_id.h",
        "sdk/rocprofiler.h",
    ),
    ("sdk/marker", "api_args.h api_id.h table_id.h", "sdk/rocprofiler.h"),
    ("sdk/ompt", "api_args.h api_id.h", "sdk/rocprofiler.h"),
    ("sdk/rccl", "api_args.h api_id.h table_id.h", "sdk/rocprofiler.h"),
    ("sdk/rocdecode", "api_args.h api_id.h table_id.h", "sdk/rocprofiler.h"),
    ("sdk/rocjpeg", "api_args.h api_id.h table_id.h", "sdk/rocprofiler.h"),
    ("sdk/cxx", "hash.hpp", "sdk/cxx/operators.hpp"),
    ("sdk/cxx/details", "name_info.hpp", "sdk/cxx/name_info.hpp"),
    ("sdk-roctx", "api_trace.h", "sdk/rocprofiler.h"),
    ("sdk-roctx", "defines.h version.h", "sdk-roctx/types.h"),
];

pub(crate) fn run(
    Args { action: Action::Install { prefix, force } }: Args,
) -> anyhow::Result<Status> {
    let is_there = |file: &str| prefix.join(file).symlink_metadata().is_ok();
    let signs =
        ["lib/librocprofiler-sdk.so.1", "lib/librocprofiler-sdk.so", "include/rocprofiler-sdk"];
    if !force && !is_there(PROBE_FILE) && signs.into_iter().any(is_there) {
        let cause = format!("{} holds a ROCprofiler-SDK that is not wavetap's", prefix.display());
        return Err(
            Failure::new(cause, "Choose another --prefix, or add --force to replace it.").into()
        );
    }
    install(&prefix).map_err(|cause| {
        let cause = format!("cannot install into {}: {cause}", prefix.display());
        Failure::new(cause, "Give --prefix a folder that is writable and has free space.")
    })?;
    let prefix = std::path::absolute(prefix)?;
    note(format_args!(
        "installed the ROCprofiler-SDK interface into {0}\n\
         To build a tool: PKG_CONFIG_PATH={0}/lib/pkgconfig or CMAKE_PREFIX_PATH={0}\n\
         For a program that opens the library by name: LD_LIBRARY_PATH={0}/lib",
        prefix.display()
    ));
    Ok(Status::FINE)
}

fn install(prefix: &Path) -> io::Result<()> {
    let text = |file: String, text: &str| put(&prefix.join(file), text.as_bytes(), 0o644);
    put(&prefix.join(PROBE_FILE), PROBE, 0o755)?;
    for (name, library) in LIBRARIES {
        let (file, link) = (format!("lib{name}.so.1"), prefix.join(format!("lib/lib{name}.so")));
        put(&prefix.join("lib").join(&file), library, 0o755)?;
        if link.symlink_metadata().is_ok() {
            fs::remove_file(&link)?;
        }
        symlink(file, link)?;
        let named = |template: &str| template.replace("@NAME@", name);
        text(format!("lib/pkgconfig/{name}.pc"), &named(source!("rocprofiler-sdk.pc")))?;
        text(format!("lib/cmake/{name}/{name}-config.cmake"), &named(source!("config.cmake")))?;
        text(
            format!("lib/cmake/{name}/{name}-config-version.cmake"),
            source!("config-version.cmake"),
        )?;
    }
    for (file, header) in HEADERS {
        text(format!("include/rocprofiler-{file}"), header)?;
    }
    for (folder, names, header) in USUAL_NAMES {
        let include = format!("#include <rocprofiler-{header}>\n");
        let file = |name| format!("include/rocprofiler-{folder}/{name}");
        names.split(' ').try_for_each(|name| text(file(name), &include))?;
    }
    Ok(())
}

/// By a rename, since a running program may have the old library mapped. A link is replaced, and
/// not what it leads to.
fn put(file: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut staged =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    staged.write_all(content)?;
    staged.persist(file)?;
    Ok(())
}
