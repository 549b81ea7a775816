//! Version 1 of the engine's table, in bytes. Tools that are built already depend on each number:
//! if one must change, add a version and keep answering for this one.

use std::mem::offset_of;

use wavetap_engine::counting::raw::*;
use wavetap_engine::table::{self, Popped, RawFilter, RawOperation, Reply, Table};
use wavetap_engine::{Batch, BufferOptions, Hook, Request, Started};
use wavetap_model::*;

macro_rules! layout {
    ($type:ty: $size:literal $(, $field:ident $offset:literal)* $(,)?) => {
        assert_eq!(size_of::<$type>(), $size, stringify!($type));
        $(assert_eq!(offset_of!($type, $field), $offset, stringify!($type, $field));)*
    };
}

#[test]
fn the_types_that_cross_between_libraries_keep_their_layout() {
    layout!(Text: 16);
    layout!(ExternalId: 16);
    layout!(Arguments: 16);
    layout!(Hook<(), ()>: 16);
    layout!(Reply<()>: 4);
    layout!(Popped: 16);
    layout!(Argument: 56, name 0, value 16);
    layout!(RuntimeInfo: 56, id 0, name 8, operation_name 24, pretty_name 40);
    layout!(RuntimeInit: 16, version 0, instance 8);
    layout!(Started: 40, runtime 0, init 8, tid 24, time 32);
    layout!(CallDetail: 32, arguments 0, result 16, has_result 24);
    layout!(Loss: 8);
    layout!(Request: 40, kind 0, tid 4, runtime 8, operation 16, correlation 32);
    layout!(Batch: 40, dropped 16);
    layout!(BufferOptions: 24, size 0, watermark 8, lossless 16);
    layout!(RawFilter: 40, kind 0, work_only 4, runtimes 8, operations 24);
    layout!(RawOperation: 24, name 0, is_work 16);
    layout!(Allocation: 32, device 0, address 8, bytes 16, operation 24, memory 28);
    layout! {
        Event: 120, phase 4, operation 8, tid 12, runtime 16, correlation 24, ancestor 32,
        external 40, start 56, end 64, depth 72,
    }
    layout! {
        Kernel: 88, device 0, stream 8, dispatch_id 16, grid 24, block 36, registers 48,
        shared_bytes 52, scratch_bytes 56, graph 60, graph_node 64, code_id 72, serialised 80,
    }
    layout! {
        Transfer: 48, device 0, stream 8, bytes 16, direction 24, source 28, destination 32,
        graph 36, graph_node 40,
    }
    layout! {
        Device: 120, index 0, runtime 8, vendor 16, name 32, architecture 48, uuid 64,
        pci_address 80, compute_units 96, warp_size 100, clock_khz 104, memory_bytes 112,
    }
}

#[test]
fn the_types_of_counters_keep_their_layout() {
    layout!(RawCounter: 88, id 0, name 8, description 24, unit 40, expression 56, shape 72);
    layout!(RawDimension: 24, name 0, size 16);
    layout!(RawInstance: 32, id 0, counter 8, position 16);
    layout!(RawSet: 80, device 0, interval_ns 8, request 16, measured 32, counters 48, instances 64);
    layout!(Choice: 16, set 0, tag 8);
    layout!(Readings: 56, set 0, start 8, end 16, tag 24);
    layout!(RawRefusal: 40, message 8, near 24);
    layout!(Answer<RawCounter>: 16, value 0, refusal 8);
    layout!(CountingHandle: 16, set 8);
    layout!(RawDefinition: 96, name 0, description 16, unit 32, expression 48, shape 64, members 80);
    layout!(Places: 16);
    layout!(Outcome<usize>: 24, value 0, reason 8);
    layout!(Room: 16, values 0, len 8);
    layout!(RawSource: 96, catalogue 0, fits 16, prepare 32, sample 48, read 64, end 80);
}

#[test]
fn the_functions_keep_their_order() {
    macro_rules! offsets {
        ($($function:ident)*) => { [$(offset_of!(Table, $function)),*] };
    }
    let offsets = offsets! {
        now unix_ns add_ns current_thread stage runtime_at started_at device_at
        tool_begin tool_started tool_index tool_on_shutdown tool_around_spawn tool_shut_down
        context_new context_of_recorder context_start context_stop context_is_running
        subscribe_callback subscribe_buffer request_external_ids
        push_external pop_external push_external_on pop_external_on
        courier_new buffer_new buffer_flush buffer_destroy
        runtime_declare runtime_info runtime_operation runtime_initialized runtime_on_drain
        runtime_add_device runtime_lose call_enter call_exit push_range pop_range mark
        launch launch_kernel launch_copy launch_allocation launch_end
        counter_at counter_named counter_set count_dispatches count_devices context_sample_now
        runtime_offer_counters launch_count launch_counted counting_end
    };
    assert!(offsets.into_iter().eq((0..size_of::<Table>()).step_by(8)));
}

#[test]
fn only_versions_that_exist_are_answered() {
    assert_eq!([0, 1, 2].map(|version| table::entry(version).is_some()), [false, true, false]);
}
