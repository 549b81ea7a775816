//! A place that events come from, and who listens there.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use wavetap_model::Event;

use crate::context::{Context, Service, Sink};
use crate::direct::Direct;
use crate::{Hook, Tool};

/// The services that want the events of a site: callbacks first, each group in order of set-up.
pub(crate) struct Listeners {
    pub(crate) services: Box<[&'static Service]>,
    /// How many of `services` are callbacks.
    pub(crate) callbacks: usize,
    pub(crate) sole: Option<Sole>,
    /// The sole one's short cut, and its context.
    pub(crate) direct: Option<(&'static Direct, &'static Context)>,
}

/// The usual case, laid out flat: one service listens, which is no buffer and makes no requests.
pub(crate) struct Sole {
    pub(crate) service: &'static Service,
    pub(crate) hook: Hook<Event, u64>,
    pub(crate) is_timed: bool,
    pub(crate) context: &'static Context,
    pub(crate) tool: &'static Tool,
}

impl Sole {
    fn of(services: &[&'static Service]) -> Option<Self> {
        let &[service @ &Service { context, sink, .. }] = services else { return None };
        let hook = match sink {
            Sink::Callback(hook) | Sink::Timed(hook) | Sink::Direct(hook, _) => hook,
            // Only calls and ranges go through this hook.
            Sink::WithOrigin(_) => Hook::new(|_, _| ()),
            _ => return None,
        };
        let is_timed = matches!(sink, Sink::Timed(_) | Sink::Direct(..));
        (!service.is_requested()).then_some(Self {
            service,
            hook,
            is_timed,
            context,
            tool: context.tool,
        })
    }
}

impl Listeners {
    pub(crate) fn new(services: &[&'static Service]) -> Self {
        let is_callback = |service: &&Service| matches!(service.sink, Sink::Callback(_));
        let mut services: Box<[_]> = services.into();
        services.sort_by_key(|service| !is_callback(service));
        let sole = Sole::of(&services);
        let direct = sole.as_ref().and_then(|sole| match sole.service.sink {
            Sink::Direct(_, direct) => Some((direct, sole.context)),
            _ => None,
        });
        Self { callbacks: services.partition_point(is_callback), sole, direct, services }
    }
}

/// Holds the listeners of one call or kind of one runtime; null when there are none.
#[repr(transparent)]
#[derive(Default)]
pub struct Site(AtomicPtr<Listeners>);

impl Site {
    /// Whether any running context wants these events.
    #[inline]
    pub fn is_wanted(&self) -> bool {
        !self.0.load(Ordering::Relaxed).is_null()
    }

    #[inline]
    pub(crate) fn listeners(&self) -> Option<&'static Listeners> {
        // SAFETY: `set` stores only null or a `&'static Listeners`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub(crate) fn set(&self, listeners: Option<&'static Listeners>) {
        self.0.store(listeners.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Release);
    }
}
