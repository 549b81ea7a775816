-- The views of rocpd's schema 3.0.0. Ids are unique only within a guid, and other tools join
-- several databases under these views, so every join is on both. `pid` and `tid` come out as the
-- operating system's numbers.

CREATE VIEW processes AS SELECT
  n.id AS nid, n.machine_id, n.system_name, n.hostname, n.release AS system_release,
  n.version AS system_version, t.guid, t.ppid, t.pid, t.init, t.start, t.end, t.fini, t.command
FROM rocpd_info_process t
JOIN rocpd_info_node n ON n.id = t.nid AND n.guid = t.guid;

CREATE VIEW threads AS SELECT
  n.id AS nid, n.machine_id, n.system_name, n.hostname, n.release AS system_release,
  n.version AS system_version, t.guid, p.ppid, p.pid, t.tid, t.start, t.end, t.name
FROM rocpd_info_thread t
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_node n ON n.id = t.nid AND n.guid = t.guid;

CREATE VIEW code_objects AS SELECT
  t.id, t.guid, t.nid, p.pid, a.absolute_index AS agent_abs_index, t.uri, t.load_base, t.load_size,
  t.load_delta, t.storage_type AS storage_type_str,
  json_extract(t.extdata, '$.size') AS code_object_size,
  json_extract(t.extdata, '$.storage_type') AS storage_type,
  json_extract(t.extdata, '$.memory_base') AS memory_base,
  json_extract(t.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object t
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid;

CREATE VIEW kernel_symbols AS SELECT
  t.id, t.guid, t.nid, p.pid, t.code_object_id, t.kernel_name, t.display_name, t.kernel_object,
  t.kernarg_segment_size, t.kernarg_segment_alignment, t.group_segment_size,
  t.private_segment_size, t.sgpr_count, t.arch_vgpr_count, t.accum_vgpr_count,
  json_extract(t.extdata, '$.size') AS kernel_symbol_size,
  json_extract(t.extdata, '$.kernel_id') AS kernel_id,
  json_extract(t.extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
  json_extract(t.extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
  json_extract(t.extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
  json_extract(t.extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
  json_extract(t.extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol t
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid;

CREATE VIEW regions AS SELECT
  t.id, t.guid, c.string AS category, n.string AS name, t.nid, p.pid, h.tid,
  t.start, t.end, t.end - t.start AS duration, t.event_id,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, e.extdata, e.call_stack, e.line_info
FROM rocpd_region t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
JOIN rocpd_string n ON n.id = t.name_id AND n.guid = t.guid;

CREATE VIEW region_args AS SELECT t.id, t.guid, t.nid, p.pid, g.type, g.name, g.value
FROM rocpd_region t
JOIN rocpd_arg g ON g.event_id = t.event_id AND g.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid;

CREATE VIEW samples AS SELECT
  t.id, t.guid, c.string AS category, n.string AS name, k.nid, p.pid, h.tid, t.timestamp, t.event_id,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, e.extdata, e.call_stack, e.line_info
FROM rocpd_sample t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_track k ON k.id = t.track_id AND k.guid = t.guid
JOIN rocpd_info_process p ON p.id = k.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = k.tid AND h.guid = t.guid
LEFT JOIN rocpd_string n ON n.id = k.name_id AND n.guid = t.guid;

CREATE VIEW sample_regions AS SELECT
  id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "end", 0 AS duration,
  event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW kernels AS SELECT
  t.id, t.guid, h.tid, c.string AS category, r.string AS region, y.display_name AS name, t.nid, p.pid,
  a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type,
  y.code_object_id, t.kernel_id, t.dispatch_id, t.stream_id, t.queue_id, q.name AS queue,
  s.name AS stream, t.start, t.end, t.end - t.start AS duration,
  t.grid_size_x AS grid_x, t.grid_size_y AS grid_y, t.grid_size_z AS grid_z,
  t.workgroup_size_x AS workgroup_x, t.workgroup_size_y AS workgroup_y,
  t.workgroup_size_z AS workgroup_z, t.group_segment_size AS lds_size,
  t.private_segment_size AS scratch_size, y.arch_vgpr_count AS vgpr_count, y.accum_vgpr_count,
  y.sgpr_count, y.group_segment_size AS static_lds_size,
  y.private_segment_size AS static_scratch_size,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_kernel_dispatch t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid
JOIN rocpd_info_kernel_symbol y ON y.id = t.kernel_id AND y.guid = t.guid
LEFT JOIN rocpd_string r ON r.id = t.region_name_id AND r.guid = t.guid
LEFT JOIN rocpd_info_queue q ON q.id = t.queue_id AND q.guid = t.guid
LEFT JOIN rocpd_info_stream s ON s.id = t.stream_id AND s.guid = t.guid;

CREATE VIEW memory_copies AS SELECT
  t.id, t.guid, c.string AS category, t.nid, p.pid, h.tid,
  t.start, t.end, t.end - t.start AS duration, n.string AS name, r.string AS region_name,
  t.stream_id, t.queue_id, s.name AS stream_name, q.name AS queue_name, t.size, d.name AS dst_device,
  d.absolute_index AS dst_agent_abs_index, d.logical_index AS dst_agent_log_index,
  d.type_index AS dst_agent_type_index, d.type AS dst_agent_type, t.dst_address, o.name AS src_device,
  o.absolute_index AS src_agent_abs_index, o.logical_index AS src_agent_log_index,
  o.type_index AS src_agent_type_index, o.type AS src_agent_type, t.src_address,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_memory_copy t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
JOIN rocpd_string n ON n.id = t.name_id AND n.guid = t.guid
JOIN rocpd_info_agent d ON d.id = t.dst_agent_id AND d.guid = t.guid
JOIN rocpd_info_agent o ON o.id = t.src_agent_id AND o.guid = t.guid
LEFT JOIN rocpd_string r ON r.id = t.region_name_id AND r.guid = t.guid
LEFT JOIN rocpd_info_queue q ON q.id = t.queue_id AND q.guid = t.guid
LEFT JOIN rocpd_info_stream s ON s.id = t.stream_id AND s.guid = t.guid;

CREATE VIEW memory_allocations AS SELECT
  t.id, t.guid, c.string AS category, t.nid, p.pid, h.tid,
  t.start, t.end, t.end - t.start AS duration, t.type, t.level, a.name AS agent_name,
  a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type,
  t.address, t.size, t.queue_id, q.name AS queue_name, t.stream_id, s.name AS stream_name,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_memory_allocate t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
LEFT JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid
LEFT JOIN rocpd_info_queue q ON q.id = t.queue_id AND q.guid = t.guid
LEFT JOIN rocpd_info_stream s ON s.id = t.stream_id AND s.guid = t.guid;

CREATE VIEW scratch_memory AS SELECT
  t.id, t.guid, t.nid, p.pid, t.type AS operation, a.name AS agent_name,
  a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type, t.queue_id, h.tid,
  json_extract(t.extdata, '$.flags') AS alloc_flags,
  t.start, t.end, t.end - t.start AS duration, t.size, t.address, e.correlation_id,
  e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, c.string AS category,
  e.extdata AS event_extdata
FROM rocpd_memory_allocate t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
LEFT JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid
WHERE t.level = 'SCRATCH';

CREATE VIEW events_args AS SELECT
  t.event_id, c.string AS category, e.stack_id, e.parent_stack_id, e.correlation_id,
  t.position AS arg_position, t.type AS arg_type, t.name AS arg_name, t.value AS arg_value,
  e.call_stack, e.line_info, t.extdata
FROM rocpd_arg t
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid;

CREATE VIEW stream_args AS SELECT
  t.id AS argument_id, t.event_id, t.position AS arg_position, t.type AS arg_type,
  t.value AS arg_value, s.id AS stream_id, s.nid, p.pid, s.name AS stream_name, s.extdata
FROM rocpd_arg t
JOIN rocpd_info_stream s ON s.id = json_extract(t.extdata, '$.stream_id') AND s.guid = t.guid
JOIN rocpd_info_process p ON p.id = s.pid AND p.guid = t.guid
WHERE t.name = 'stream';

CREATE VIEW pmc_info AS SELECT
  t.id, t.guid, t.nid, p.pid, a.absolute_index AS agent_abs_index, t.is_constant, t.is_derived,
  t.name, t.description, t.block, t.expression
FROM rocpd_info_pmc t
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid;

CREATE VIEW pmc_events AS SELECT
  v.id, v.guid, v.pmc_id, v.event_id, c.string AS category, y.display_name AS name, t.nid, p.pid,
  t.dispatch_id, t.start, t.end, t.end - t.start AS duration,
  m.name AS counter_name, v.value AS counter_value
FROM rocpd_pmc_event v
JOIN rocpd_kernel_dispatch t ON t.event_id = v.event_id AND t.guid = v.guid
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_kernel_symbol y ON y.id = t.kernel_id AND y.guid = t.guid
JOIN rocpd_info_pmc m ON m.id = v.pmc_id AND m.guid = t.guid;

-- A counter's instances, added up for each dispatch.
CREATE VIEW counters_collection AS SELECT
  min(v.id) AS id, v.guid, t.dispatch_id, t.kernel_id, t.event_id, e.correlation_id, e.stack_id,
  e.parent_stack_id, p.pid, h.tid, t.agent_id,
  a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type, t.queue_id,
  t.grid_size_x, t.grid_size_y, t.grid_size_z,
  t.grid_size_x * t.grid_size_y * t.grid_size_z AS grid_size, y.display_name AS kernel_name,
  r.string AS kernel_region, t.workgroup_size_x, t.workgroup_size_y, t.workgroup_size_z,
  t.workgroup_size_x * t.workgroup_size_y * t.workgroup_size_z AS workgroup_size,
  t.group_segment_size AS lds_block_size, t.private_segment_size AS scratch_size,
  y.arch_vgpr_count AS vgpr_count, y.accum_vgpr_count, y.sgpr_count, m.name AS counter_name,
  m.symbol AS counter_symbol, m.component, m.description, m.block, m.expression, m.value_type,
  m.id AS counter_id, sum(v.value) AS value, t.start, t.end, m.is_constant, m.is_derived,
  t.end - t.start AS duration, c.string AS category, t.nid, e.extdata, y.code_object_id
FROM rocpd_pmc_event v
JOIN rocpd_kernel_dispatch t ON t.event_id = v.event_id AND t.guid = v.guid
JOIN rocpd_event e ON e.id = t.event_id AND e.guid = t.guid
LEFT JOIN rocpd_string c ON c.id = e.category_id AND c.guid = t.guid
JOIN rocpd_info_process p ON p.id = t.pid AND p.guid = t.guid
JOIN rocpd_info_thread h ON h.id = t.tid AND h.guid = t.guid
JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid
JOIN rocpd_info_kernel_symbol y ON y.id = t.kernel_id AND y.guid = t.guid
JOIN rocpd_info_pmc m ON m.id = v.pmc_id AND m.guid = t.guid
LEFT JOIN rocpd_string r ON r.id = t.region_name_id AND r.guid = t.guid
GROUP BY v.guid, t.dispatch_id, m.name, t.agent_id;

-- Both lists are in microseconds, with the average cut to whole nanoseconds.
CREATE VIEW top_kernels AS SELECT
  name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
  sum(duration) / count(*) / 1000.0 AS average,
  sum(duration) * 100.0 / sum(sum(duration)) OVER () AS percentage
FROM kernels
GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW top AS SELECT
  name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
  sum(duration) / count(*) / 1000.0 AS average,
  sum(duration) * 100.0 / sum(sum(duration)) OVER () AS percentage
FROM (
  SELECT name, duration FROM kernels
  UNION ALL SELECT name, duration FROM memory_copies
  UNION ALL SELECT name, duration FROM regions
)
GROUP BY name ORDER BY total_duration DESC;

-- Work that overlaps counts twice. Work with no time has the start 0, and is left out.
CREATE VIEW busy AS
WITH work AS (
  SELECT guid, agent_id, start, "end" FROM rocpd_kernel_dispatch WHERE start <> 0
  UNION ALL SELECT guid, dst_agent_id, start, "end" FROM rocpd_memory_copy WHERE start <> 0
), wall AS (SELECT max("end") - min(start) AS span FROM work)
SELECT t.agent_id, a.type, sum(t.end - t.start) AS GpuTime, span AS WallTime,
  sum(t.end - t.start) * 1.0 / span AS Busy
FROM work t
JOIN rocpd_info_agent a ON a.id = t.agent_id AND a.guid = t.guid
JOIN wall
GROUP BY t.guid, t.agent_id;
