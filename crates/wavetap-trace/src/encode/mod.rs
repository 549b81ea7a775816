//! From a batch to the bytes of a Parquet file.
//!
//! The `parquet` crate writes the page headers and the footer. The pages are made here, since its
//! column writer hashes and compares every value of every column, while a batch already knows
//! which columns are constant and has its texts numbered.

mod chunk;
mod packing;

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use self::chunk::ChunkEncoder;
use crate::schema::{Kind, Table};
use crate::{Batch, Names, seal};

/// Each column of a row group is one page, so this bounds what a reader holds at once.
const ROW_GROUP_ROWS: usize = 1 << 17;

/// A file of the first `len` rows.
pub(crate) fn encode_part(batch: &Batch, len: usize, names: &Names) -> Result<Vec<u8>> {
    let created_by = concat!("wavetap version ", env!("CARGO_PKG_VERSION")).into();
    let properties = Arc::new(WriterProperties::builder().set_created_by(created_by).build());
    let mut file = SerializedFileWriter::new(Vec::new(), schema(batch.table())?, properties)?;
    let descriptors = file.schema_descr().columns().to_vec();
    let mut encoder = ChunkEncoder::new(names)?;
    for start in (0..len).step_by(ROW_GROUP_ROWS) {
        let rows = start..len.min(start + ROW_GROUP_ROWS);
        let mut group = file.next_row_group()?;
        for (index, values) in batch.columns().iter().enumerate() {
            let kind = batch.table().columns[index].kind;
            let (bytes, chunk) = encoder.encode(&descriptors[index], kind, values, rows.clone())?;
            group.append_column(&bytes, chunk)?;
        }
        group.close()?;
    }
    let mut bytes = file.into_inner()?;
    seal::insert(&mut bytes);
    Ok(bytes)
}

/// How Parquet stores a column of this kind.
pub(crate) fn physical_type(kind: Kind) -> Physical {
    match kind {
        Kind::Integer | Kind::Rising => Physical::INT64,
        Kind::Real => Physical::DOUBLE,
        Kind::Text => Physical::BYTE_ARRAY,
    }
}

fn schema(table: &Table) -> Result<TypePtr> {
    let fields = table.columns.iter().map(|column| {
        Type::primitive_type_builder(column.name, physical_type(column.kind))
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type((column.kind == Kind::Text).then_some(LogicalType::String))
            .build()
            .map(Arc::new)
    });
    let fields = fields.collect::<Result<_>>()?;
    Type::group_type_builder(table.name).with_fields(fields).build().map(Arc::new)
}
