//! What ran on the devices. These events have the device as `pid` and the stream as `tid`.

use wavetap_trace::schema::{CollectiveRow, CopyRow, KernelRow};

use super::event::{self, Category, Event, Key};
use super::{Reader, span};
use crate::import::{Result, number, rocm};

impl Reader<'_> {
    fn device_of(&mut self, event: &Event) -> Result<Option<i64>> {
        self.uses(event.int(Key::Device).or_else(|| event.pid.int()))
    }

    pub(super) fn kernel(&mut self, event: &Event) -> Result<()> {
        let (start_ns, end_ns) = span(event)?;
        let [grid_x, grid_y, grid_z] = event.sizes(Key::Grid);
        let [block_x, block_y, block_z] = event.sizes(Key::Block);
        let [threads_x, threads_y, threads_z] = event.sizes(Key::Threads);
        let (name, symbol) = rocm::kernel_name(self.run.out, event.name())?;
        let graph = event.id(Key::Graph);
        let row = KernelRow {
            device: self.device_of(event)?,
            stream: stream(event),
            name,
            symbol: symbol.or(self.named(event, Key::Symbol)?),
            stack: self.named(event, Key::Stack)?,
            threads_x,
            threads_y,
            threads_z,
            start_ns: Some(start_ns),
            end_ns,
            correlation_id: event.id(Key::Correlation),
            external_id: event.id(Key::External),
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            registers: event.int(Key::Registers),
            shared_bytes: event.int(Key::SharedMemory),
            graph,
            graph_node: graph.and(event.int(Key::GraphNode)),
            ..Default::default()
        };
        self.run.kernel(row)?;
        self.collective(event, start_ns)
    }

    fn collective(&mut self, kernel: &Event, start_ns: i64) -> Result<()> {
        let Some(name) = kernel.text(Key::Collective) else { return Ok(()) };
        let operation = event::collective(&name).unwrap_or(&name);
        // As in the library's own call, the size is that of one rank's share.
        let is_output = matches!(operation, "reduce_scatter" | "scatter" | "receive");
        let elements = kernel.int(if is_output { Key::ElementsOut } else { Key::ElementsIn });
        let ranks = kernel.int(Key::GroupSize);
        let shares = ranks.filter(|_| operation == "all_to_all").unwrap_or(1);
        let elements = elements.and_then(|elements| elements.checked_div(shares));
        let size = kernel.text(Key::Dtype).and_then(|dtype| event::element_bytes(&dtype));
        let row = CollectiveRow {
            communicator: self.run.out.name(&kernel.text(Key::Group).unwrap_or_default())?,
            sequence: kernel.int(Key::Sequence),
            operation: self.run.out.name(operation)?,
            bytes: elements.zip(size).and_then(|(elements, size)| elements.checked_mul(size)),
            correlation_id: kernel.id(Key::Correlation),
            ranks,
            ..Default::default()
        };
        self.run.collective(&row, start_ns)
    }

    pub(super) fn copy(&mut self, event: &Event, category: Category) -> Result<()> {
        let (start_ns, end_ns) = span(event)?;
        let is_memset = category == Category::Memset;
        let direction = if is_memset { "memset" } else { event::direction(event.name()) };
        let [source, destination] = event::memories(event.name());
        let (device, graph) = (self.device_of(event)?, event.id(Key::Graph));
        let here_if = |is_here: bool| device.filter(|_| is_here);
        let row = CopyRow {
            device,
            stream: stream(event),
            direction: self.run.out.name(direction)?,
            bytes: event.int(Key::Bytes),
            stack: self.named(event, Key::Stack)?,
            start_ns: Some(start_ns),
            end_ns,
            correlation_id: event.id(Key::Correlation),
            external_id: event.id(Key::External),
            source_memory: self.run.out.name(source)?,
            destination_memory: self.run.out.name(destination)?,
            source_device: event.int(Key::FromDevice).or(here_if(direction.starts_with("device"))),
            destination_device: event.int(Key::ToDevice).or(here_if(direction.ends_with("device"))),
            graph,
            graph_node: graph.and(event.int(Key::GraphNode)),
            ..Default::default()
        };
        self.run.copy(row)
    }
}

/// Old traces have a `tid` like `stream 7`.
fn stream(event: &Event) -> Option<i64> {
    let of_tid = || number::whole(event.tid.bare()?.trim_start_matches("stream "));
    event.int(Key::Stream).or_else(of_tid)
}
