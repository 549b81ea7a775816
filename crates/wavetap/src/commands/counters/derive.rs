//! `wavetap counters derive`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::types::ValueRef;
use wavetap_analysis::counters::{Derivation, Derived, Refusal};
use wavetap_counters::Error;
use wavetap_trace::schema::{COUNTERS, Kind};

use crate::exit::{Failure, Status, note};
use crate::input::Caveat;
use crate::output::rows::{Format, Printer};

/// Compute new metrics from the counters in a trace
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavetap counters derive run.wavetap 'hit_rate=100*TCC_HIT/(TCC_HIT+TCC_MISS)'
  wavetap counters derive run.wavetap 'per_die=reduce(TCC_HIT,sum,[INSTANCE])' --format csv
  wavetap counters derive run.wavetap 'ms=reduce(\"task-clock\",sum)/1e6'")]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// The metrics, which may use each other
    #[arg(required = true, value_name = "NAME=EXPRESSION", value_parser = definition)]
    metrics: Vec<(String, String)>,
    /// How to print the rows, which have the columns of the table `counters`
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    // In a `select` without a name before it, the first `=` is not the one.
    let is_name = |name: &str| !name.trim().is_empty() && !name.contains('(');
    let (name, expression) = text
        .split_once('=')
        .filter(|(name, _)| is_name(name))
        .ok_or("give the metric a name, as in 'ratio=A/B'")?;
    Ok((name.trim().to_owned(), expression.to_owned()))
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let mut names = BTreeSet::new();
    if let Some((name, _)) = args.metrics.iter().find(|(name, _)| !names.insert(name)) {
        return Err(Failure::usage(format!("`{name}` is defined twice"), "Rename one.").into());
    }
    let trace = crate::input::open(&args.trace)?;
    let derivation = Derivation::new(&trace, &args.metrics)?;
    for (name, _) in &args.metrics {
        check(&derivation, name)?;
    }

    let columns = COUNTERS.columns.iter().map(|it| (it.name.into(), it.kind != Kind::Text));
    let out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut printer = Printer::start(args.format, columns.collect(), out)?;
    let mut mixed = BTreeSet::new();
    derivation.for_each(|row| {
        if row.value.is_some() && row.pass.is_none() {
            mixed.insert(row.counter.name.clone());
        }
        printer.print(COUNTERS.columns.iter().map(|column| cell(&row, column.name)))
    })?;
    printer.finish()?;
    for name in mixed {
        note(format_args!("`{name}` is mixed from passes where its `pass` is NULL"));
    }
    Ok(Caveat::of(&trace)?.tell())
}

/// Fails if no device can compute the metric `name`, and else names those that cannot.
fn check(derivation: &Derivation, name: &str) -> Result<(), Failure> {
    let refusals = derivation.refusals.iter().filter(|it| &*it.metric.name == name);
    if derivation.computes(name) {
        for Refusal { metric, error } in refusals {
            let device = metric.device.map_or("?".into(), |device| device.to_string());
            note(format_args!("`{name}` is left out for device {device}: {error}"));
        }
        return Ok(());
    }
    // The device on which the expression got furthest is the one that it was meant for.
    let progress = |refusal: &&Refusal| match &refusal.error {
        Error::Expression(mistake) => (mistake.line, mistake.column),
        _ => (usize::MAX, 0),
    };
    Err(match refusals.rev().max_by_key(progress) {
        Some(Refusal { error, .. }) => Failure::usage(
            error.to_string(),
            "The trace's counters: wavetap query TRACE 'select * from counter_info'",
        ),
        None => Failure::new(
            "the trace has no counter values for kernels",
            "Record them with `wavetap record --counters`.",
        ),
    })
}

fn cell<'a>(row: &Derived<'a>, column: &str) -> ValueRef<'a> {
    let value = match column {
        "host" => row.counter.host.as_deref().map(ValueRef::from),
        "pid" => row.pid.map(ValueRef::Integer),
        "process" => Some(ValueRef::Integer(row.process)),
        "device" => row.counter.device.map(ValueRef::Integer),
        "dispatch_id" => Some(ValueRef::Integer(row.dispatch_id)),
        "counter" => Some(ValueRef::from(&*row.counter.name)),
        "position" => Some(row.position.into()),
        "value" => row.value.map(ValueRef::Real),
        "pass" => row.pass.map(ValueRef::Integer),
        _ => None,
    };
    value.unwrap_or(ValueRef::Null)
}
