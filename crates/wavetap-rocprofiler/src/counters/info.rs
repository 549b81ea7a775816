//! What a tool can ask about a counter, and about one of its values.

use std::ffi::c_void;

use wavetap_counters::{Definition, Dimension, InstanceId, Layout};

use super::catalogue::{COUNTERS, Counter};
use crate::abi::status::*;
use crate::abi::{
    self, CounterDimensionInfo, CounterInfoV0, CounterInfoV1, counter_info_version_id,
};
use crate::abi::{CounterRecordDimensionInfo, CounterRecordDimensionInstanceInfo};
use crate::agents::Agent;
use crate::names::address_of;
use crate::status::{Status, given, reply, require};

/// By id: ROCprofiler-SDK's own, and then those of other hardware.
const DIMENSIONS: [Dimension; 12] = [
    Dimension::None,
    Dimension::Xcc,
    Dimension::Aid,
    Dimension::ShaderEngine,
    Dimension::Agent,
    Dimension::ShaderArray,
    Dimension::Wgp,
    Dimension::Instance,
    Dimension::Cu,
    Dimension::Sm,
    Dimension::Cpu,
    Dimension::Channel,
];

const IS_CONSTANT: u8 = 1;
const IS_DERIVED: u8 = 2;

type Visitor = extern "C" fn(u64, *const CounterRecordDimensionInfo, usize, usize) -> Status;

fn name_of(dimension: Dimension) -> usize {
    address_of(format!("DIMENSION_{dimension}"))
}

/// An array of pointers to `items`, for ever, and its length.
fn pointers<T>(items: impl Iterator<Item = T>) -> (usize, u64) {
    let items = Vec::from_iter(items).leak();
    let pointers = Vec::from_iter(items.iter().map(std::ptr::from_ref)).leak();
    (pointers.as_ptr() as usize, pointers.len() as u64)
}

impl Counter {
    /// The id of each value, in the order in which its formula gives them.
    pub(super) fn instance_ids(&self) -> impl Iterator<Item = u64> {
        let whole = InstanceId::new(self.id);
        let positions = self.metric.formula.shape().positions();
        positions.map(move |at| Layout::Wavetap.encode(self.id, &at).unwrap_or(whole).0)
    }

    /// Tools expect a measured scalar to be one instance.
    fn dimensions(&self) -> Vec<(Dimension, u32)> {
        let shape = self.metric.formula.shape();
        match self.entry.definition {
            Definition::Constant(_) => vec![(Dimension::None, 1)],
            _ if shape.is_scalar() => vec![(Dimension::Instance, 1)],
            _ => shape.dimensions().collect(),
        }
    }

    fn dimension_records(&self) -> Vec<CounterRecordDimensionInfo> {
        let record = |(dimension, size): (Dimension, u32)| CounterRecordDimensionInfo {
            name: name_of(dimension),
            instance_size: size.into(),
            id: DIMENSIONS.iter().position(|&other| other == dimension).unwrap_or(0) as u64,
        };
        self.dimensions().into_iter().map(record).collect()
    }

    fn plain_info(&self) -> CounterInfoV0 {
        let (block, is_constant) = match &self.entry.definition {
            Definition::Hardware(hardware) => (hardware.block.as_str(), 0),
            Definition::Constant(_) => ("", IS_CONSTANT),
            Definition::Expression(_) => ("", IS_DERIVED),
        };
        CounterInfoV0 {
            id: self.id.into(),
            name: address_of(&self.entry.name),
            description: address_of(&self.entry.description),
            block: address_of(block),
            expression: address_of(self.entry.expression().unwrap_or_default()),
            // The first bit field stands for the byte that holds both.
            is_constant,
            ..bytemuck::Zeroable::zeroed()
        }
    }

    fn full_info(&self) -> CounterInfoV1 {
        let CounterInfoV0 { id, name, description, block, expression, is_constant, .. } =
            self.plain_info();
        let axes: Vec<_> = self.dimensions().into_iter().map(|(it, _)| (it, name_of(it))).collect();
        let instance = |instance_id| {
            let (dimensions, dimensions_count) =
                pointers(axes.iter().map(|&(axis, dimension_name)| {
                    let index = Layout::Wavetap.get(InstanceId(instance_id), axis).unwrap_or(0);
                    CounterDimensionInfo { dimension_name, index, ..abi::sized() }
                }));
            CounterRecordDimensionInstanceInfo {
                instance_id,
                counter_id: id,
                dimensions_count,
                dimensions,
                ..abi::sized()
            }
        };
        let (dimensions, dimensions_count) = pointers(self.dimension_records().into_iter());
        let (dimensions_instances, dimensions_instances_count) =
            pointers(self.instance_ids().map(instance));
        CounterInfoV1 {
            id,
            name,
            description,
            block,
            expression,
            is_constant,
            dimensions_count,
            dimensions,
            dimensions_instances_count,
            dimensions_instances,
            ..abi::sized()
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_query_counter_info(
    id: u64,
    version: i32,
    info: *mut c_void,
) -> Status {
    reply(|| {
        let counter = COUNTERS.get(id)?;
        require(!info.is_null(), ERROR_INVALID_ARGUMENT)?;
        match version {
            // SAFETY: the tool passes the record of that version.
            counter_info_version_id::_0 => unsafe { *info.cast() = counter.plain_info() },
            counter_info_version_id::_1 => {
                // The record has grown since, and a tool of that time has no room for the rest.
                let bytes = std::mem::offset_of!(CounterInfoV1, spm_support);
                let mut full = *counter.info.get_or_init(|| counter.full_info());
                full.size = bytes as u64;
                // SAFETY: as above.
                unsafe { info.copy_from((&raw const full).cast(), bytes) };
            }
            _ => return Err(ERROR_INCOMPATIBLE_ABI),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_iterate_counter_dimensions(
    id: u64,
    visit: Option<Visitor>,
    data: usize,
) -> Status {
    reply(|| {
        let (visit, dimensions) = (given(visit)?, COUNTERS.get(id)?.dimension_records());
        let status = visit(id, dimensions.as_ptr(), dimensions.len(), data);
        require(status == SUCCESS, status)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_counter_instance_count(
    agent: u64,
    id: u64,
    count: Option<&mut usize>,
) -> Status {
    reply(|| {
        *given(count)? = Counter::on(Agent::get(agent)?, id)?.metric.formula.shape().instances();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_record_counter_id(instance: u64, id: Option<&mut u64>) -> Status {
    reply(|| given(id).map(|id| *id = InstanceId(instance).counter().into()))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_record_dimension_position(
    instance: u64,
    dimension: usize,
    position: Option<&mut u64>,
) -> Status {
    reply(|| {
        let &dimension = DIMENSIONS.get(dimension).ok_or(ERROR_DIM_NOT_FOUND)?;
        let index = Layout::Wavetap.get(InstanceId(instance), dimension);
        *given(position)? = index.map_err(|_| ERROR_DIM_NOT_FOUND)?;
        Ok(())
    })
}
