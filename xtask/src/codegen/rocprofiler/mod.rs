//! Makes the ROCprofiler-SDK interface's Rust types, names, exports and C declarations from the
//! interface tables in the shared data.

mod headers;
mod rust;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wavetap_testbed::repository;
use wavetap_testbed::rocprofiler::Interface;

const MADE_BY: &str = "Made by `cargo xtask codegen rocprofiler`.";

pub(super) fn run() -> Result<()> {
    for (file, text) in files(&repository().join("../shared/data"))? {
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

fn files(shared_data: &Path) -> Result<Vec<(PathBuf, String)>> {
    let interface = Interface::load(shared_data).context("cannot read the interface tables")?;
    let files = [
        ("wavetap-rocprofiler/src/generated/types.rs", rust::types(&interface)?),
        ("wavetap-rocprofiler/src/generated/names.txt", names(&interface)?),
        ("wavetap/sdk/generated/exports.rs", exports(&interface)),
        ("wavetap/sdk/generated/declarations.h", headers::sdk(&interface)?),
        ("wavetap/sdk/generated/roctx_functions.h", headers::roctx(&interface)?),
    ];
    Ok(files.map(|(file, text)| (repository().join("crates").join(file), text)).into())
}

/// `rocprofiler_agent_v0_t` gives `agent_v0`.
fn short(name: &str) -> &str {
    let name = name.strip_prefix("rocprofiler_").unwrap_or(name);
    name.strip_suffix("_t").unwrap_or(name)
}

/// Each enumeration as `=NAME`, then a line for each value. A function's has its parameters too.
fn names(interface: &Interface) -> Result<String> {
    let mut text = format!("# {MADE_BY}\n");
    for (name, values) in &interface.enums {
        writeln!(text, "={}", short(name))?;
        let library = short(name).split('_').next().unwrap_or_default();
        let calls = interface.record(&format!("rocprofiler_{library}_api_args_t"));
        let named = values.iter().filter(|(name, value)| *value >= 0 && !name.ends_with("_LAST"));
        for (constant, value) in named {
            let function = constant.split_once("_API_ID_").map(|(_, function)| function);
            write!(text, "{value};{}", function.unwrap_or(constant))?;
            // HIP's header renames some functions for their second form.
            let is_it =
                |name: &str| [name, name.trim_end_matches("R0600")].map(Some).contains(&function);
            let call = calls.and_then(|calls| calls.fields.iter().find(|call| is_it(&call.name)));
            for it in call.iter().flat_map(|call| &call.members).filter(|it| it.name != "no_args") {
                write!(text, ";{}:{}:{}:{}", it.name, it.declared, it.offset, it.size)?;
            }
            text.push('\n');
        }
    }
    Ok(text)
}

fn exports(interface: &Interface) -> String {
    let list = |prefix: &str| {
        let names = interface.exports().filter(|name| name.starts_with(prefix));
        names.map(|name| format!("    {name}\n")).collect::<String>()
    };
    format!(
        "// {MADE_BY}\n#[cfg(not(roctx))]\nforward! {{\n{}}}\n#[cfg(roctx)]\nforward! {{\n{}}}\n",
        list("rocprofiler_"),
        list("roctx")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generated_interface_is_up_to_date() {
        let Some(data) = wavetap_testbed::needs::shared_data() else { return };
        for (file, text) in super::files(&data).unwrap() {
            let is_same = std::fs::read_to_string(&file).unwrap() == text;
            assert!(is_same, "{} is stale; run `cargo xtask codegen rocprofiler`", file.display());
        }
    }
}
