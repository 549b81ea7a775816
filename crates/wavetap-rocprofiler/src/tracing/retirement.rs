//! The retirement of correlation ids.
//!
//! A range has the id of the call that began it, which the engine retires as that call returns.
//! Tools hear of that only once the range has ended.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use wavetap_engine::{Filter, Sink, lock};
use wavetap_model::{Kind, Ticks};

use super::Service;
use crate::abi::{self, BufferTracingCorrelationIdRetirementRecord};
use crate::status::Status;
use crate::time::timestamp;

/// By id: how many services have its range open, and those that wait to retire it.
static HELD: Mutex<BTreeMap<u64, (usize, Vec<&Service>)>> = Mutex::new(BTreeMap::new());

pub(super) fn listen(service: &'static Service) -> Result<(), Status> {
    service.listen(Filter::new(Kind::RETIREMENT), Sink::Callback, move |event, _| {
        let id = event.correlation.0;
        let waits = lock(&HELD).get_mut(&id).map(|(_, waiting)| waiting.push(service)).is_some();
        if !waits {
            retire(service, id, event.start);
        }
    })
}

pub(super) fn hold(id: u64) {
    lock(&HELD).entry(id).or_default().0 += 1;
}

pub(super) fn release(id: u64) {
    let waiting = match lock(&HELD).entry(id).and_modify(|(holders, _)| *holders -= 1) {
        Entry::Occupied(held) if held.get().0 == 0 => held.remove().1,
        _ => return,
    };
    waiting.into_iter().for_each(|service| retire(service, id, Ticks::now()));
}

fn retire(service: &Service, id: u64, time: Ticks) {
    service.append(&BufferTracingCorrelationIdRetirementRecord {
        kind: service.kind,
        timestamp: timestamp(time),
        internal_correlation_id: id,
        ..abi::sized()
    });
}
