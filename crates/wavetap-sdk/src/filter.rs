//! Which events a subscription wants.

use wavetap_engine::table::{List, RawFilter};
use wavetap_model::Text;

use crate::Kind;

/// Selects the events of one [`Kind`]. It goes by names, so it can be made before their runtime
/// is up.
///
/// ```
/// use wavetap_sdk::{Filter, Kind};
///
/// let launches = Filter::new(Kind::CALL).runtime("cuda").operation("cudaLaunchKernel");
/// let uploads = Filter::new(Kind::COPY).operation("host_to_device");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter(wavetap_engine::Filter);

impl Filter {
    /// Every event of `kind`.
    pub fn new(kind: Kind) -> Self {
        Self(wavetap_engine::Filter::new(kind))
    }

    /// Only events of the runtime with this [name](crate::Runtime::name). Repeat it to add others.
    pub fn runtime(mut self, name: &str) -> Self {
        self.0.runtimes.push(name.to_owned());
        self
    }

    /// Only this operation: the name of a function, or of a [`Direction`](crate::Direction),
    /// [`AllocationOperation`](crate::AllocationOperation),
    /// [`CollectiveOperation`](crate::CollectiveOperation) or
    /// [`MarkerOperation`](crate::MarkerOperation). Repeat it to add others.
    pub fn operation(mut self, name: &str) -> Self {
        self.0.operations.push(name.to_owned());
        self
    }

    /// Of the calls, only those that launch, copy, allocate or wait. The rest are mostly getters,
    /// and hooking them can double the cost of tracing.
    pub fn work_only(mut self) -> Self {
        self.0.work_only = true;
        self
    }

    pub(crate) fn with_raw<T>(&self, read: impl FnOnce(&RawFilter<'_>) -> T) -> T {
        fn texts(names: &[String]) -> Vec<Text<'_>> {
            names.iter().map(|name| name.as_str().into()).collect()
        }
        read(&RawFilter {
            kind: self.0.kind,
            work_only: self.0.work_only,
            runtimes: List::new(&texts(&self.0.runtimes)),
            operations: List::new(&texts(&self.0.operations)),
        })
    }
}
