//! Counters that need several passes.

use std::process::Command;

use wavetap_journal::PASS_VARIABLE;
use wavetap_trace::collect::{Collector, Outcome};

use super::program::Program;
use super::{Plan, Schedule, collect};
use crate::exit::note;

/// With `--rerun`, runs the command again for each pass after the first, which `program` was. Gives
/// the last run and its outcome. Only the first run can say how many passes its devices need.
pub(super) fn run_the_rest(
    command: &mut Command,
    collector: &mut Collector,
    plan: &Plan,
    mut program: Program,
    mut outcome: Outcome,
) -> (Option<Program>, Outcome) {
    if plan.settings.counting.counters.is_empty() {
        return (Some(program), outcome);
    }
    for pass in 1.. {
        // The first finds the last processes, and the second their deaths.
        if collector.poll().and_then(|()| collector.poll()).is_err() {
            if plan.settings.counting.rerun {
                let reason = format!("the trace could not be written after run {pass}");
                collector.lose("passes of counters", &reason);
            }
            break;
        }
        let passes = collector.counter_passes();
        if passes == 0 && !program.has_descendants() {
            note(
                "no kernel was counted\nUnless a loss below says why, no launch passed the filters.",
            );
        }
        // The probe speaks for groups, whose passes are meant to take turns.
        if pass >= passes || plan.settings.counting.groups.is_some() {
            break;
        }
        if !plan.settings.counting.rerun {
            note(format_args!(
                "the counters need {passes} passes, so each launch of a kernel has some of them\n\
                 To count every launch in every pass, use --rerun."
            ));
            break;
        }
        let mut give_up = |cause: &str| {
            let reason = format!("run {pass} of {passes} {cause}");
            collector.lose("passes of counters", &reason);
        };
        if outcome != Outcome::Exited(0) {
            give_up("failed");
            break;
        }
        if program.has_descendants() {
            give_up("left processes running");
            break;
        }
        note(format_args!("running the command for the next pass: run {} of {passes}", pass + 1));
        drop(program);
        program = match Program::start(command.env(PASS_VARIABLE, pass.to_string())) {
            Ok(next) => next,
            Err(cause) => {
                give_up(&format!("was the last that could start: {cause}"));
                return (None, outcome);
            }
        };
        collector.program_started(program.pid());
        outcome = collect(collector, &mut program, plan, &mut Schedule::default());
    }
    (Some(program), outcome)
}
