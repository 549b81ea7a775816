//! An event of a PyTorch trace, and the words that it uses.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::import::json::{Raw, Record, Str};

#[derive(Deserialize)]
#[serde(expecting = "an event")]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub(super) ph: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) cat: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) name: Option<Str<'a>>,
    #[serde(borrow, default)]
    pub(super) pid: Raw<'a>,
    #[serde(borrow, default)]
    pub(super) tid: Raw<'a>,
    #[serde(borrow, default)]
    pub(super) ts: Raw<'a>,
    #[serde(borrow, default)]
    pub(super) dur: Raw<'a>,
    #[serde(borrow)]
    args: Option<Args<'a>>,
}

impl Record for Event<'_> {
    type Borrowing<'a> = Event<'a>;
}

impl<'a> Event<'a> {
    pub(super) fn name(&self) -> &str {
        self.name.as_ref().map_or("", |name| &name.0)
    }

    pub(super) fn arg(&self, key: Key) -> Raw<'a> {
        self.args.as_ref().map_or(Raw::default(), |args| args.0[key as usize])
    }

    pub(super) fn int(&self, key: Key) -> Option<i64> {
        self.arg(key).int()
    }

    /// An id, of which 0 means none.
    pub(super) fn id(&self, key: Key) -> Option<i64> {
        self.int(key).filter(|&id| id != 0)
    }

    pub(super) fn text(&self, key: Key) -> Option<String> {
        self.arg(key).parse().or_else(|| self.arg(key).bare().map(Into::into))
    }

    pub(super) fn sizes(&self, key: Key) -> [Option<i64>; 3] {
        self.arg(key).parse::<[Raw; 3]>().unwrap_or_default().map(Raw::int)
    }
}

/// The arguments that are read.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
pub(super) enum Key {
    #[serde(rename = "External id", alias = "external id")]
    External,
    #[serde(rename = "Python id")]
    Python,
    Correlation,
    #[serde(alias = "inDevice", alias = "Device Id")]
    Device,
    FromDevice,
    ToDevice,
    Stream,
    Grid,
    Block,
    #[serde(rename = "registers per thread")]
    Registers,
    #[serde(rename = "shared memory")]
    SharedMemory,
    #[serde(rename = "graph id")]
    Graph,
    #[serde(rename = "graph node id")]
    GraphNode,
    #[serde(alias = "Bytes")]
    Bytes,
    #[serde(rename = "Addr")]
    Address,
    #[serde(rename = "Device Type")]
    DeviceType,
    #[serde(rename = "Collective name")]
    Collective,
    #[serde(rename = "Process Group Name")]
    Group,
    #[serde(rename = "Group size")]
    GroupSize,
    #[serde(rename = "Seq")]
    Sequence,
    #[serde(rename = "In msg nelems")]
    ElementsIn,
    #[serde(rename = "Out msg nelems")]
    ElementsOut,
    Dtype,
    Name,
    // The rest are in wavetap's own exports.
    Domain,
    Duration,
    Freed,
    Result,
    Stack,
    Symbol,
    Threads,
    #[serde(other)]
    Other,
}

/// Operators add arguments of their own, with any name and type, and some keys come twice. So
/// nothing is parsed until the event's category says what it means.
///
/// They are boxed, since an event is moved many times on its way out of the parser.
struct Args<'a>(Box<[Raw<'a>; Key::Other as usize]>);

impl<'de: 'a, 'a> Deserialize<'de> for Args<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Args<'de>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an object of arguments")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Args<'de>, M::Error> {
                let mut args = Args(Default::default());
                while let Some(key) = map.next_key()? {
                    match key {
                        Key::Other => _ = map.next_value::<IgnoredAny>()?,
                        key => args.0[key as usize] = map.next_value()?,
                    }
                }
                Ok(args)
            }
        }

        input.deserialize_map(Members)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Category {
    Operator,
    Annotation,
    Frame,
    Call,
    Kernel,
    Copy,
    Memset,
    /// It says again what other events say, or is about the profiler itself.
    Redundant,
}

impl Category {
    /// The second names are those before PyTorch 1.13.
    pub(super) fn of(name: &str) -> Option<Self> {
        const NAMES: [(Category, &[&str]); 8] = [
            (Category::Operator, &["cpu_op", "operator"]),
            (Category::Frame, &["python_function"]),
            (Category::Call, &["cuda_runtime", "runtime", "cuda_driver"]),
            (Category::Kernel, &["kernel"]),
            (Category::Annotation, &["user_annotation"]),
            (Category::Copy, &["gpu_memcpy", "memcpy"]),
            (Category::Memset, &["gpu_memset", "memset"]),
            (Category::Redundant, &["gpu_user_annotation", "cuda_sync", "overhead", "trace"]),
        ];
        let name = name.trim();
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
        NAMES.iter().find(|(_, names)| names.iter().any(is_it)).map(|&(category, _)| category)
    }
}

/// The direction of a copy such as `Memcpy HtoD (Pageable -> Device)`. `A` is an array.
pub(super) fn direction(name: &str) -> &'static str {
    const WORDS: [(&str, &[&str]); 5] = [
        ("host_to_device", &["HtoD", "HtoA", "HostToDevice"]),
        ("device_to_host", &["DtoH", "AtoH", "DeviceToHost"]),
        ("device_to_device", &["DtoD", "DtoA", "AtoD", "AtoA", "DeviceToDevice"]),
        ("host_to_host", &["HtoH", "HostToHost"]),
        ("peer_to_peer", &["PtoP"]),
    ];
    let found = WORDS.iter().find(|(_, words)| words.iter().any(|word| name.contains(word)));
    found.map_or("", |&(direction, _)| direction)
}

/// The kinds of memory at the source and the destination. ROCm's `Host` does not say which.
pub(super) fn memories(name: &str) -> [&'static str; 2] {
    let ends = name.split_once('(').map_or("", |(_, ends)| ends);
    let (source, destination) = ends.split_once("->").unwrap_or(("", ends));
    [source, destination].map(|end| {
        let end = end.trim().to_ascii_lowercase();
        let kinds = ["pageable", "pinned", "device", "array", "managed"];
        kinds.into_iter().find(|kind| end.starts_with(kind)).unwrap_or_default()
    })
}

/// Our name for one such as `_allgather_base`.
pub(super) fn collective(name: &str) -> Option<&'static str> {
    const WORDS: [(&str, &str); 12] = [
        ("allgather", "all_gather"),
        ("allreduce", "all_reduce"),
        ("barrier", "all_reduce"),
        ("alltoallv", "all_to_all_v"),
        ("alltoall", "all_to_all"),
        ("broadcast", "broadcast"),
        ("gather", "gather"),
        ("reducescatter", "reduce_scatter"),
        ("reduce", "reduce"),
        ("scatter", "scatter"),
        ("send", "send"),
        ("rec", "receive"),
    ];
    let name = name.to_ascii_lowercase().replace('_', "");
    WORDS.iter().find(|(word, _)| name.starts_with(word)).map(|&(_, operation)| operation)
}

pub(super) fn element_bytes(dtype: &str) -> Option<i64> {
    Some(match dtype.to_ascii_lowercase().as_str() {
        "bool" | "byte" | "char" => 1,
        small if small.starts_with("float8") => 1,
        "short" | "half" | "bfloat16" | "uint16" => 2,
        "int" | "float" | "complexhalf" | "uint32" => 4,
        "long" | "double" | "complexfloat" | "uint64" => 8,
        "complexdouble" => 16,
        _ => return None,
    })
}
