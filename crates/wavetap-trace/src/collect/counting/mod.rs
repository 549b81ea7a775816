//! Turns counters' messages into rows of `counter_info`, `counters` and `samples`.

mod program;
mod rounds;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wavetap_counters::Scratch;
use wavetap_journal::message::{Assembly, Damaged, Message, Mode, Plan, Values};
use wavetap_journal::record::Piece;

use self::program::Output;
pub(super) use self::program::Program;
use self::rounds::Rounds;
use super::decode::{DAMAGED, Decoder};
use super::process::Owner;
use crate::schema::{CounterInfoRow, CounterRow, SampleRow};

/// What is kept across processes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Shared {
    /// The devices and counters that have their row of `counter_info`.
    described: BTreeSet<(Option<i64>, String)>,
    /// The most passes that any device needs for kernels.
    pub(super) passes: usize,
    /// Those of `--rerun`, where each pass is another process.
    rounds: Rounds,
}

/// What is kept for one process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Own {
    /// By thread.
    assemblies: BTreeMap<u32, Assembly>,
    plans: BTreeMap<u32, Arc<Plan>>,
    rounds: Rounds,
}

impl Decoder<'_> {
    pub(super) fn piece(&mut self, piece: &Piece<'_>) {
        let (assemblies, tid) = (&mut self.process.counting.assemblies, self.context.tid);
        let mut assembly = assemblies.remove(&tid).unwrap_or_default();
        let message = assembly.add(piece);
        if !assembly.is_empty() {
            assemblies.insert(tid, assembly);
        }
        let outcome = message.and_then(|message| match message {
            Some(Message::Plan(plan)) => {
                self.plan(*plan);
                Ok(())
            }
            Some(Message::Values(head, values)) => self.values(&head, &values).ok_or(Damaged),
            None => Ok(()),
        });
        if outcome.is_err() {
            self.process.lose("counter values", None, DAMAGED);
        }
    }

    fn plan(&mut self, plan: Plan) {
        let (host, device) = (self.owner.host, self.device_of(&plan));
        for it in &plan.counters {
            if self.counting.described.insert((device, it.name.clone())) {
                let mut text = |text: &str| self.tables.name(text).filter(|_| !text.is_empty());
                let row = CounterInfoRow {
                    host,
                    device,
                    counter: text(&it.name),
                    description: text(&it.description),
                    unit: text(&it.unit),
                    shape: text(&it.shape),
                    expression: it.expression.as_deref().and_then(text),
                };
                self.tables.push(&row);
            }
        }
        if plan.mode != Mode::Sample {
            self.counting.passes = self.counting.passes.max(plan.passes.len());
        }
        self.process.counting.plans.insert(plan.id, plan.into());
    }

    fn device_of(&mut self, plan: &Plan) -> Option<i64> {
        let description = self.tables.name(&serde_json::to_string(&plan.device).ok()?)?;
        self.described_device(description)
    }

    /// It holds names, and so is made again in each epoch.
    fn program(&mut self, plan: u32) -> Option<Arc<Program>> {
        let key = (self.owner.process, plan);
        if !self.tables.programs.contains_key(&key) {
            let plan = self.process.counting.plans.get(&plan)?.clone();
            let device = self.device_of(&plan);
            let program = Program::new(&plan, device, &mut self.tables.names);
            self.tables.programs.insert(key, program.map(Arc::new));
        }
        self.tables.programs.get(&key)?.clone()
    }

    fn values(&mut self, head: &Values, values: &[f64]) -> Option<()> {
        let program = self.program(head.plan)?;
        let pass = program.passes.get(head.pass as usize).filter(|it| it.values == values.len())?;
        let mut scratch = Scratch::default();
        for (output, places) in &pass.outputs {
            let output = &program.outputs[*output];
            let values_of = |input: usize| &values[places[input].clone()];
            let values = output.formula.evaluate_with(values_of, &mut scratch);
            self.rows(&program, output, values, head, Some(head.pass.into()));
        }
        if pass.kept.is_empty() {
            return Some(());
        }

        let rounds = match program.mode {
            Mode::Rerun => &mut self.counting.rounds,
            _ => &mut self.process.counting.rounds,
        };
        // The ranks of a job run the same kernels, each on what it sees as its first device.
        let [device, rank] = [program.device, self.process.rank].map(|it| it.unwrap_or(0) as u64);
        let key = head.round ^ (device << 32) ^ rank;
        let kept = pass.kept.iter().map(|(name, place)| (name, &values[place.clone()]));
        match rounds.add(key, kept, program.mixed_inputs) {
            Ok(None) => {}
            Ok(Some(round)) => {
                for output in program.mixed.iter().map(|&output| &program.outputs[output]) {
                    let inputs = output.formula.inputs();
                    let values_of =
                        |input: usize| round.get(&inputs[input].name).map_or(&[][..], |it| it);
                    let values = output.formula.evaluate_with(values_of, &mut scratch);
                    self.rows(&program, output, values, head, None);
                }
            }
            Err(reason) => self.process.lose("metrics mixed from passes", None, reason),
        }
        Some(())
    }

    fn rows(
        &mut self,
        of: &Program,
        output: &Output,
        values: &[f64],
        head: &Values,
        pass: Option<i64>,
    ) {
        let (Owner { host, pid, process }, device) = (self.owner, of.device);
        let counter = Some(output.name);
        let rows = output.positions.iter().zip(values);
        let rows =
            rows.map(|(&position, &value)| (Some(position), value.is_finite().then_some(value)));
        if of.mode == Mode::Sample {
            let time_ns = self.ns(head.of);
            // A device's counters may be read at different rates, so a gap says nothing.
            for (position, value) in rows.filter(|(_, value)| value.is_some()) {
                let row =
                    SampleRow { host, pid, process, device, counter, time_ns, value, position };
                self.tables.push(&row);
            }
        } else {
            let dispatch_id = Some(head.of as i64);
            for (position, value) in rows {
                let row = CounterRow {
                    host,
                    pid,
                    process,
                    device,
                    dispatch_id,
                    counter,
                    position,
                    value,
                    pass,
                };
                self.tables.push(&row);
            }
        }
    }
}
