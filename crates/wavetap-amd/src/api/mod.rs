//! Reports the calls that go through a runtime's tables.

pub(crate) mod function;
mod role;
mod slots;
mod wrapper;

use wavetap_engine::{Call, ForkOnce, Operation, Runtime, contain};
use wavetap_model::{Arguments, Kind, RuntimeInfo};

pub(crate) use self::function::{Function, Values};
pub(crate) use self::role::Role;
pub(crate) use self::slots::Slots;
use crate::{hip, rccl};

macro_rules! lists {
    ($($name:literal),*) => { &[$(include_str!(concat!("../generated/", $name, ".txt"))),*] };
}

pub(crate) static HSA: Library = Library::new(
    RuntimeInfo::HSA,
    lists!["hsa_core", "hsa_amd", "hsa_finalizer", "hsa_image", "hsa_pc_sampling"],
);
pub(crate) static HIP: Library = Library::new(RuntimeInfo::HIP, lists!["hip", "hip_compiler"]);
pub(crate) static RCCL: Library = Library::new(RuntimeInfo::RCCL, lists!["rccl"]);
pub(crate) static ROCDECODE: Library = Library::new(RuntimeInfo::ROCDECODE, lists!["rocdecode"]);
pub(crate) static ROCJPEG: Library = Library::new(RuntimeInfo::ROCJPEG, lists!["rocjpeg"]);

/// A runtime. Its lists of functions are plain text until it is first used, so that a process
/// without it pays nothing for them, not even relocations.
pub(crate) struct Library {
    info: &'static RuntimeInfo,
    lists: &'static [&'static str],
    declared: ForkOnce<(&'static Runtime, Vec<Traced>)>,
}

/// A function of a declared runtime.
pub(crate) struct Traced {
    pub(crate) function: Function,
    pub(crate) role: Role,
    operation: &'static Operation,
    /// Which of the library's tables it is in.
    table: usize,
}

impl Library {
    const fn new(info: &'static RuntimeInfo, lists: &'static [&'static str]) -> Self {
        Self { info, lists, declared: ForkOnce::new() }
    }

    fn declared(&self) -> &(&'static Runtime, Vec<Traced>) {
        self.declared.get_or_init(|| {
            let of_table = |(table, list)| function::parse(list).map(move |one| (table, one));
            let all: Vec<_> = self.lists.iter().copied().enumerate().flat_map(of_table).collect();
            let names = all.iter().map(|(_, one)| (one.name, role::is_work(self.info, one.name)));
            let runtime = Runtime::declare(self.info, names);
            let traced = |((table, function), operation)| Traced {
                role: Role::of(self.info, &function),
                function,
                operation,
                table,
            };
            (runtime, all.into_iter().zip(runtime.operations()).map(traced).collect())
        })
    }

    pub(crate) fn runtime(&self) -> &'static Runtime {
        self.declared().0
    }

    pub(crate) fn is_declared(&self) -> bool {
        self.declared.get().is_some()
    }

    /// Whether the runtime is declared, and anyone wants its events of this kind.
    #[inline]
    pub(crate) fn is_wanted(&self, kind: Kind) -> bool {
        self.declared.get().is_some_and(|(runtime, _)| runtime.site(kind).is_wanted())
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Traced> {
        self.declared().1.iter().find(|traced| traced.function.name == name)
    }

    /// Wraps the functions that both `slots` and our list of that table have. Gives whether there
    /// was any that had not been wrapped before.
    pub(crate) fn wrap(&'static self, table: usize, slots: Slots) -> bool {
        let (mut any, mut refused) = (false, false);
        for traced in self.declared().1.iter().filter(|traced| traced.table == table) {
            let slot = traced.function.slot;
            if let Some(next) = slots.get(slot).filter(|&next| !wrapper::is_one(next)) {
                let wrapper = wrapper::around(next, traced);
                (any, refused) = (true, refused || wrapper.is_none());
                slots.set(slot, wrapper.unwrap_or(next));
            }
        }
        if refused {
            self.runtime().lose("calls", 0, "the process loaded too many copies of the runtime");
        }
        any
    }
}

impl Traced {
    pub(crate) fn table(&self) -> usize {
        self.table
    }

    /// Whether there is anything to do around a call.
    #[inline]
    pub(crate) fn matters(&self) -> bool {
        self.operation.site.is_wanted() || !matches!(self.role, Role::None)
    }

    /// Before the call. [`exit`](Self::exit) must follow on this thread.
    #[inline(always)]
    pub(crate) fn enter(&'static self, values: Values<'_>) -> Option<Call> {
        contain(|| {
            let source = |index| values.argument(index);
            let call = self.operation.enter(&Arguments::new(&source));
            if let Role::Hip(role) = self.role {
                hip::enter(role, values);
            }
            call
        })
        .flatten()
    }

    /// After the call, with its status if that is known.
    #[inline(always)]
    pub(crate) fn exit(&self, call: Option<Call>, values: Values<'_>, status: Option<i64>) {
        contain(|| {
            if !matches!(self.role, Role::None) {
                self.follow(values, status);
            }
            if let Some(call) = call {
                let source = |index| values.argument(index);
                call.exit(&Arguments::new(&source), status);
            }
        });
    }

    /// Apart, so that the path of a plain call stays short.
    #[inline(never)]
    fn follow(&self, values: Values<'_>, status: Option<i64>) {
        match self.role {
            Role::None => {}
            Role::Hip(role) => hip::exit(role, values, status),
            Role::Rccl(role) => rccl::exit(role, values, status),
            Role::Opaque(what) => HSA.runtime().lose(
                what,
                0,
                &format!("wavetap does not know the arguments of {}", self.function.name),
            ),
        }
    }
}
