//! A stretch of a device's time, split so that each nanosecond has one cause.

use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

/// What a device did, or why it did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A kernel ran that is not one of communication.
    Compute,
    /// Only copies or memsets ran.
    Copy,
    /// A kernel of NCCL or RCCL ran, and no compute hid it.
    Communication,
    /// Idle, while the next work was being launched.
    Launch,
    /// Idle, since the host had waited for the device when it could have run ahead.
    Sync,
    /// Idle, while the host did something else.
    Host,
}

impl Cause {
    /// In the order in which reports show them.
    pub const ALL: [Self; 6] =
        [Self::Compute, Self::Copy, Self::Communication, Self::Launch, Self::Sync, Self::Host];

    /// What reports call it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Copy => "copies",
            Self::Communication => "communication",
            Self::Launch => "idle: launches",
            Self::Sync => "idle: synchronisation",
            Self::Host => "idle: host work",
        }
    }
}

/// Nanoseconds for each [`Cause`], by which it can be indexed. The names are those of the JSON
/// report, and stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the causes say it")]
pub struct Breakdown {
    pub compute_ns: u64,
    pub copy_ns: u64,
    pub communication_ns: u64,
    pub launch_ns: u64,
    pub sync_ns: u64,
    pub host_ns: u64,
}

impl Breakdown {
    /// The wall time, less any pause in recording.
    pub fn total_ns(&self) -> u64 {
        self.busy_ns().saturating_add(self.idle_ns())
    }

    /// Some work ran.
    pub fn busy_ns(&self) -> u64 {
        self.compute_ns.saturating_add(self.copy_ns).saturating_add(self.communication_ns)
    }

    /// None ran.
    pub fn idle_ns(&self) -> u64 {
        self.launch_ns.saturating_add(self.sync_ns).saturating_add(self.host_ns)
    }
}

impl Index<Cause> for Breakdown {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        match cause {
            Cause::Compute => &self.compute_ns,
            Cause::Copy => &self.copy_ns,
            Cause::Communication => &self.communication_ns,
            Cause::Launch => &self.launch_ns,
            Cause::Sync => &self.sync_ns,
            Cause::Host => &self.host_ns,
        }
    }
}

impl IndexMut<Cause> for Breakdown {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        match cause {
            Cause::Compute => &mut self.compute_ns,
            Cause::Copy => &mut self.copy_ns,
            Cause::Communication => &mut self.communication_ns,
            Cause::Launch => &mut self.launch_ns,
            Cause::Sync => &mut self.sync_ns,
            Cause::Host => &mut self.host_ns,
        }
    }
}

impl AddAssign for Breakdown {
    fn add_assign(&mut self, other: Self) {
        for cause in Cause::ALL {
            self[cause] = self[cause].saturating_add(other[cause]);
        }
    }
}
