//! Job files: `pmc:` lines, or a list of jobs in YAML or JSON.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;
use wavetap_counters::near_names;

use super::flags::{Flag, Takes};
use super::options::{Options, words};
use crate::exit::{Failure, note};

const MAX_BYTES: usize = 1 << 20;

const EXAMPLE: &str = r#"A job file is like {"jobs": [{"kernel_trace": true}]}, in YAML or JSON."#;

/// The runs that a file asks for. There is at least one.
pub(super) struct JobFile {
    pub(super) jobs: Vec<Options>,
    /// What the names of their folders begin with.
    pub(super) folder: &'static str,
}

impl JobFile {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Failure::usage(format!("cannot read {name}: {cause}"), "Check -i."))?;
        if bytes.len() > MAX_BYTES {
            let cause =
                format!("{name} is larger than a job file may be ({} MiB)", MAX_BYTES >> 20);
            return Err(Failure::usage(cause, "Check -i, or split the file."));
        }
        // Jobs are pasted from web pages, with their no-break spaces.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{a0}', " ");
        let malformed = |cause: String| Failure::usage(format!("{name}: {cause}"), EXAMPLE);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let document = match extension.to_str().unwrap_or_default() {
            "txt" => return Ok(Self { jobs: of_lines(&text, &name)?, folder: "pmc_" }),
            "json" if text.trim().is_empty() => Value::Null,
            "json" => serde_json::from_str(&text).map_err(|it| malformed(it.to_string()))?,
            "yaml" | "yml" => {
                serde_saphyr::from_str(&text).map_err(|it| malformed(it.to_string()))?
            }
            _ => {
                let cause = format!("the name of {name} does not say what it holds");
                return Err(Failure::usage(cause, "End it in .txt, .yaml, .yml or .json."));
            }
        };
        Ok(Self { jobs: of_document(&document, &name)?, folder: "pass_" })
    }
}

fn of_lines(text: &str, file: &str) -> Result<Vec<Options>, Failure> {
    let mut jobs = Vec::new();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let (key, list) = line.split_once(':').unwrap_or(("", line));
        if words(list).next().is_none() {
            continue;
        }
        if key.trim().eq_ignore_ascii_case("pmc") {
            let (mut job, flag) = (Options::default(), Flag::named("pmc").expect("in the table"));
            job.set(flag, &[list], format!("line {number} of {file}"))?;
            jobs.push(job);
        } else if line.contains("pmc:") {
            let cause = format!("line {number} of {file} has something before `pmc:`");
            return Err(Failure::usage(cause, "Remove that, or begin the line with #."));
        } else {
            let line: String = line.chars().take(60).collect();
            note(format_args!("line {number} of {file} has no effect: {line}"));
        }
    }
    if jobs.is_empty() {
        let next_step = "Write a line such as `pmc: SQ_WAVES GRBM_COUNT` for each run.";
        return Err(Failure::usage(format!("{file} names no counters"), next_step));
    }
    Ok(jobs)
}

fn of_document(document: &Value, file: &str) -> Result<Vec<Options>, Failure> {
    let entries = document.as_object().into_iter().flatten();
    let (jobs, others): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| spelling(key) == "jobs");
    let jobs = match jobs[..] {
        [(_, Value::Array(jobs))] if !jobs.is_empty() => jobs,
        _ if document.is_null() => return Err(Failure::usage(format!("{file} is empty"), EXAMPLE)),
        _ if defines_counters(document) => {
            let cause = format!("{file} holds definitions of counters, and no jobs");
            return Err(Failure::usage(cause, "Give it to -E, and name the counters with --pmc."));
        }
        _ => return Err(Failure::usage(format!("{file} has no list of `jobs`"), EXAMPLE)),
    };
    for (key, _) in others {
        note(format_args!("`{key}` in {file} has no effect outside a job"));
    }
    jobs.iter()
        .zip(1..)
        .map(|(job, number)| of_job(job, &format!("job {number} of {file}")))
        .collect()
}

/// In either of ROCm's layouts.
fn defines_counters(document: &Value) -> bool {
    let mut entries = document.as_object().into_iter().flat_map(|it| it.values());
    entries.any(|it| it.get("architectures").or(it.get("counters")).is_some())
}

fn of_job(job: &Value, place: &str) -> Result<Options, Failure> {
    let not_a_job = || Failure::usage(format!("{place} is not a set of keys and values"), EXAMPLE);
    let mut options = Options::default();
    for (key, value) in job.as_object().ok_or_else(not_a_job)? {
        let origin = format!("`{key}` in {place}");
        let Some(flag) = Flag::named(&spelling(key)).filter(|flag| flag.name != "input") else {
            let names = Flag::all().map(|flag| flag.name).filter(|&name| name != "input");
            let near = near_names(&spelling(key), names);
            let near = near.first().map(|it| format!("\nDid you mean `{}`?", it.replace('-', "_")));
            note(format_args!("{origin} has no effect{}", near.unwrap_or_default()));
            continue;
        };
        let values = match (flag.takes, value) {
            (Takes::Groups, Value::Array(groups)) => {
                groups.iter().map(|group| Some(scalars(group)?.join(" "))).collect()
            }
            _ => scalars(value),
        };
        let nested =
            || Failure::usage(format!("{origin} has keys of its own"), "Check its indentation.");
        options.set(flag, &values.ok_or_else(nested)?, origin)?;
    }
    Ok(options)
}

fn spelling(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

/// Lists may nest, as in `[1, [8-12]]`. `None` if there is a map among them.
fn scalars(value: &Value) -> Option<Vec<String>> {
    Some(match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
        Value::Array(items) => items.iter().map(scalars).collect::<Option<Vec<_>>>()?.concat(),
        Value::Object(_) => return None,
    })
}
