//! External correlation: your own ids on events.

use wavetap_engine::Hook;
use wavetap_engine::table::{Handle, List};
use wavetap_model::ExternalId;

use crate::engine::engine;
use crate::{Context, Error, Kind, Runtime, Setup, ThreadId};

/// The kernel's id of the calling thread, as events carry it.
pub fn current_thread() -> ThreadId {
    (engine().current_thread)()
}

/// A context's stacks of your own ids, one for each thread.
///
/// A call, marker or launch takes the top of its thread's stack. If that is empty it takes the top
/// of the main thread's, and failing that has no id. The value stays with launched work, however
/// much later and on whichever thread that is reported; see
/// [`Event::external_id`](crate::Event::external_id). A push made in an enter callback counts for
/// that call's exit, its buffered event and its work.
///
/// ```
/// // Tag GPU work in the trace's `external_id` column, if this runs under `wavetap record`.
/// if let Some(ids) = wavetap_sdk::ExternalIds::of_recorder() {
///     ids.push(42)?;
///     // ... serve request 42 ...
///     ids.pop()?;
/// }
/// # Ok::<(), wavetap_sdk::Error>(())
/// ```
///
/// Each function fails with [`Error::Stale`] after the context's tool has shut down. A stack holds
/// up to 65,536 values.
#[derive(Clone, Copy, Debug)]
pub struct ExternalIds(pub(crate) Handle<wavetap_engine::Context>);

impl ExternalIds {
    /// The ids of wavetap's recorder, which go into the trace. `None` if the process is not being
    /// recorded.
    pub fn of_recorder() -> Option<Self> {
        (engine().context_of_recorder)().map(Self)
    }

    /// Pushes `id` onto the calling thread's stack.
    #[inline]
    pub fn push(self, id: u64) -> Result<(), Error> {
        (engine().push_external)(self.0, id).get()
    }

    /// Pops from the calling thread's stack. An empty one gives `None`, not the main thread's top.
    #[inline]
    pub fn pop(self) -> Result<Option<u64>, Error> {
        (engine().pop_external)(self.0).get()
    }

    /// Pushes `id` onto the stack of any thread. That thread's own pushes take a lock from then on.
    ///
    /// # Errors
    /// [`Error::NoSuchThread`] if the process has no such thread.
    pub fn push_on(self, thread: ThreadId, id: u64) -> Result<(), Error> {
        (engine().push_external_on)(self.0, thread, id).get()
    }

    /// Pops from the stack of any thread, as [`push_on`](Self::push_on) pushes.
    pub fn pop_on(self, thread: ThreadId) -> Result<Option<u64>, Error> {
        (engine().pop_external_on)(self.0, thread).get()
    }
}

/// Asks for the external id of an event that is about to begin on the calling thread.
#[derive(Debug)]
pub struct Request<'a>(&'a wavetap_engine::Request);

impl Request<'_> {
    /// The kind of the event.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The calling thread.
    pub fn thread(&self) -> ThreadId {
        self.0.tid
    }

    /// The runtime that it is calling.
    pub fn runtime(&self) -> Runtime {
        Runtime(self.0.runtime)
    }

    /// The function that is called or that launches the work, or a marker's operation. Empty for
    /// work whose call nobody traces.
    pub fn operation(&self) -> &'static str {
        self.0.operation.as_str()
    }

    /// The correlation id that the event will have. Markers have none.
    pub fn correlation_id(&self) -> Option<u64> {
        self.0.correlation.get()
    }
}

impl Setup {
    /// Has `answer` choose the external ids of `context`, for events of `kinds`; `None` means
    /// calls, markers, kernels, copies, allocations and collectives. It runs on the program's
    /// thread, once for each call, marker or launch and kind that the context listens to.
    ///
    /// Where it gives `None`, the [stack](ExternalIds) decides. Either way the value is final: a
    /// push in a call's enter callback does not change that call's id.
    ///
    /// # Errors
    /// [`Error::AlreadyConfigured`] the second time for a context; [`Error::InvalidArgument`] for an
    /// empty list; [`Error::UnknownKind`] for a kind that has no external id.
    pub fn request_external_ids(
        &mut self,
        context: Context,
        kinds: Option<&[Kind]>,
        answer: impl Fn(&Request<'_>) -> Option<u64> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let hook = Hook::new(move |request, id: &mut ExternalId| {
            *id = answer(&Request(request)).into();
        });
        let kinds = kinds.map(List::new);
        (engine().request_external_ids)(self.0, context.0, kinds.as_ref(), hook).get()
    }
}
