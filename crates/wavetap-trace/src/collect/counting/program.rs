//! A plan, compiled: which rows the values of each pass give.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use wavetap_counters::{Catalogue, Counter, Formula};
use wavetap_journal::message::{self, Definition, Mode, Plan};

use crate::{Name, Names};

/// A counter that gets rows: one that was asked for, or measured for one that was.
pub(super) struct Output {
    pub(super) name: Name,
    pub(super) positions: Vec<Name>,
    pub(super) formula: Formula,
}

#[derive(Default)]
pub(super) struct Pass {
    /// How many values it has.
    pub(super) values: usize,
    /// The outputs whose inputs are all here, and where among the values each input lies.
    pub(super) outputs: Vec<(usize, Vec<Range<usize>>)>,
    /// The inputs that wait for those of other passes.
    pub(super) kept: Vec<(String, Range<usize>)>,
}

pub(crate) struct Program {
    pub(super) device: Option<i64>,
    pub(super) mode: Mode,
    pub(super) outputs: Vec<Output>,
    pub(super) passes: Vec<Pass>,
    /// The outputs that no one pass has all inputs of.
    pub(super) mixed: Vec<usize>,
    /// How many inputs those have in all.
    pub(super) mixed_inputs: usize,
}

fn counter(Definition { name, shape, expression, .. }: &Definition) -> Option<Counter> {
    Some(match expression {
        None => Counter::hardware(name, "", 0, shape.parse().ok()?),
        // The language has no negative numbers, and constants do.
        Some(text) => match text.parse::<f64>() {
            Ok(value) if value.is_finite() => Counter::constant(name, value),
            _ => Counter::derived(name, text),
        },
    })
}

impl Program {
    /// `None` if the plan makes no sense.
    pub(super) fn new(plan: &Plan, device: Option<i64>, names: &mut Names) -> Option<Self> {
        let mut catalogue = Catalogue::default();
        catalogue.extend(plan.counters.iter().map(counter).collect::<Option<Vec<_>>>()?);

        let (mut passes, mut places) = (Vec::new(), Vec::new());
        for inputs in &plan.passes {
            let (mut values, mut place) = (0, HashMap::new());
            for name in inputs {
                let start = values;
                values += catalogue.shape(name).ok()?.instances();
                place.insert(name.as_str(), start..values);
            }
            passes.push(Pass { values, ..Pass::default() });
            places.push(place);
        }

        let (mut outputs, mut mixed, mut waiting) = (Vec::new(), Vec::new(), BTreeSet::new());
        let (mut seen, mut instances) = (BTreeSet::new(), 0);
        let counted =
            plan.wanted.iter().chain(plan.passes.iter().flatten().filter(|_| !plan.hides_inputs));
        for name in counted.filter(|name| seen.insert(*name)) {
            let formula = catalogue.formula(name).ok()?;
            instances += formula.shape().instances();
            if instances > message::MAX_BYTES / size_of::<f64>() {
                return None;
            }
            let inputs = || formula.inputs().iter().map(|input| input.name.as_str());
            let mut is_whole = false;
            for (pass, place) in passes.iter_mut().zip(&places) {
                if let Some(found) = inputs().map(|input| place.get(input).cloned()).collect() {
                    pass.outputs.push((outputs.len(), found));
                    is_whole = true;
                }
            }
            // An input is in no pass if the device refused its pass. Then there is no value.
            let is_measured = |input| places.iter().any(|place| place.contains_key(input));
            if !is_whole && inputs().all(is_measured) {
                mixed.push(outputs.len());
                waiting.extend(inputs().map(str::to_owned));
            }
            let positions = formula.shape().positions();
            let positions = positions.map(|position| names.intern(&position.to_string())).collect();
            outputs.push(Output { name: names.intern(name), positions, formula });
        }

        let mixed_inputs = waiting.len();
        for (pass, place) in passes.iter_mut().zip(&places) {
            let here = waiting.extract_if(.., |input| place.contains_key(input.as_str()));
            pass.kept = here.map(|input| (input.clone(), place[input.as_str()].clone())).collect();
        }
        Some(Self { device, mode: plan.mode, outputs, passes, mixed, mixed_inputs })
    }
}
