//! The options of one run, gathered from the command line, a job file and the environment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_counters::near_names;

use super::flags::{Flag, Lack, Takes};
use crate::exit::{Failure, note};

/// Options by their long flag.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Options(BTreeMap<String, Given>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Given {
    /// In one spelling, so that they can be compared.
    values: Vec<String>,
    /// How the user knows it, such as `--pmc` or `` `pmc` in job 2 of jobs.yaml ``.
    origin: String,
}

/// Flags that switch others on, unless those were given. Each comes before its members.
const AGGREGATES: [(&str, &[&str]); 5] = [
    ("kokkos-trace", &["marker-trace", "kernel-rename"]),
    ("sys-trace", &["hip-trace", "hsa-trace"]),
    ("runtime-trace", &["hip-runtime-trace"]),
    ("hip-trace", &["hip-runtime-trace", "hip-compiler-trace"]),
    ("hsa-trace", &["hsa-core-trace", "hsa-amd-trace", "hsa-image-trace", "hsa-finalizer-trace"]),
];

/// What `--sys-trace` and `--runtime-trace` both include.
const BEYOND_HIP_AND_HSA: [&str; 8] = [
    "marker-trace",
    "kernel-trace",
    "memory-copy-trace",
    "memory-allocation-trace",
    "scratch-memory-trace",
    "rccl-trace",
    "rocdecode-trace",
    "rocjpeg-trace",
];

/// Variables that stand for no flag, and are read where they are needed.
const OTHER_VARIABLES: [&str; 6] = [
    "TMPDIR",
    "TIME_FORMAT",
    "DATE_FORMAT",
    "EXTRA_COUNTERS_CONTENTS",
    "COUNTER_COLLECTION",
    "SIGNAL_HANDLERS",
];

impl Options {
    /// Checks `values` and keeps them. No values, or an empty text, leave the option unset.
    pub(super) fn set(
        &mut self,
        flag: &Flag,
        values: &[impl AsRef<str>],
        origin: String,
    ) -> Result<(), Failure> {
        let values: Vec<_> = values.iter().map(AsRef::as_ref).filter(|it| !it.is_empty()).collect();
        if values.is_empty() {
            return Ok(());
        }
        let wrong = |next_step: String| {
            Failure::usage(format!("{origin} cannot be `{}`", values.join(" ")), next_step)
        };
        let choose = |choices: &[&str], value: &str| {
            let found = choices.iter().find(|it| it.eq_ignore_ascii_case(value.trim()));
            let wrong = || wrong(format!("Choose from {}.", choices.join(", ")));
            found.map(|&choice| choice.to_owned()).ok_or_else(wrong)
        };
        // To `--att-target-cu` and its like, 0 is a value.
        let is_switch = flag.name.ends_with("-trace") || flag.name.ends_with("-enabled");
        let is_off = |value: &str| truth(value) == Some(false) && (is_switch || value != "0");
        let values = match (flag.takes, &values[..]) {
            (Takes::Lacking(_), [value]) if is_off(value) => return Ok(()),
            (Takes::Lacking(lack), _) => return Err(lack.refuse(&origin)),
            (Takes::Texts, _) => values.iter().map(|&value| value.to_owned()).collect(),
            (Takes::Choices(choices), _) => {
                let chosen = values.iter().flat_map(|it| words(it)).map(|it| choose(choices, it));
                let mut chosen: Vec<_> = chosen.collect::<Result<_, _>>()?;
                chosen.sort();
                chosen.dedup();
                chosen
            }
            (Takes::Counters, _) => vec![counters(&values.join(" "))],
            (Takes::Groups, _) => values.iter().flat_map(|it| it.lines()).map(counters).collect(),
            (_, [] | [_, _, ..]) => return Err(wrong("Give it one value.".into())),
            (Takes::Text, [value]) => vec![(*value).to_owned()],
            (Takes::Choice(choices), [value]) => vec![choose(choices, value)?],
            (Takes::Number, [value]) => {
                let number = value.trim().parse::<u64>();
                vec![number.map_err(|_| wrong("Give it a whole number.".into()))?.to_string()]
            }
            (Takes::Switch, [value]) => {
                let next_step = "Give it true, false or nothing. The command goes after --.";
                vec![truth(value).ok_or_else(|| wrong(next_step.into()))?.to_string()]
            }
        };
        self.0.insert(flag.name.into(), Given { values, origin });
        Ok(())
    }

    /// Those of the `ROCPROF_` variables.
    pub(super) fn of_variables(
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Failure> {
        let (mut options, mut counts) = (Self::default(), true);
        for (variable, value) in variables.into_iter().filter(|(_, value)| !value.is_empty()) {
            let Some(name) = variable.strip_prefix("ROCPROF_") else { continue };
            let mut set = |flag: &str, values: &[&str]| {
                let flag = Flag::named(flag).expect("a flag of the table");
                options.set(flag, values, variable.clone())
            };
            match name {
                "DEMANGLE_KERNELS" => {
                    let mangled = truth(&value).map_or(value.clone(), |on| (!on).to_string());
                    set("mangled-kernels", &[&mangled])?;
                }
                "MINIMUM_OUTPUT_BYTES" => {
                    let kilobytes =
                        value.parse().map(|bytes: u64| bytes.div_ceil(1024).to_string());
                    set("minimum-output-data", &[&kilobytes.unwrap_or(value)])?;
                }
                "COLLECTION_PERIOD" => {
                    set("collection-period", &value.split(';').collect::<Vec<_>>())?;
                    set("collection-period-unit", &["nsec"])?;
                }
                "STATS_SUMMARY_GROUPS" => {
                    set("summary-groups", &value.split("##@@##").collect::<Vec<_>>())?;
                }
                "COUNTER_COLLECTION" => counts = truth(&value) != Some(false),
                _ if OTHER_VARIABLES.contains(&name) => {}
                _ => match Flag::all().find(|flag| flag.variable == Some(name)) {
                    Some(flag) => set(flag.name, &[&value])?,
                    None => {
                        let near = near_names(name, Flag::all().filter_map(|flag| flag.variable));
                        let near = near.first().map(|it| format!("\nDid you mean ROCPROF_{it}?"));
                        note(format_args!("{variable} has no effect{}", near.unwrap_or_default()));
                    }
                },
            }
        }
        if !counts {
            options.forget(&["pmc", "pmc-groups"]);
        }
        Ok(options)
    }

    /// Adds a job's options to those of the command line. They must not disagree.
    pub(super) fn with(&self, job: &Self) -> Result<Self, Failure> {
        let mut joined = self.clone();
        for (name, theirs) in &job.0 {
            let ours = joined.0.entry(name.clone()).or_insert_with(|| theirs.clone());
            if ours.values != theirs.values {
                let [ours, theirs] = [ours, theirs].map(|it| (&it.origin, it.values.join(" ")));
                let cause =
                    format!("{} is `{}`, but {} is `{}`", ours.0, ours.1, theirs.0, theirs.1);
                return Err(Failure::usage(cause, "Remove one of them."));
            }
        }
        Ok(joined)
    }

    /// Spells out the aggregate flags, and lets variables decide what is still open.
    pub(super) fn complete(mut self, mut variables: Self) -> Self {
        for (aggregate, members) in AGGREGATES {
            let Some(given) = self.0.get(aggregate).cloned() else { continue };
            let is_wide = matches!(aggregate, "sys-trace" | "runtime-trace");
            // `--hsa-trace=no` subtracts from `--sys-trace`, and `--sys-trace=no` from nothing.
            let rest = BEYOND_HIP_AND_HSA.iter().filter(|_| is_wide);
            for member in members.iter().chain(rest).filter(|_| given.values == ["true"]) {
                self.0.entry((*member).into()).or_insert_with(|| given.clone());
            }
        }
        if self.counts() {
            variables.forget(&["pmc", "pmc-groups"]);
        }
        // The variable's unit belongs to the variable's periods.
        if self.has("collection-period") {
            variables.forget(&["collection-period-unit"]);
        } else {
            self.forget(&["collection-period-unit"]);
        }
        variables.0.append(&mut self.0);
        variables
    }

    /// Removes an option, and gives its value.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)?.values.pop()
    }

    fn forget(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Whether it asks for counters.
    pub(super) fn counts(&self) -> bool {
        self.has("pmc") || self.has("pmc-groups")
    }

    pub(super) fn has(&self, name: &str) -> bool {
        !self.texts(name).is_empty()
    }

    pub(super) fn texts(&self, name: &str) -> &[String] {
        debug_assert!(Flag::named(name).is_some(), "{name} is not in the table");
        self.0.get(name).map_or(&[], |given| &given.values)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.texts(name).first().map(String::as_str)
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    /// Whether it has a value, and is not switched off.
    pub(super) fn is_given(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value != "false")
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        self.text(name)?.parse().ok()
    }

    /// How the user gave the option.
    pub(super) fn origin<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, |given| &given.origin)
    }

    /// The error for an option whose `value` makes no sense.
    pub(super) fn wrong(&self, name: &str, value: &str, next_step: impl Into<String>) -> Failure {
        Failure::usage(format!("{} cannot be `{value}`", self.origin(name)), next_step)
    }

    /// As a job of a job file.
    pub(super) fn to_json(&self) -> serde_json::Value {
        let entry = |flag: &Flag| {
            let values = self.texts(flag.name);
            let (first, list) = (values.first()?, |text| words(text).collect::<Vec<_>>());
            let value = match flag.takes {
                Takes::Switch => self.is_on(flag.name).into(),
                Takes::Number => self.number(flag.name).into(),
                Takes::Counters => list(first).into(),
                Takes::Groups => values.iter().map(|group| list(group)).collect(),
                Takes::Texts | Takes::Choices(_) => values.into(),
                _ => first.as_str().into(),
            };
            Some((flag.name.replace('-', "_"), value))
        };
        serde_json::Value::Object(Flag::all().filter_map(entry).collect())
    }
}

impl Lack {
    /// The error for `origin`, which asks for it.
    pub(super) fn refuse(&self, origin: &str) -> Failure {
        Failure::usage(format!("{origin} is refused: wavetap has no {}", self.what), self.instead)
    }
}

fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Some(true),
        "n" | "no" | "f" | "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// The items of a list, however they are separated.
pub(super) fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(|it: char| it.is_whitespace() || it == ',' || it == ';').filter(|it| !it.is_empty())
}

fn counters(list: &str) -> String {
    words(list.trim_start().strip_prefix("pmc:").unwrap_or(list)).collect::<Vec<_>>().join(" ")
}
