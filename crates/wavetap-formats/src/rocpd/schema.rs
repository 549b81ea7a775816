//! The tables of rocpd's schema 3.0.0, and the views over them.

/// Each table's name and columns, apart from `id`, `guid` and `extdata`. A column is its name, then
/// `:` and a type unless it is an integer, `>` and the table it refers to, and `!` if it is never
/// NULL. `nid`, `pid` and `tid` are rows of other tables, except where they end in `=`.
const TABLES: [(&str, &str); 19] = [
    ("string", "string:TEXT!"),
    (
        "info_node",
        "hash:BIGINT! machine_id:TEXT! system_name:TEXT hostname:TEXT release:TEXT version:TEXT \
         hardware_name:TEXT domain_name:TEXT",
    ),
    (
        "info_process",
        "nid! ppid pid=! init:BIGINT fini:BIGINT start:BIGINT end:BIGINT command:TEXT \
         environment:JSONB",
    ),
    ("info_thread", "nid! ppid pid! tid=! name:TEXT start:BIGINT end:BIGINT"),
    (
        "info_agent",
        "nid! pid! type:TEXT absolute_index logical_index type_index uuid name:TEXT \
         model_name:TEXT vendor_name:TEXT product_name:TEXT user_name:TEXT",
    ),
    ("info_queue", "nid! pid! name:TEXT"),
    ("info_stream", "nid! pid! name:TEXT"),
    (
        "info_pmc",
        "nid! pid! agent_id>info_agent target_arch:TEXT event_code:INT instance_id name:TEXT! \
         symbol:TEXT! description:TEXT long_description:TEXT component:TEXT units:TEXT \
         value_type:TEXT block:TEXT expression:TEXT is_constant is_derived",
    ),
    (
        "info_code_object",
        "nid! pid! agent_id>info_agent uri:TEXT load_base:BIGINT load_size:BIGINT \
         load_delta:BIGINT storage_type:TEXT",
    ),
    (
        "info_kernel_symbol",
        "nid! pid! code_object_id>info_code_object! kernel_name:TEXT display_name:TEXT \
         kernel_object kernarg_segment_size kernarg_segment_alignment group_segment_size \
         private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count",
    ),
    ("track", "nid! pid tid name_id>string"),
    (
        "event",
        "category_id>string stack_id parent_stack_id correlation_id call_stack:JSONB \
         line_info:JSONB",
    ),
    ("arg", "event_id>event! position! type:TEXT! name:TEXT! value:TEXT"),
    ("pmc_event", "event_id>event pmc_id>info_pmc! value:REAL"),
    ("region", "nid! pid! tid! start:BIGINT! end:BIGINT! name_id>string! event_id>event"),
    ("sample", "track_id>track! timestamp:BIGINT! event_id>event"),
    (
        "kernel_dispatch",
        "nid! pid! tid agent_id>info_agent! kernel_id>info_kernel_symbol! dispatch_id! \
         queue_id>info_queue! stream_id>info_stream! start:BIGINT! end:BIGINT! \
         private_segment_size group_segment_size workgroup_size_x! workgroup_size_y! \
         workgroup_size_z! grid_size_x! grid_size_y! grid_size_z! region_name_id>string \
         event_id>event",
    ),
    (
        "memory_copy",
        "nid! pid! tid start:BIGINT! end:BIGINT! name_id>string! dst_agent_id>info_agent \
         dst_address src_agent_id>info_agent src_address size! queue_id>info_queue \
         stream_id>info_stream region_name_id>string event_id>event",
    ),
    (
        "memory_allocate",
        "nid! pid! tid agent_id>info_agent type:TEXT level:TEXT start:BIGINT! end:BIGINT! address \
         size! queue_id>info_queue stream_id>info_stream event_id>event",
    ),
];

/// The ending of the tables' names.
pub(super) fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// The statements that make an empty database.
pub(super) fn create(guid: &str) -> String {
    let suffix = &suffix(guid);
    let guid = format!("guid TEXT NOT NULL DEFAULT '{guid}'");
    let tables = TABLES.iter().map(|&(table, columns)| {
        let extdata = (!matches!(table, "string" | "info_node")).then_some("extdata:JSONB");
        let columns = columns.split(' ').chain(extdata).map(|it| column(it, suffix));
        (table, [guid.clone()].into_iter().chain(columns).collect::<Vec<_>>().join(",\n  "))
    });
    let metadata = ("metadata", "tag TEXT NOT NULL,\n  value TEXT NOT NULL".into());
    let statements = [metadata].into_iter().chain(tables).map(|(table, columns)| {
        format!(
            "CREATE TABLE rocpd_{table}{suffix} (\n  \
             id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,\n  {columns}\n);\n\
             CREATE VIEW rocpd_{table} AS SELECT * FROM rocpd_{table}{suffix};\n"
        )
    });
    statements.chain([include_str!("views.sql").into()]).collect()
}

fn column(short: &str, suffix: &str) -> String {
    let required = if short.ends_with('!') { " NOT NULL" } else { "" };
    let short = short.trim_end_matches('!');
    let (short, target) = match short {
        "nid" => (short, "info_node"),
        "pid" => (short, "info_process"),
        "tid" => (short, "info_thread"),
        _ => short.split_once('>').unwrap_or((short.trim_end_matches('='), "")),
    };
    let (name, kind) = short.split_once(':').unwrap_or((short, "INTEGER"));
    let constraint = match (name, kind, target) {
        ("string" | "hash" | "machine_id", ..) => " UNIQUE".into(),
        (_, "JSONB", _) => " NOT NULL DEFAULT '{}'".into(),
        (.., "") => String::new(),
        _ => format!(" REFERENCES rocpd_{target}{suffix} (id)"),
    };
    format!("\"{name}\" {kind}{required}{constraint}")
}
