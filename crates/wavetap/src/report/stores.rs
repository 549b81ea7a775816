//! Counter statistics for programs, in JSON and CSV. Every key and column here is public and stays:
//! see docs/counters.md.

use serde::Serialize;
use wavetap_analysis::counters::{CounterInfo, Moments, Series, Store, Summary};

use crate::output::{csv_text, escape};

#[derive(Serialize)]
struct About<'a> {
    host: Option<&'a str>,
    device: Option<i64>,
    counter: &'a str,
    description: Option<&'a str>,
    unit: Option<&'a str>,
    shape: Option<&'a str>,
    expression: Option<&'a str>,
}

#[derive(Default, Serialize)]
struct Figures {
    absent: Option<u64>,
    sum: Option<f64>,
    mean: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    variance: Option<f64>,
    stddev: Option<f64>,
}

/// What only a kernel's values have.
#[derive(Default, Serialize)]
struct Remarks {
    mixed: Option<u64>,
    variants: Option<usize>,
    imbalance: Option<f64>,
    busiest: Option<String>,
}

#[derive(Serialize)]
struct KernelJson<'a> {
    name: Option<&'a str>,
    count: u64,
    #[serde(flatten)]
    figures: Figures,
    #[serde(flatten)]
    remarks: Remarks,
}

#[derive(Serialize)]
pub(crate) struct StoreJson<'a> {
    #[serde(flatten)]
    about: About<'a>,
    kernels: Vec<KernelJson<'a>>,
}

#[derive(Serialize)]
pub(super) struct SeriesJson<'a> {
    #[serde(flatten)]
    about: About<'a>,
    count: u64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Default, Serialize)]
struct Which {
    device: Option<String>,
    counter: Option<String>,
    unit: Option<String>,
}

/// The last columns of the report's CSV.
#[derive(Default, Serialize)]
pub(super) struct Cells(Which, Figures, Remarks);

impl<'a> From<&'a CounterInfo> for About<'a> {
    fn from(info: &'a CounterInfo) -> Self {
        Self {
            host: info.id.host.as_deref(),
            device: info.id.device,
            counter: &info.id.name,
            description: info.description.as_deref(),
            unit: info.unit.as_deref(),
            shape: info.shape.as_deref(),
            expression: info.expression.as_deref(),
        }
    }
}

impl Figures {
    fn of(values: &Moments, absent: u64) -> Self {
        Self {
            absent: Some(absent),
            sum: values.sum(),
            mean: values.mean(),
            min: values.min(),
            max: values.max(),
            variance: values.variance(),
            stddev: values.stddev(),
        }
    }
}

impl From<&Summary> for Remarks {
    fn from(summary: &Summary) -> Self {
        Self {
            mixed: Some(summary.mixed),
            variants: Some(summary.variants()),
            imbalance: summary.imbalance(),
            busiest: summary.busiest.as_deref().map(Into::into),
        }
    }
}

impl<'a> From<&'a Store> for StoreJson<'a> {
    fn from(store: &'a Store) -> Self {
        let kernels = store.kernels.iter().map(|(name, summary)| KernelJson {
            name: name.as_deref(),
            count: summary.values.count(),
            figures: Figures::of(&summary.values, summary.absent),
            remarks: summary.into(),
        });
        Self { about: (&store.counter).into(), kernels: kernels.collect() }
    }
}

impl<'a> From<&'a Series> for SeriesJson<'a> {
    fn from(Series { counter, values, absent }: &'a Series) -> Self {
        Self { about: counter.into(), count: values.count(), figures: Figures::of(values, *absent) }
    }
}

impl Cells {
    pub(super) fn of_kernel(counter: &CounterInfo, summary: &Summary) -> Self {
        let remarks = Remarks { busiest: summary.busiest.as_deref().map(cell), ..summary.into() };
        Self(counter.into(), Figures::of(&summary.values, summary.absent), remarks)
    }

    pub(super) fn of_series(Series { counter, values, absent }: &Series) -> Self {
        Self(counter.into(), Figures::of(values, *absent), Remarks::default())
    }
}

impl From<&CounterInfo> for Which {
    fn from(CounterInfo { id, unit, .. }: &CounterInfo) -> Self {
        let device = format!("{}:{}", id.host.as_deref().unwrap_or_default(), number(id.device));
        let unit = unit.as_deref().map(cell);
        Self { device: Some(cell(&device)), counter: Some(cell(&id.name)), unit }
    }
}

/// CSV goes to terminals too, and has no escapes of its own.
pub(super) fn cell(text: &str) -> String {
    csv_text(&escape(text)).into_owned()
}

/// A dash if there is none.
pub(crate) fn number(number: Option<impl ToString>) -> String {
    number.map_or("-".into(), |number| number.to_string())
}
