//! Which events a service wants.

use wavetap_model::{
    AllocationOperation, CollectiveOperation, Direction, Kind, MarkerOperation, RuntimeInfo,
};

use crate::Error;

/// Selects events by name, so that it can be set up before their runtime exists.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The one kind that it selects.
    pub kind: Kind,
    /// Short names of runtimes; empty for all.
    pub runtimes: Vec<String>,
    /// Names of operations; empty for all.
    pub operations: Vec<String>,
    /// Of the calls, only those that launch, copy, allocate or wait.
    pub work_only: bool,
    /// Kernels also as they are handed to the device, where [`Launch::enqueue`] tells of that.
    ///
    /// [`Launch::enqueue`]: crate::Launch::enqueue
    pub enqueues: bool,
}

impl Filter {
    /// Every event of `kind`.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            runtimes: Vec::new(),
            operations: Vec::new(),
            work_only: false,
            enqueues: false,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.kind.name().ok_or(Error::UnknownKind)?;
        let exists = |name: &String| match self.kind {
            // Calls are known only once their runtime is up.
            Kind::CALL => true,
            Kind::MARKER => MarkerOperation::from_name(name).is_some(),
            Kind::COPY => Direction::from_name(name).is_some(),
            Kind::ALLOCATION => AllocationOperation::from_name(name).is_some(),
            Kind::COLLECTIVE => CollectiveOperation::from_name(name).is_some(),
            _ => false,
        };
        self.operations.iter().all(exists).then_some(()).ok_or(Error::UnknownOperation)
    }

    pub(crate) fn accepts_runtime(&self, runtime: &RuntimeInfo) -> bool {
        accepts(&self.runtimes, runtime.name.bytes())
    }

    #[inline]
    pub(crate) fn accepts_operation(&self, name: &[u8]) -> bool {
        accepts(&self.operations, name)
    }
}

#[inline]
fn accepts(names: &[String], name: &[u8]) -> bool {
    names.is_empty() || names.iter().any(|wanted| wanted.as_bytes() == name)
}
