//! Recognises a CSV file by the names of its columns, in any order, case and spelling.

/// How many lines may come before the header.
const MAX_TITLE_LINES: usize = 100;

/// What a file holds. A run's files are read in this order, so that those which name agents and
/// processes come before those which need them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) enum Layout {
    Agents,
    Calls,
    /// A row for each dispatch and counter.
    Counters,
    /// A row for each dispatch, and a column for each counter.
    CounterColumns,
    Kernels,
    Copies,
    Allocations,
    PcSamples,
    Statistics,
}

macro_rules! columns {
    ($($column:ident: $($name:literal)|+,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Column { $($column),* }

        /// By column, its names: rocprofv3's, then older ones and rocprof-compute's.
        const NAMES: &[&[&str]] = &[$(&[$($name),+]),*];
    };
}

columns! {
    Guid: "Guid",
    Kind: "Kind",
    Domain: "Domain",
    Function: "Function",
    Operation: "Operation",
    Direction: "Direction",
    Pid: "Process_Id" | "PID",
    Tid: "Thread_Id" | "TID",
    Correlation: "Correlation_Id",
    Start: "Start_Timestamp",
    End: "End_Timestamp",
    Agent: "Agent_Id",
    Gpu: "GPU_ID",
    SourceAgent: "Source_Agent_Id",
    DestinationAgent: "Destination_Agent_Id",
    Queue: "Queue_Id",
    Stream: "Stream_Id",
    Dispatch: "Dispatch_Id",
    KernelId: "Kernel_Id",
    KernelName: "Kernel_Name",
    Shared: "LDS_Block_Size" | "Group_Segment_Size" | "LDS_Per_Workgroup",
    Scratch: "Scratch_Size" | "Private_Segment_Size" | "Scratch_Per_Workitem",
    Registers: "VGPR_Count" | "Arch_VGPR",
    AccumulationRegisters: "Accum_VGPR_Count" | "Accum_VGPR",
    ScalarRegisters: "SGPR_Count" | "SGPR",
    BlockX: "Workgroup_Size_X" | "Workgroup_Size",
    BlockY: "Workgroup_Size_Y",
    BlockZ: "Workgroup_Size_Z",
    GridX: "Grid_Size_X" | "Grid_Size",
    GridY: "Grid_Size_Y",
    GridZ: "Grid_Size_Z",
    CounterName: "Counter_Name",
    CounterValue: "Counter_Value",
    Bytes: "Allocation_Size" | "Bytes" | "Size",
    Address: "Address",
    Flags: "Alloc_Flags",
    SampleTime: "Sample_Timestamp",
    ExecMask: "Exec_Mask",
    Instruction: "Instruction",
    Comment: "Instruction_Comment",
    Issued: "Wave_Issued_Instruction",
    InstructionType: "Instruction_Type",
    StallReason: "Stall_Reason",
    Waves: "Wave_Count",
    Node: "Node_Id",
    AgentType: "Agent_Type",
    Product: "Product_Name",
    Calls: "Calls",
    Total: "TotalDurationNs",
    Average: "AverageNs",
}

impl Column {
    pub(super) fn name(self) -> &'static str {
        NAMES[self as usize][0]
    }
}

/// Whether two names are the same but for case, spaces and punctuation.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

pub(in crate::import) struct Header {
    pub(in crate::import) layout: Layout,
    /// Counted from 1.
    pub(super) line: u64,
    pub(super) separator: u8,
    pub(super) is_quoted: bool,
    pub(super) names: Vec<String>,
    /// By [`Column`].
    places: Vec<Option<usize>>,
}

impl Header {
    /// The header among the first lines of `text`. Its separator is the one that gives it columns.
    pub(in crate::import) fn find(text: &str) -> Option<Self> {
        let text = text.replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).take(MAX_TITLE_LINES + 1).zip(1..);
        let mut lines = lines.filter(|(line, _)| !line.trim_start().starts_with(['{', '[']));
        lines.find_map(|(text, line)| {
            let separators = b",;\t".iter().filter(|&it| text.as_bytes().contains(it));
            separators.into_iter().find_map(|&separator| Self::parse(text, line, separator))
        })
    }

    fn parse(text: &str, line: u64, separator: u8) -> Option<Self> {
        let mut reader =
            csv::ReaderBuilder::new().delimiter(separator).from_reader(text.as_bytes());
        let names = reader.headers().ok()?.iter().map(|name| name.trim().trim_matches('"').into());
        let names: Vec<String> = names.collect();
        let place = |known: &&str| names.iter().position(|name| same_name(name, known));
        let places: Vec<_> = NAMES.iter().map(|known| known.iter().find_map(place)).collect();
        let layout = Layout::of(|column| places[column as usize].is_some())?;
        // A title may well have one such word in it.
        let is_header = places.iter().flatten().count() >= 3;
        is_header.then_some(Self {
            layout,
            line,
            separator,
            is_quoted: text.contains('"'),
            names,
            places,
        })
    }

    pub(super) fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    /// Whether the name at `place` is that of a [`Column`].
    pub(super) fn is_known(&self, place: usize) -> bool {
        NAMES.iter().copied().flatten().any(|known| same_name(known, &self.names[place]))
    }

    /// What is wrong with the header, if anything.
    pub(super) fn flaw(&self) -> Option<String> {
        if let Some(column) = self.layout.needs().iter().find(|&&it| self.place(it).is_none()) {
            return Some(format!("the column {} is missing", column.name()));
        }
        let is_repeated =
            |name: &&String| self.names.iter().filter(|other| same_name(name, other)).count() > 1;
        let repeated = self.places.iter().flatten().map(|&it| &self.names[it]).find(is_repeated);
        repeated.map(|name| format!("there are two columns {name}"))
    }

    /// The place of the column that can hold any text, quotes included.
    pub(super) fn free_text(&self) -> Option<usize> {
        use Column::{Comment, Function, KernelName, Product};
        [KernelName, Function, Comment, Product].into_iter().find_map(|it| self.place(it))
    }
}

impl Layout {
    /// Goes by few columns, so that a file which lacks one is still recognised, and told so.
    fn of(has: impl Fn(Column) -> bool) -> Option<Self> {
        use Column::*;
        let any = |columns: &[Column]| columns.iter().any(|&column| has(column));
        let is_timed = any(&[Start, End]);
        Some(match () {
            () if has(Calls) && any(&[Total, Average]) => Self::Statistics,
            () if has(Node) && has(AgentType) => Self::Agents,
            () if any(&[CounterName, CounterValue]) && any(&[Dispatch, KernelName]) => {
                Self::Counters
            }
            () if has(Gpu) && has(Dispatch) && has(KernelName) => Self::CounterColumns,
            () if has(SampleTime) || has(ExecMask) => Self::PcSamples,
            () if is_timed && any(&[KernelName, KernelId]) => Self::Kernels,
            () if is_timed && any(&[Direction, SourceAgent]) => Self::Copies,
            () if is_timed && any(&[Address, Flags]) => Self::Allocations,
            () if is_timed && any(&[Function, Domain]) => Self::Calls,
            () => return None,
        })
    }

    fn needs(self) -> &'static [Column] {
        use Column::*;
        match self {
            Self::Calls => &[Domain, Function, Start, End],
            Self::Counters => &[Dispatch, KernelName, CounterName, CounterValue],
            Self::Kernels => &[KernelName, Start, End],
            Self::Copies => &[Direction, Start, End],
            Self::Allocations => &[Operation, Start, End],
            Self::PcSamples => &[SampleTime],
            Self::Agents | Self::CounterColumns | Self::Statistics => &[],
        }
    }
}
