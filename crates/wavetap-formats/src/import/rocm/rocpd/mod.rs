//! rocpd, the SQLite database of rocprofv3 and rocprof-sys, in schema 3.

mod counters;
mod database;

use std::path::Path;

use foldhash::HashMap;
use serde_json::Value;
use wavetap_trace::schema::{AllocationRow, ApiCallRow, CopyRow, KernelRow, MarkerRow, ProcessRow};

use self::database::{Database, Row, Set};
use super::agent::{Agent, Agents};
use super::{allocation, copy, id, region, symbol_names};
use crate::import::error::excerpt;
use crate::import::output::Output;
use crate::import::run::{Role, Run, set_grid_in_threads};
use crate::import::{Error, Result, Text, number};

/// What the event of the row `t` says.
const EVENT: &str =
    "e.stack_id, e.parent_stack_id, e.correlation_id as external_id, e.extdata as about";

pub(in crate::import) fn recognise(path: &Path) -> Result<bool> {
    Ok(Database::open(path)?.sets().next().is_some())
}

pub(in crate::import) fn read(path: &Path, out: &mut Output) -> Result<()> {
    for set in Database::open(path)?.sets() {
        check_version(set)?;
        let mut reader = Reader {
            run: Run::new(out),
            agents: Agents::default(),
            processes: HashMap::default(),
            threads: HashMap::default(),
            devices: HashMap::default(),
        };
        let sql = format!("select 1 from {{metadata}} where tag = '{}'", crate::INCOMPLETE);
        set.each(&sql, |_| reader.run.inherit_loss())?;
        reader.read_information(set)?;
        reader.read_events(set)?;
        reader.read_counters(set, path)?;
        reader.run.finish(&path.display().to_string())?;
    }
    Ok(())
}

fn check_version(set: Set) -> Result<()> {
    set.each("select value from {metadata} where tag = 'schema_version'", |row| {
        let version = row.text("value");
        if version.split('.').next() == Some("3") {
            return Ok(());
        }
        let cause =
            format!("it has rocpd schema {}, and wavetap reads schema 3", excerpt(&version));
        Err(Error::new(cause, "Make CSV of it with `rocpd convert -f csv`, and import that."))
    })
}

/// The maps are by row id, which is the operating system's or the driver's number only in some files.
struct Reader<'a> {
    run: Run<'a>,
    agents: Agents,
    processes: HashMap<Option<i64>, i64>,
    threads: HashMap<Option<i64>, Option<i64>>,
    devices: HashMap<Option<i64>, i64>,
}

impl Reader<'_> {
    fn read_information(&mut self, set: Set) -> Result<()> {
        let sql = "select t.*, n.hostname from {info_process} t
            left join {info_node} n on n.id = t.nid";
        set.each(sql, |row| {
            let time = |column| id(row.int(column)).and_then(|ns| number::time(ns.into()));
            let process = ProcessRow {
                host: self.run.out.name(&row.text("hostname"))?,
                pid: row.int("pid").unwrap_or(0),
                parent_pid: id(row.int("ppid")),
                rank: row.json("extdata")["rank"].as_i64(),
                command: self
                    .run
                    .out
                    .name(&wavetap_model::mask_secrets([&*row.text("command")])[0])?,
                start_ns: time("init").or(time("start")),
                end_ns: time("fini").or(time("end")),
                ..Default::default()
            };
            self.processes.insert(row.int("id"), self.run.process(process)?);
            Ok(())
        })?;
        set.each("select * from {info_thread}", |row| {
            let (process, tid) = (self.process(row)?, id(row.int("tid")));
            let name = self.run.out.name(&row.text("name"))?;
            self.threads.insert(row.int("id"), tid);
            self.run.thread(process, tid, name)
        })?;
        set.each("select * from {info_agent}", |row| self.agent(row))
    }

    fn agent(&mut self, row: &Row) -> Result<()> {
        let mut agent = Agent::from_json(&row.json("extdata"));
        for (name, column) in [("node_id", "absolute_index"), ("logical_node_id", "logical_index")]
        {
            agent.properties.extend(row.int(column).map(|number| (name.into(), number.into())));
        }
        agent.properties.insert("agent_type".into(), row.text("type").into());
        for name in ["name", "vendor_name", "product_name", "model_name"] {
            agent.properties.insert(name.into(), row.text(name).into());
        }
        let host = self.run.processes[self.process(row)? as usize].host;
        self.devices.insert(row.int("id"), self.agents.describe(&mut self.run, host, &agent)?);
        Ok(())
    }

    fn read_events(&mut self, set: Set) -> Result<()> {
        let about = format!("{EVENT}, c.string as category");
        let event = "left join {event} e on e.id = t.event_id";
        let category = "left join {string} c on c.id = e.category_id";
        let name = "left join {string} n on n.id = t.name_id";
        let range = "left join {string} r on r.id = t.region_name_id";

        let sql = format!(
            "select t.*, {about}, n.string as name from {{region}} t {event} {category} {name}"
        );
        set.each(&sql, |row| self.region(row, row.time("start")?, row.time("end")?))?;

        // A call or a marker that took no time is a sample with no value.
        let sql = format!(
            "select t.*, k.pid, k.tid, {about}, n.string as name from {{sample}} t {event} {category}
             left join {{track}} k on k.id = t.track_id left join {{string}} n on n.id = k.name_id
             where not coalesce(t.event_id in (select event_id from {{pmc_event}}), 0)"
        );
        set.each(&sql, |row| self.region(row, row.time("timestamp")?, row.time("timestamp")?))?;

        let sql = format!(
            "select t.*, {EVENT}, r.string as marker, s.kernel_name, s.display_name, s.sgpr_count,
             s.arch_vgpr_count, s.accum_vgpr_count from {{kernel_dispatch}} t {event} {range}
             left join {{info_kernel_symbol}} s on s.id = t.kernel_id"
        );
        set.each(&sql, |row| self.kernel(row))?;

        let sql = format!(
            "select t.*, {EVENT}, n.string as name, r.string as marker from {{memory_copy}} t
             {event} {name} {range}"
        );
        set.each(&sql, |row| self.copy(row))?;

        let sql = format!("select t.*, {EVENT} from {{memory_allocate}} t {event}");
        set.each(&sql, |row| self.allocation(row))
    }

    fn process(&self, row: &Row) -> Result<i64> {
        let only = (self.run.processes.len() == 1).then_some(0);
        let process = self.processes.get(&row.int("pid")).copied().or(only);
        process.ok_or_else(|| row.wrong("the process is not in rocpd_info_process"))
    }

    fn tid(&self, row: &Row) -> Option<i64> {
        *self.threads.get(&row.int("tid"))?
    }

    fn device(&self, row: &Row, column: &str) -> Option<i64> {
        self.devices.get(&row.int(column)).copied()
    }

    fn region(&mut self, row: &Row, start_ns: i64, end_ns: i64) -> Result<()> {
        let (category, function) = (row.text("category"), row.text("name"));
        let about = row.json("about");
        let correlation_id = id(row.int("stack_id"));
        let call = ApiCallRow {
            process: self.process(row)?,
            tid: self.tid(row),
            name: self.run.out.name(about["message"].as_str().unwrap_or(&function))?,
            start_ns,
            end_ns: finished(&about, end_ns),
            correlation_id,
            ancestor_id: id(row.int("parent_stack_id")).filter(|&it| Some(it) != correlation_id),
            external_id: id(row.int("external_id")),
            ..Default::default()
        };
        let Some(runtime) = about["runtime"].as_str() else {
            return region(&mut self.run, &category, &function, call);
        };

        // wavetap wrote it, for a runtime that rocprofv3 does not know.
        let (runtime, domain) = (self.run.out.name(runtime)?, about["domain"].as_str());
        let (role, kind) = match &*function {
            _ if !category.starts_with("MARKER_CORE") => {
                return self.run.call(&ApiCallRow { runtime, ..call });
            }
            "roctxThreadRangeA" if domain == Some("operator") => (Role::Operator, "push_pop"),
            "roctxThreadRangeA" => (Role::Range, "push_pop"),
            "roctxProcessRangeA" => (Role::Loose, "start_end"),
            _ => (Role::Loose, "mark"),
        };
        let ApiCallRow { process, tid, name, end_ns, external_id, .. } = call;
        let (kind, domain) =
            (self.run.out.name(kind)?, self.run.out.name(domain.unwrap_or_default())?);
        let marker = MarkerRow { process, tid, runtime, domain, kind, name, ..Default::default() };
        let marker = MarkerRow { start_ns, end_ns, external_id, correlation_id, ..marker };
        self.run.marker(role, correlation_id.or(external_id), &marker)
    }

    /// rocprofv3 names the range around the launch here, and rocprof-sys the work itself.
    fn marker(&mut self, row: &Row, own_name: &str) -> Result<Text> {
        let (marker, own_name) = (row.text("marker"), own_name.trim());
        let is_own = marker.strip_suffix(" [clone .kd]").unwrap_or(&marker) == own_name;
        self.run.out.name(if is_own { "" } else { &marker })
    }

    fn kernel(&mut self, row: &Row) -> Result<()> {
        let shown = row.text("display_name");
        let (name, symbol) = symbol_names(self.run.out, &shown, &row.text("kernel_name"))?;
        let about = row.json("about");
        let (graph, graph_node) = graph(row, &about);
        let mut kernel = KernelRow {
            process: self.process(row)?,
            tid: self.tid(row),
            device: self.device(row, "agent_id"),
            stream: row.int("stream_id"),
            queue: row.int("queue_id"),
            dispatch_id: row.int("dispatch_id"),
            kernel_id: row.int("kernel_id"),
            name,
            symbol,
            start_ns: id(Some(row.time("start")?)),
            end_ns: id(finished(&about, row.time("end")?)),
            correlation_id: id(row.int("stack_id")),
            external_id: id(row.int("external_id")),
            marker: self.marker(row, &shown)?,
            block_x: id(row.int("workgroup_size_x")),
            block_y: id(row.int("workgroup_size_y")),
            block_z: id(row.int("workgroup_size_z")),
            registers: row.int("arch_vgpr_count"),
            accumulation_registers: row.int("accum_vgpr_count"),
            scalar_registers: row.int("sgpr_count"),
            shared_bytes: row.int("group_segment_size"),
            scratch_bytes: row.int("private_segment_size"),
            graph,
            graph_node,
            ..Default::default()
        };
        let threads = ["grid_size_x", "grid_size_y", "grid_size_z"].map(|it| id(row.int(it)));
        set_grid_in_threads(&mut kernel, threads);
        self.run.kernel(kernel)
    }

    fn copy(&mut self, row: &Row) -> Result<()> {
        let (name, about) = (row.text("name"), row.json("about"));
        let (graph, graph_node) = graph(row, &about);
        let transfer = CopyRow {
            process: self.process(row)?,
            tid: self.tid(row),
            stream: row.int("stream_id"),
            queue: row.int("queue_id"),
            bytes: row.int("size"),
            start_ns: id(Some(row.time("start")?)),
            end_ns: id(finished(&about, row.time("end")?)),
            correlation_id: id(row.int("stack_id")),
            external_id: id(row.int("external_id")),
            marker: self.marker(row, &name)?,
            source_device: self.device(row, "src_agent_id"),
            destination_device: self.device(row, "dst_agent_id"),
            source_address: id(row.int("src_address")),
            destination_address: id(row.int("dst_address")),
            graph,
            graph_node,
            ..Default::default()
        };
        copy(&mut self.run, &mut self.agents, &name, transfer)
    }

    fn allocation(&mut self, row: &Row) -> Result<()> {
        let flags = &row.json("extdata")["flags"];
        let change = AllocationRow {
            process: self.process(row)?,
            tid: self.tid(row),
            device: self.device(row, "agent_id"),
            address: id(row.int("address")),
            bytes: row.int("size"),
            time_ns: row.time("start")?,
            end_ns: Some(row.time("end")?),
            correlation_id: id(row.int("stack_id")),
            external_id: id(row.int("external_id")),
            stream: row.int("stream_id"),
            queue: row.int("queue_id"),
            flags: flags.as_i64().or_else(|| number::whole(flags.as_str()?)),
            ..Default::default()
        };
        let operation = [row.text("level"), row.text("type")].join(" ");
        allocation(&mut self.run, &self.agents, &operation, change)
    }
}

/// wavetap gives an unfinished row an end, as it must, and says so in the event.
fn finished(about: &Value, end_ns: i64) -> Option<i64> {
    (about["unfinished"] != true).then_some(end_ns)
}

/// The graph and its node. Before schema 3.0.2 they have no columns, and wavetap uses the event.
fn graph(row: &Row, about: &Value) -> (Option<i64>, Option<i64>) {
    let [graph, node] =
        ["graph_exec_id", "graph_node_id"].map(|it| row.int(it).or(about[it].as_i64()));
    (id(graph), id(graph).and(node))
}
