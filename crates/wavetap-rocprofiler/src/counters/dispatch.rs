//! The counters of each kernel.

use wavetap_engine::counting::raw::{Choice, Readings};
use wavetap_engine::{Hook, Use};
use wavetap_model::{Detail, Event};

use super::config::Config;
use crate::abi::counter_record_kind::{PROFILE_COUNTING_DISPATCH_HEADER, VALUE};
use crate::abi::{self, CounterRecord, buffer_category::COUNTERS};
use crate::abi::{DispatchCountingServiceData as Data, DispatchCountingServiceRecord};
use crate::buffer::Buffer;
use crate::context::Context;
use crate::status::{self, Status, given, reply};
use crate::time::timestamp;
use crate::tracing::{correlation, dispatch_info};

type Choose = extern "C" fn(Data, &mut u64, &mut u64, usize);
type Report = extern "C" fn(Data, *mut CounterRecord, usize, u64, usize);

fn describe(event: &Event) -> Option<(Data, &'static wavetap_model::Device)> {
    let Detail::Kernel(kernel) = event.detail() else { return None };
    let data = Data {
        correlation_id: correlation(event),
        start_timestamp: timestamp(event.start),
        end_timestamp: timestamp(event.end),
        dispatch_info: dispatch_info(event.name(), kernel),
        ..abi::sized()
    };
    Some((data, kernel.device?))
}

fn count(
    context: &Context,
    (choose, data): (Choose, usize),
    report: impl Fn(Data, &mut [CounterRecord], u64) + Send + Sync + 'static,
) -> Result<(), Status> {
    let choose = Hook::new(move |event, choice: &mut Choice| {
        let Some((dispatch, device)) = describe(event) else { return };
        let (mut config, mut own) = (0, 0);
        choose(dispatch, &mut config, &mut own, data);
        if let Some(set) = Config::get(config).ok().and_then(|it| it.set(device, Use::Dispatches)) {
            *choice = Choice::of(set, own);
        }
    });
    let report = Hook::new(move |readings: &Readings, ()| {
        let Some((dispatch, _)) = readings.kernel().and_then(describe) else { return };
        let Some(config) = Config::behind(readings) else { return };
        let like = CounterRecord {
            id: 0,
            counter_value: 0.0,
            dispatch_id: dispatch.dispatch_info.dispatch_id,
            user_data: readings.tag,
            agent_id: dispatch.dispatch_info.agent_id,
        };
        report(dispatch, &mut config.records(readings.values(), like), readings.tag);
    });
    context.engine.count_dispatches(choose, report).map_err(status::of)
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure_callback_dispatch_counting_service(
    context: u64,
    choose: Option<Choose>,
    choose_data: usize,
    report: Option<Report>,
    report_data: usize,
) -> Status {
    reply(|| {
        let (context, report) = (Context::configurable(context)?, given(report)?);
        count(context, (given(choose)?, choose_data), move |dispatch, records, own| {
            report(dispatch, records.as_mut_ptr(), records.len(), own, report_data);
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure_buffer_dispatch_counting_service(
    context: u64,
    buffer: u64,
    choose: Option<Choose>,
    data: usize,
) -> Status {
    reply(|| {
        let (context, buffer) = (Context::configurable(context)?, Buffer::get(buffer)?);
        // Keeps the values of one kernel behind its header, whichever threads report.
        let one_at_a_time = std::sync::Mutex::new(());
        count(context, (given(choose)?, data), move |dispatch, records, _| {
            let header = DispatchCountingServiceRecord {
                num_records: records.len() as u64,
                correlation_id: dispatch.correlation_id,
                start_timestamp: dispatch.start_timestamp,
                end_timestamp: dispatch.end_timestamp,
                dispatch_info: dispatch.dispatch_info,
                ..abi::sized()
            };
            let _turn = wavetap_engine::lock(&one_at_a_time);
            buffer.append(COUNTERS, PROFILE_COUNTING_DISPATCH_HEADER, &header);
            records.iter().for_each(|record| buffer.append(COUNTERS, VALUE, record));
        })
    })
}
