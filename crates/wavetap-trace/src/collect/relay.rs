//! Passes a job's `start` and `stop` on to one recorder's processes, from whatever host they came.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use wavetap_journal::Switch;

use super::Place;
use crate::job::{Job, Request};

/// Each look is a request to the file server, if the trace is on one.
const LOOK_EVERY_LOCALLY: Duration = Duration::from_millis(20);
const LOOK_EVERY_REMOTELY: Duration = Duration::from_secs(1);

pub(super) struct Relay {
    looked_at: Option<Instant>,
    followed: Option<Request>,
    is_confirmed: bool,
}

impl Relay {
    /// `None` outside a job.
    pub(super) fn new(place: &Place) -> Option<Self> {
        Job::of(place.root())?;
        Some(Self { looked_at: None, followed: place.followed(), is_confirmed: true })
    }

    pub(super) fn tick(&mut self, place: &Place, switch: Switch<'_>) {
        let period = place.local().map_or(LOOK_EVERY_LOCALLY, |_| LOOK_EVERY_REMOTELY);
        if self.looked_at.is_none_or(|at| at.elapsed() >= period) {
            self.looked_at = Some(Instant::now());
            if let Some(new) = Request::latest(place.root()).filter(|&it| Some(it) != self.followed)
            {
                switch.set(new.on);
                (self.followed, self.is_confirmed) = (Some(new), false);
            }
        }
        if let Some(request) =
            self.followed.filter(|_| !self.is_confirmed && switch.laggards() == 0)
        {
            self.is_confirmed = request.write(&place.confirmation()).is_ok();
        }
    }
}

impl Place {
    /// The job's latest request that all processes of this recorder have followed.
    pub fn followed(&self) -> Option<Request> {
        Request::read(&self.confirmation())
    }

    fn confirmation(&self) -> PathBuf {
        self.folder().join("switched")
    }
}
