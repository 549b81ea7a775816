//! The tables of a trace. Columns may be added at any release; none is ever removed or retyped.

use crate::batch::{Cell, Row, Values};
use crate::names::Name;

/// A table: a folder of Parquet files with these columns.
#[derive(Debug)]
pub struct Table {
    /// The name of the table and of its folder.
    pub name: &'static str,
    /// The position of the table in [`TABLES`].
    pub index: usize,
    /// The columns, in file order.
    pub columns: &'static [Column],
}

/// A column. Every column may hold NULL.
#[derive(Debug)]
pub struct Column {
    /// The name in Parquet and in SQL.
    pub name: &'static str,
    /// What the values are.
    pub kind: Kind,
}

/// The type of a column, and the coding that suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A signed 64-bit integer that takes few distinct values.
    Integer,
    /// A signed 64-bit integer that is near its predecessor, such as a time or an id.
    Rising,
    /// A 64-bit float.
    Real,
    /// UTF-8 text.
    Text,
}

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident $name:literal $row:ident {
        $($field:ident: $type:ty = $kind:ident,)*
    })*) => {
        #[expect(clippy::enum_variant_names, reason = "named after the rows")]
        enum Index { $($row),* }

        /// Every table of the format.
        pub const TABLES: &[&Table] = &[$($table),*];

        $(
            $(#[$doc])*
            pub const $table: &Table = &Table {
                name: $name,
                index: Index::$row as usize,
                columns: &[$(Column { name: stringify!($field), kind: Kind::$kind }),*],
            };

            #[doc = concat!("A row of `", $name, "`.")]
            #[derive(Clone, Debug, Default, PartialEq)]
            #[expect(missing_docs, reason = "docs/trace-format.md describes each column")]
            pub struct $row { $(pub $field: $type),* }

            impl Row for $row {
                const TABLE: &'static Table = $table;

                #[inline(always)]
                fn append_to(&self, columns: &mut [Values], row: u32) {
                    let [$($field),*] = columns else { unreachable!("a row of another table") };
                    $($field.push(row, self.$field);)*
                }

                fn to_cells(&self, mut visit: impl FnMut(Option<i64>)) {
                    $(visit(self.$field.bits());)*
                }

                fn from_cells(mut next: impl FnMut() -> Option<i64>) -> Self {
                    Self { $($field: Cell::from_bits(next())),* }
                }
            }
        )*
    };
}

type Int = Option<i64>;
type Text = Option<Name>;

tables! {
    /// One row per process image: a fork or an exec starts a new one.
    PROCESSES "processes" ProcessRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        parent_pid: Int = Integer,
        rank: Int = Integer,
        command: Text = Text,
        start_ns: Int = Rising,
        end_ns: Int = Rising,
        exit_code: Int = Integer,
        signal: Int = Integer,
        world_size: Int = Integer,
        omitted: Int = Integer,
    }

    /// The threads that recorded something, with the name they had at their first event.
    THREADS "threads" ThreadRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: i64 = Integer,
        name: Text = Text,
    }

    /// When recording was on. Time outside these spans was left out on purpose.
    RECORDING_SPANS "recording_spans" RecordingSpanRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        start_ns: i64 = Rising,
        end_ns: Int = Rising,
    }

    /// What to add to a host's times to line them up with the other hosts.
    CLOCKS "clocks" ClockRow {
        host: Text = Text,
        offset_ns: i64 = Integer,
        uncertainty_ns: Int = Integer,
    }

    /// The devices that the recorded processes could use.
    DEVICES "devices" DeviceRow {
        host: Text = Text,
        device: i64 = Integer,
        vendor: Text = Text,
        name: Text = Text,
        architecture: Text = Text,
        uuid: Text = Text,
        pci_address: Text = Text,
        compute_units: Int = Integer,
        warp_size: Int = Integer,
        clock_khz: Int = Integer,
        memory_bytes: Int = Integer,
        node: Int = Integer,
        properties: Text = Text,
    }

    /// Runtimes that came up. `version` is major * 10000 + minor * 100 + patch.
    RUNTIME_INITS "runtime_inits" RuntimeInitRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        version: Int = Integer,
        instance: Int = Integer,
        time_ns: i64 = Rising,
    }

    /// Calls into a runtime. `end_ns` is NULL if the call never returned.
    API_CALLS "api_calls" ApiCallRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        name: Text = Text,
        start_ns: i64 = Rising,
        end_ns: Int = Rising,
        correlation_id: Int = Rising,
        ancestor_id: Int = Rising,
        external_id: Int = Rising,
        result: Int = Integer,
        kernel: Text = Text,
    }

    /// The program's own annotations. `kind` is `push_pop`, `start_end` or `mark`.
    MARKERS "markers" MarkerRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        domain: Text = Text,
        kind: Text = Text,
        name: Text = Text,
        start_ns: i64 = Rising,
        end_ns: Int = Rising,
        depth: Int = Integer,
        external_id: Int = Rising,
        correlation_id: Int = Rising,
    }

    /// Kernels, timed on the device. `tid` and `marker` are those of the launch.
    KERNELS "kernels" KernelRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        device: Int = Integer,
        stream: Int = Integer,
        dispatch_id: Int = Rising,
        name: Text = Text,
        start_ns: Int = Rising,
        end_ns: Int = Rising,
        correlation_id: Int = Rising,
        external_id: Int = Rising,
        marker: Text = Text,
        grid_x: Int = Integer,
        grid_y: Int = Integer,
        grid_z: Int = Integer,
        block_x: Int = Integer,
        block_y: Int = Integer,
        block_z: Int = Integer,
        registers: Int = Integer,
        shared_bytes: Int = Integer,
        scratch_bytes: Int = Integer,
        graph: Int = Integer,
        graph_node: Int = Integer,
        code_id: Int = Integer,
        serialised: Int = Integer,
        marker_path: Text = Text,
        operator: Text = Text,
        stack: Text = Text,
        attribution: Text = Text,
        queue: Int = Integer,
        kernel_id: Int = Integer,
        scalar_registers: Int = Integer,
        accumulation_registers: Int = Integer,
        threads_x: Int = Integer,
        threads_y: Int = Integer,
        threads_z: Int = Integer,
        symbol: Text = Text,
    }

    /// Copies and memsets, timed on the device. `direction` is `host_to_device`,
    /// `device_to_host`, `device_to_device`, `host_to_host`, `peer_to_peer` or `memset`.
    COPIES "copies" CopyRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        device: Int = Integer,
        stream: Int = Integer,
        direction: Text = Text,
        bytes: Int = Integer,
        start_ns: Int = Rising,
        end_ns: Int = Rising,
        correlation_id: Int = Rising,
        external_id: Int = Rising,
        marker: Text = Text,
        source_memory: Text = Text,
        destination_memory: Text = Text,
        graph: Int = Integer,
        graph_node: Int = Integer,
        marker_path: Text = Text,
        operator: Text = Text,
        stack: Text = Text,
        attribution: Text = Text,
        queue: Int = Integer,
        source_device: Int = Integer,
        destination_device: Int = Integer,
        source_address: Int = Integer,
        destination_address: Int = Integer,
    }

    /// Memory that was obtained, given back or refused. `operation` is `allocate`, `free`, `map`,
    /// `unmap` or `fail`.
    ALLOCATIONS "allocations" AllocationRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        runtime: Text = Text,
        device: Int = Integer,
        operation: Text = Text,
        memory: Text = Text,
        address: Int = Integer,
        bytes: Int = Integer,
        time_ns: i64 = Rising,
        correlation_id: Int = Rising,
        external_id: Int = Rising,
        marker: Text = Text,
        marker_path: Text = Text,
        operator: Text = Text,
        stack: Text = Text,
        attribution: Text = Text,
        end_ns: Int = Rising,
        stream: Int = Integer,
        queue: Int = Integer,
        flags: Int = Integer,
    }

    /// Collective operations between ranks.
    COLLECTIVES "collectives" CollectiveRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        communicator: Text = Text,
        sequence: Int = Rising,
        operation: Text = Text,
        bytes: Int = Integer,
        correlation_id: Int = Rising,
        tid: Int = Integer,
        time_ns: Int = Rising,
        ranks: Int = Integer,
    }

    /// What each recorded counter means.
    COUNTER_INFO "counter_info" CounterInfoRow {
        host: Text = Text,
        device: Int = Integer,
        counter: Text = Text,
        description: Text = Text,
        unit: Text = Text,
        shape: Text = Text,
        expression: Text = Text,
    }

    /// Counter values per dispatch and hardware instance.
    COUNTERS "counters" CounterRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        device: Int = Integer,
        dispatch_id: Int = Rising,
        counter: Text = Text,
        position: Text = Text,
        value: Option<f64> = Real,
        pass: Int = Integer,
    }

    /// Counter values over time.
    SAMPLES "samples" SampleRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        device: Int = Integer,
        counter: Text = Text,
        time_ns: i64 = Rising,
        value: Option<f64> = Real,
        position: Text = Text,
    }

    /// Where threads were on the CPU. Each row stands for `period_ns` of running time.
    CPU_SAMPLES "cpu_samples" CpuSampleRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        tid: Int = Integer,
        time_ns: i64 = Rising,
        period_ns: Int = Integer,
        stack: Text = Text,
    }

    /// Where waves were on the GPU, as rocprofv3 sampled them.
    PC_SAMPLES "pc_samples" PcSampleRow {
        host: Text = Text,
        pid: i64 = Integer,
        process: i64 = Integer,
        time_ns: i64 = Rising,
        dispatch_id: Int = Rising,
        correlation_id: Int = Rising,
        exec_mask: Int = Integer,
        instruction: Text = Text,
        source: Text = Text,
        issued: Int = Integer,
        instruction_type: Text = Text,
        stall_reason: Text = Text,
        waves: Int = Integer,
    }

    /// What is missing from the trace, and why. Any row makes the trace incomplete.
    /// `count` is NULL where the number is unknown.
    LOSSES "losses" LossRow {
        host: Text = Text,
        pid: Int = Integer,
        process: Int = Integer,
        kind: Text = Text,
        count: Int = Integer,
        reason: Text = Text,
    }

    /// What was left out on purpose, apart from pauses. It is no loss.
    OMISSIONS "omissions" OmissionRow {
        host: Text = Text,
        kind: Text = Text,
        count: Int = Integer,
        reason: Text = Text,
        until_ns: Int = Rising,
    }
}
