//! What the host ran while a device was idle, by its CPU samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Text;

const MAX_FUNCTIONS: usize = 50;

/// The samples that share their innermost frame with a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdleFunction {
    /// That frame. `None` stands for samples with no stack, and for all but the first 50 functions.
    pub function: Text,
    /// The running time that they stand for.
    pub time_ns: u64,
    /// Their most frequent stack.
    pub stack: Text,
}

/// Time by the number of a stack.
#[derive(Debug, Default)]
pub(super) struct IdleSamples {
    /// Since the device's last work. They count only if more work follows.
    open: HashMap<u32, u64>,
    closed: HashMap<u32, u64>,
}

impl IdleSamples {
    pub(super) fn add(&mut self, stack: u32, period_ns: u64) {
        add(self.open.entry(stack).or_default(), period_ns);
    }

    #[inline]
    pub(super) fn close_gap(&mut self) {
        if !self.open.is_empty() {
            for (stack, time_ns) in std::mem::take(&mut self.open) {
                add(self.closed.entry(stack).or_default(), time_ns);
            }
        }
    }

    pub(super) fn forget_closed_gaps(&mut self) {
        self.closed.clear();
    }

    pub(super) fn finish(self, stacks: &[Text]) -> Vec<IdleFunction> {
        let sampled = self.closed.into_iter().map(|(it, ns)| (Reverse(ns), &stacks[it as usize]));
        let mut sampled: Vec<_> = sampled.collect();
        sampled.sort_unstable();
        let mut by_name = BTreeMap::new();
        for (Reverse(time_ns), stack) in sampled {
            let name = stack.as_deref().and_then(function_of);
            let function = by_name.entry(name).or_insert_with(|| IdleFunction {
                function: name.map(Arc::from),
                time_ns: 0,
                stack: stack.clone(),
            });
            add(&mut function.time_ns, time_ns);
        }
        let mut rest_ns = by_name.remove(&None).map_or(0, |it| it.time_ns);
        let mut functions: Vec<_> = by_name.into_values().collect();
        functions.sort_by_key(|it| Reverse(it.time_ns));
        let kept = functions.len().min(MAX_FUNCTIONS);
        functions.drain(kept..).for_each(|it| add(&mut rest_ns, it.time_ns));
        if rest_ns > 0 {
            functions.push(IdleFunction { function: None, time_ns: rest_ns, stack: None });
        }
        functions
    }
}

/// Frames without a symbol are addresses, which would split a function and say little.
pub(super) fn function_of(stack: &str) -> Option<&str> {
    stack.lines().rfind(|frame| !frame.starts_with("0x")).or(stack.lines().next_back())
}

fn add(sum_ns: &mut u64, time_ns: u64) {
    *sum_ns = sum_ns.saturating_add(time_ns);
}
