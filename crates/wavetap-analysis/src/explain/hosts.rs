//! Goes through the events of each host in time order, and joins work to the call that launched it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::{COPIES, KERNELS};

use super::device::{Cutter, Device, Swept};
use super::events::{Event, Hosts, Kind, NO_ID};
use super::launches::{Launch, Launches, Wait};
use super::on_host::OnHost;
use super::sequence::{Cursor, Period, Search};
use super::step_markers::StepMarkers;
use super::work::Work;
use crate::recording::Recording;
use crate::spans::Spans;
use crate::{Error, parallel};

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
pub(super) fn sweep(trace: &Trace) -> Result<Vec<Swept>, Error> {
    if trace.rows(KERNELS) + trace.rows(COPIES) == 0 {
        return Ok(Vec::new());
    }
    let hosts = &Hosts::default();
    let (work, on_host) = parallel::both(|| Work::of(trace, hosts), || OnHost::of(trace, hosts));
    let (work, mut on_host) = (work?, on_host?);
    let markers = StepMarkers::of(trace, &work.lanes.values, &work.loads)?;
    on_host.add_steps(&markers)?;
    let leaders = leaders(&work);
    let periods = periods(&work, &markers, &leaders)?;
    Plan { work, leaders, markers, periods }.sweep(trace, on_host)
}

/// As [`sweep`], from the work alone: there are no steps, and idle time has no true cause.
pub(super) fn sweep_work(trace: &Trace) -> Result<Vec<Swept>, Error> {
    let hosts = &Hosts::default();
    let (work, (markers, periods)) = (Work::of(trace, hosts)?, Default::default());
    Plan { leaders: leaders(&work), work, markers, periods }
        .sweep(trace, OnHost::idle(trace, hosts))
}

/// What is known before the sweep.
struct Plan<'a> {
    work: Work<'a>,
    leaders: Leaders,
    markers: StepMarkers,
    periods: HashMap<u32, Period>,
}

impl Plan<'_> {
    fn sweep(&self, trace: &Trace, on_host: OnHost) -> Result<Vec<Swept>, Error> {
        let recording = Recording::of(trace)?;
        let mut swept = Vec::new();
        on_host.in_order(|on_host, mut feed| {
            let mut threads = vec![Thread::NEW; on_host.threads.values.len()];
            self.work.in_order(|all_work| {
                while let Some(&Event { host: number, .. }) = all_work.peek() {
                    let mut host = Host::new(self, &on_host.threads.values, number, &recording);
                    while let Some(work) = all_work.next_if(|work| work.host == number) {
                        feed.up_to(
                            work,
                            #[inline(always)]
                            |event| {
                                if event.host == number {
                                    host.on_host(event, &mut threads[event.owner as usize]);
                                }
                            },
                        )?;
                        host.work(work, &mut threads);
                    }
                    let devices = host.devices.into_iter();
                    swept.extend(devices.map(|device| device.finish(&on_host.texts.values)));
                }
                Ok(())
            })
        })?;
        swept.sort_by_key(|it: &Swept| (it.timeline.host.clone(), it.timeline.device));
        Ok(swept)
    }
}

/// By host and device: the process with the most work, and its busiest lane.
type Leaders = BTreeMap<(u32, i64), (i64, u32)>;

fn leaders(work: &Work) -> Leaders {
    let mut by_process = HashMap::<_, u64>::default();
    for (lane, load) in work.lanes.values.iter().zip(&work.loads) {
        *by_process.entry((lane.host, lane.device, lane.process)).or_default() += load.count;
    }
    let mut lanes: Vec<_> = work.lanes.values.iter().zip(&work.loads).zip(0..).collect();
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
fn periods(
    work: &Work,
    markers: &StepMarkers,
    leaders: &Leaders,
) -> Result<HashMap<u32, Period>, Error> {
    let unmarked = leaders.iter().filter(|(_, (process, _))| !markers.0.contains_key(process));
    let unmarked: Vec<_> = unmarked.map(|(&(host, _), &(_, lane))| (host, lane)).collect();
    let mut periods = HashMap::default();
    if unmarked.is_empty() {
        return Ok(periods);
    }
    let mut searches: Vec<Option<Box<Search>>> = work.loads.iter().map(|_| None).collect();
    work.in_order(|work| {
        for lanes in unmarked.chunk_by(|a, b| a.0 == b.0) {
            lanes.iter().for_each(|&(_, lane)| searches[lane as usize] = Some(Box::default()));
            while let Some(work) = work.next_if(|next| next.host <= lanes[0].0) {
                if let Some(search) = &mut searches[work.owner as usize] {
                    search.add(work);
                }
            }
            for &(_, lane) in lanes {
                let search = searches[lane as usize].take();
                periods.extend(search.and_then(|search| Some((lane, search.period()?))));
            }
        }
        Ok(periods)
    })
}

struct Host<'a> {
    /// The process and the tid of each thread.
    threads: &'a [(i64, i64)],
    recorded: Spans,
    devices: Vec<Device>,
    /// For each lane, its process and, if it is of this host, its position in `devices`.
    lanes: Vec<(i64, usize)>,
    by_process: HashMap<i64, Vec<usize>>,
    launches: Launches,
}

impl<'a> Host<'a> {
    fn new(plan: &Plan, threads: &'a [(i64, i64)], number: u32, recording: &Recording) -> Self {
        let Plan { work, leaders, markers, periods } = plan;
        let name = work.hosts.name(number);
        let (mut devices, mut positions) = (Vec::new(), HashMap::default());
        for (&(_, id), &(process, lane)) in leaders.range((number, i64::MIN)..=(number, i64::MAX)) {
            let cutter = match (markers.0.get(&process), periods.get(&lane)) {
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
        let mut by_process = HashMap::<_, Vec<_>>::default();
        let lanes = work.lanes.values.iter().map(|lane| {
            if lane.host != number {
                return (lane.process, 0);
            }
            let (position, used) =
                (positions[&lane.device], by_process.entry(lane.process).or_default());
            if !used.contains(&position) {
                used.push(position);
            }
            (lane.process, position)
        });
        let (lanes, recorded) = (lanes.collect(), recording.on_host(&name));
        Self { threads, recorded, devices, lanes, by_process, launches: Launches::default() }
    }

    #[inline(always)]
    fn on_host(&mut self, event: &Event, thread: &mut Thread) {
        let (process, _) = self.threads[event.owner as usize];
        let &Event { start_ns, end_ns, name, .. } = event;
        match event.kind {
            Kind::Wait => thread.waited(start_ns, end_ns, name),
            Kind::Call if event.correlation != NO_ID => {
                thread.has_called = true;
                thread.has_launched_since |= start_ns >= thread.wait.end_ns;
                let launch =
                    Launch { start_ns, end_ns, thread: event.owner, name, wait: thread.wait };
                self.launches.insert(process, event.correlation, launch);
            }
            Kind::Step | Kind::Sample => {
                for &position in self.by_process.get(&process).into_iter().flatten() {
                    match event.kind {
                        Kind::Step => {
                            self.devices[position].step_marker(process, event, &self.recorded)
                        }
                        _ if thread.has_called => self.devices[position].sample(event),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn work(&mut self, work: &Event, threads: &mut [Thread]) {
        let (process, position) = self.lanes[work.owner as usize];
        let launch = self.launches.get(process, work.correlation);
        self.devices[position].work(work, process, launch, &self.recorded);
        // Whatever its name says, a call that outlasts its copy has waited for it.
        if let Some(call) =
            launch.filter(|call| !work.kind.is_kernel() && call.end_ns >= work.end_ns)
        {
            threads[call.thread as usize].waited(call.start_ns, call.end_ns, call.name);
        }
    }
}
