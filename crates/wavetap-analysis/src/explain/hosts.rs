//! Goes through the events of each host in time order, and joins work to the call that launched it.

use std::collections::BTreeMap;
use std::io;

use foldhash::HashMap;
use wavetap_trace::Trace;

use super::device::{Cutter, Device, Swept};
use super::events::{Event, Events, Kind, NO_ID};
use super::sequence::{Cursor, Period, Search};
use crate::Error;
use crate::recording::Recording;
use crate::spans::Spans;

/// At least so many of a host's latest calls are remembered, which is far more than queues hold.
const REMEMBERED_CALLS: usize = 1 << 15;

/// A thread's waits for a device, with no other call between them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub(super) end_ns: i64,
    pub(super) time_ns: u64,
    /// Of the longest call.
    pub(super) name: u32,
}

/// A call that may have launched work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launch {
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
    thread: u32,
    name: u32,
    /// The latest of its thread.
    pub(super) wait: Wait,
}

#[derive(Clone, Copy, Debug)]
struct Thread {
    wait: Wait,
    has_launched_since: bool,
    has_called: bool,
}

impl Thread {
    const NEW: Self = Self {
        wait: Wait { end_ns: i64::MIN, time_ns: 0, name: 0 },
        has_launched_since: true,
        has_called: false,
    };

    fn waited(&mut self, start_ns: i64, end_ns: i64, name: u32) {
        // A wait inside another, as HSA's is inside HIP's, adds nothing.
        let start_ns = start_ns.max(self.wait.end_ns);
        if end_ns <= start_ns {
            return;
        }
        let before_ns = if self.has_launched_since { 0 } else { self.wait.time_ns };
        let time_ns = end_ns.abs_diff(start_ns);
        let name = if time_ns > before_ns { name } else { self.wait.name };
        self.wait = Wait { end_ns, time_ns: before_ns + time_ns, name };
        self.has_launched_since = false;
    }
}

/// The devices, by host and number.
pub(super) fn sweep(trace: &Trace, events: &Events) -> Result<Vec<Swept>, Error> {
    let recording = Recording::of(trace)?;
    let leaders = leaders(events);
    let periods = periods(events, &leaders)?;
    let mut threads = vec![Thread::NEW; events.threads.len()];
    let mut swept = Vec::new();

    let (mut all_work, mut on_host) = (events.work.iter()?, events.on_host.iter()?);
    while let Some(&Event { host: number, .. }) = all_work.peek() {
        let mut host = Host::new(events, number, &leaders, &periods, &recording);
        while let Some(work) = all_work.next_if(|work| work.host == number)? {
            let now = (number, work.start_ns);
            while let Some(event) = on_host.next_if(|it| (it.host, it.start_ns) <= now)? {
                if event.host == number {
                    host.on_host(&event, &mut threads[event.owner as usize]);
                }
            }
            host.work(&work, &mut threads);
        }
        swept.extend(host.devices.into_iter().map(|device| device.finish(&events.texts)));
    }
    swept.sort_by_key(|it: &Swept| (it.timeline.host.clone(), it.timeline.device));
    Ok(swept)
}

/// By host and device: the process with the most work, and its busiest lane.
type Leaders = BTreeMap<(u32, i64), (i64, u32)>;

fn leaders(events: &Events) -> Leaders {
    let mut by_process = HashMap::<_, u64>::default();
    for (lane, load) in events.lanes.iter().zip(&events.loads) {
        *by_process.entry((lane.host, lane.device, lane.process)).or_default() += load.count;
    }
    let mut lanes: Vec<_> = events.lanes.iter().zip(&events.loads).zip(0..).collect();
    lanes.sort_by_key(|((lane, load), _)| {
        (by_process[&(lane.host, lane.device, lane.process)], lane.process, load.count, lane.stream)
    });
    let mut leaders = Leaders::new();
    for ((lane, _), number) in lanes {
        leaders.insert((lane.host, lane.device), (lane.process, number));
    }
    leaders
}

/// By lane, for the devices with no step markers.
fn periods(events: &Events, leaders: &Leaders) -> io::Result<HashMap<u32, Period>> {
    let mut searches: Vec<Option<Box<Search>>> = events.lanes.iter().map(|_| None).collect();
    let unmarked =
        leaders.iter().filter(|(_, (process, _))| !events.step_markers.0.contains_key(process));
    let mut periods = HashMap::default();
    let mut work = events.work.iter()?;
    for (&(host, _), &(_, lane)) in unmarked.clone() {
        if work.peek().is_some_and(|next| next.host <= host) {
            for (_, &(_, lane)) in unmarked.clone().filter(|((other, _), _)| *other == host) {
                searches[lane as usize] = Some(Box::default());
            }
            while let Some(work) = work.next_if(|next| next.host <= host)? {
                if let Some(search) = &mut searches[work.owner as usize] {
                    search.add(&work);
                }
            }
        }
        let search = searches[lane as usize].take();
        periods.extend(search.and_then(|search| Some((lane, search.period()?))));
    }
    Ok(periods)
}

struct Host<'a> {
    events: &'a Events,
    recorded: Spans,
    devices: Vec<Device>,
    /// Positions in `devices`.
    by_lane: HashMap<u32, usize>,
    by_process: HashMap<i64, Vec<usize>>,
    /// By process and correlation id: the latest calls, and those before them.
    calls: [HashMap<(i64, i64), Launch>; 2],
}

impl<'a> Host<'a> {
    fn new(
        events: &'a Events,
        number: u32,
        leaders: &Leaders,
        periods: &HashMap<u32, Period>,
        recording: &Recording,
    ) -> Self {
        let name = &events.hosts[number as usize];
        let (mut devices, mut positions) = (Vec::new(), HashMap::default());
        for (&(_, id), &(process, lane)) in leaders.range((number, i64::MIN)..=(number, i64::MAX)) {
            let cutter = match (events.step_markers.0.get(&process), periods.get(&lane)) {
                (Some(family), _) => Cutter::Markers {
                    name: family.name.clone(),
                    last_end_ns: family.end_ns,
                    open_until_ns: i64::MIN,
                },
                (None, Some(&period)) => {
                    Cutter::Sequence { lane, period, cursor: Cursor::default() }
                }
                (None, None) => Cutter::None,
            };
            positions.insert(id, devices.len());
            devices.push(Device::new(name.clone(), id, process, cutter));
        }
        let (mut by_lane, mut by_process) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (lane, index) in events.lanes.iter().zip(0..).filter(|(lane, _)| lane.host == number) {
            let (position, used) =
                (positions[&lane.device], by_process.entry(lane.process).or_default());
            by_lane.insert(index, position);
            if !used.contains(&position) {
                used.push(position);
            }
        }
        let recorded = recording.on_host(name);
        Self { events, recorded, devices, by_lane, by_process, calls: Default::default() }
    }

    fn on_host(&mut self, event: &Event, thread: &mut Thread) {
        let (process, _) = self.events.threads[event.owner as usize];
        let &Event { start_ns, end_ns, name, .. } = event;
        match event.kind {
            Kind::Wait => thread.waited(start_ns, end_ns, name),
            Kind::Call if event.correlation != NO_ID => {
                thread.has_called = true;
                thread.has_launched_since |= start_ns >= thread.wait.end_ns;
                if self.calls[0].len() >= REMEMBERED_CALLS {
                    self.calls.swap(0, 1);
                    self.calls[0].clear();
                }
                let launch =
                    Launch { start_ns, end_ns, thread: event.owner, name, wait: thread.wait };
                self.calls[0].insert((process, event.correlation), launch);
            }
            Kind::Step | Kind::Sample => {
                for &position in self.by_process.get(&process).into_iter().flatten() {
                    match event.kind {
                        Kind::Step => self.devices[position].step_marker(process, event),
                        _ if thread.has_called => self.devices[position].sample(event),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn work(&mut self, work: &Event, threads: &mut [Thread]) {
        let process = self.events.lanes[work.owner as usize].process;
        let launch = self.calls.iter().find_map(|calls| calls.get(&(process, work.correlation)));
        self.devices[self.by_lane[&work.owner]].work(work, process, launch, &self.recorded);
        // Whatever its name says, a call that outlasts its copy has waited for it.
        if let Some(call) =
            launch.filter(|call| !work.kind.is_kernel() && call.end_ns >= work.end_ns)
        {
            threads[call.thread as usize].waited(call.start_ns, call.end_ns, call.name);
        }
    }
}
