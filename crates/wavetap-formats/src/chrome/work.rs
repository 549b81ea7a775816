//! What ran on the devices.

use std::collections::VecDeque;
use std::io::{self, Write};

use foldhash::HashMap;
use wavetap_analysis::{Row, Text};

use super::{Export, Spot};
use crate::roster::Process;

pub(super) struct Collective {
    communicator: Text,
    operation: Text,
    sequence: Option<i64>,
    bytes: Option<i64>,
}

/// By process and correlation id, until their kernels come. A graph launch may have several.
pub(super) type Collectives = HashMap<(i64, Option<i64>), VecDeque<Collective>>;

impl<W: Write> Export<'_, W> {
    pub(super) fn collective(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let waiting = self.collectives.entry((process.id, row.int("correlation_id")));
        waiting.or_insert_with(|| VecDeque::with_capacity(1)).push_back(Collective {
            communicator: row.text("communicator"),
            operation: row.text("operation"),
            sequence: row.int("sequence"),
            bytes: row.int("bytes"),
        });
        Ok(())
    }

    pub(super) fn kernel(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let name = row.str("name");
        let spot = self.start_work(process, row, "kernel", name)?;
        let sizes = |[x, y, z]: [&str; 3]| {
            Some([row.int(x)?, row.int(y).unwrap_or(1), row.int(z).unwrap_or(1)])
        };
        self.event
            .known("grid", sizes(["grid_x", "grid_y", "grid_z"]))
            .known("block", sizes(["block_x", "block_y", "block_z"]))
            .known("threads", sizes(["threads_x", "threads_y", "threads_z"]))
            .known("registers per thread", row.int("registers"))
            .known("shared memory", row.int("shared_bytes"))
            .known("symbol", row.str("symbol"));
        let waiting = self.collectives.get_mut(&(process.id, row.int("correlation_id")));
        let waiting = waiting.filter(|_| name.is_some_and(|name| name.contains("ccl")));
        if let Some(collective) = waiting.and_then(VecDeque::pop_front) {
            self.event
                .known("Collective name", collective.operation.as_deref().map(torch_operation))
                .known("Process Group Name", collective.communicator)
                .known("Seq", collective.sequence)
                .known("In msg nelems", collective.bytes)
                .known("Out msg nelems", collective.bytes)
                .set("dtype", "Byte");
        }
        self.finish_work(process, row, spot)
    }

    pub(super) fn copy(&mut self, process: &Process, row: Row) -> io::Result<()> {
        let [source, destination] = ["source_memory", "destination_memory"].map(|column| {
            let memory = row.str(column).unwrap_or("unknown");
            let mut letters = memory.chars();
            letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters)
                .collect::<String>()
        });
        let copy =
            |direction| ("gpu_memcpy", format!("Memcpy {direction} ({source} -> {destination})"));
        let (category, name) = match row.str("direction") {
            Some("memset") => ("gpu_memset", format!("Memset ({destination})")),
            Some("host_to_device") => copy("HtoD"),
            Some("device_to_host") => copy("DtoH"),
            Some("device_to_device") => copy("DtoD"),
            Some("host_to_host") => copy("HtoH"),
            Some("peer_to_peer") => copy("PtoP"),
            _ => copy("Unknown"),
        };
        let spot = self.start_work(process, row, category, Some(&name))?;
        let bytes = row.int("bytes");
        let bandwidth = bytes.filter(|_| spot.duration_ns > 0 && !spot.is_unfinished);
        self.event
            .known("bytes", bytes)
            .known(
                "memory bandwidth (GB/s)",
                bandwidth.map(|it| it as f64 / spot.duration_ns as f64),
            )
            .known("fromDevice", row.int("source_device"))
            .known("toDevice", row.int("destination_device"));
        self.finish_work(process, row, spot)
    }

    /// Holistic Trace Analysis takes an event without a stream and a correlation id for the host's.
    fn start_work(
        &mut self,
        process: &Process,
        row: Row,
        category: &str,
        name: Option<&str>,
    ) -> io::Result<Spot> {
        let (device, stream) =
            (row.int("device"), row.int("stream").or(row.int("queue")).unwrap_or(0));
        let document = self.document(process);
        let place = self.documents[document].stream(self.roster, process, device, stream)?;
        let correlation = self.documents[document].correlation(process, row.int("correlation_id"));
        let spot = self.spot(document, place, process.span(row));
        self.slice(spot, category, name, row)
            .set("device", device.unwrap_or(-1))
            .set("stream", stream)
            .set("correlation", correlation)
            .known("graph id", row.int("graph"))
            .known("graph node id", row.int("graph_node"))
            .known("marker", row.str("marker"))
            .known("stack", row.str("stack"));
        Ok(spot)
    }

    fn finish_work(&mut self, process: &Process, row: Row, spot: Spot) -> io::Result<()> {
        self.send(spot)?;
        let flow = row.int("correlation_id").map(|id| self.flows.work(process.id, id));
        flow.map_or(Ok(()), |flow| self.arrow(spot, "f", flow))
    }
}

fn torch_operation(operation: &str) -> &str {
    match operation {
        "all_reduce" => "allreduce",
        "all_to_all_v" => "all_to_allv",
        "receive" => "recv",
        same => same,
    }
}
