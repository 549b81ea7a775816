//! Contexts, and the callback service.

use wavetap_engine::Hook;
use wavetap_engine::table::Handle;

use crate::engine::engine;
use crate::{Error, Event, ExternalIds, Filter, Setup};

/// A set of subscriptions that start and stop together, with [`ExternalIds`] of its own.
///
/// Any number may run at once, and any thread may start or stop one at any time, also from inside
/// a callback. While no context wants a runtime's events, its vendor's hooks are off, except
/// for CUPTI's callbacks and records of allocations, which stay on once they have been.
#[derive(Clone, Copy, Debug)]
pub struct Context(pub(crate) Handle<wavetap_engine::Context>);

impl Context {
    /// Starts the context. Gives false if it was running already.
    ///
    /// # Errors
    /// [`Error::ShuttingDown`] during its tool's shut-down, and [`Error::Stale`] after it;
    /// [`Error::ContextConflict`] if it counts kernels while another context does.
    pub fn start(self) -> Result<bool, Error> {
        (engine().context_start)(self.0).get()
    }

    /// Stops the context. Gives false if it was stopped already. Calls, ranges and work that are
    /// under way still deliver their ends.
    ///
    /// # Errors
    /// [`Error::Stale`] after its tool's shut-down.
    pub fn stop(self) -> Result<bool, Error> {
        (engine().context_stop)(self.0).get()
    }

    /// Whether the context is started.
    pub fn is_running(self) -> bool {
        (engine().context_is_running)(self.0)
    }

    /// The ids that this context's events carry.
    #[inline]
    pub fn external_ids(self) -> ExternalIds {
        ExternalIds(self.0)
    }
}

impl Setup {
    /// Makes a context. It is stopped.
    pub fn context(&mut self) -> Result<Context, Error> {
        (engine().context_new)(self.0).get().map(Context)
    }

    /// Calls `callback` for each event that `filter` selects, at once and on the thread where it
    /// happens. For kernels and copies, that is a thread of the runtime.
    ///
    /// A call or a range comes twice, as [`Phase::Enter`](crate::Phase::Enter) and
    /// [`Phase::Exit`](crate::Phase::Exit), and without times, which would cost more than the
    /// callback. The second argument starts as 0 and is carried from the one to the other.
    ///
    /// ```
    /// use wavetap_sdk::{Filter, Kind, Phase, Timestamp};
    ///
    /// wavetap_sdk::register("call-timer", |tool| {
    ///     let context = tool.context()?;
    ///     tool.callback(context, Filter::new(Kind::CALL), |call, entered_ns| {
    ///         let now_ns = Timestamp::now().unix_ns() as u64;
    ///         match call.phase() {
    ///             Phase::Enter => *entered_ns = now_ns,
    ///             _ => eprintln!("{}: {} ns", call.name(), now_ns - *entered_ns),
    ///         }
    ///     })?;
    ///     context.start()?;
    ///     Ok(())
    /// })?;
    /// # Ok::<(), wavetap_sdk::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::AlreadyConfigured`] if the context has a callback for that kind;
    /// [`Error::UnknownKind`] or [`Error::UnknownOperation`] for a wrong filter;
    /// [`Error::WrongOwner`] for another tool's context.
    pub fn callback(
        &mut self,
        context: Context,
        filter: Filter,
        callback: impl Fn(&Event, &mut u64) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let hook = Hook::new(move |event, carried| callback(Event::wrap(event), carried));
        filter
            .with_raw(|filter| (engine().subscribe_callback)(self.0, context.0, filter, hook))
            .get()
    }
}
