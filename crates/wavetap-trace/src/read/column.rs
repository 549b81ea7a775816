//! One column of one row group.

use std::sync::Arc;

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::reader::RowGroupReader;
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::distrust::corrupt;
use super::rows::{Cells, Texts};
use super::text::TextReader;
use crate::encode::physical_type;
use crate::schema::{Column, Kind};

pub(super) enum ColumnReader {
    /// Most columns have one value throughout. Batches of the same length share its cells.
    Constant(Arc<Cells>, usize),
    Ints(Decoder<Int64Type>),
    Reals(Decoder<DoubleType>),
    Texts(TextReader),
}

impl ColumnReader {
    /// In a file that `is_sealed`, what the footer says of a column spares decoding it.
    pub(super) fn new(
        group: &dyn RowGroupReader,
        column: &Column,
        is_sealed: bool,
    ) -> Result<Self> {
        let chunks = group.metadata().columns();
        let position = chunks.iter().position(|chunk| chunk.column_path().parts() == [column.name]);
        // The part may be older than the column.
        let Some(position) = position else { return Ok(Self::null(column.kind)) };
        let chunk = &chunks[position];
        let descriptor = chunk.column_descr_ptr();
        if chunk.column_type() != physical_type(column.kind) || descriptor.max_rep_level() > 0 {
            return Err(corrupt(format!("the column {} has the wrong type", column.name)));
        }
        let statistics = chunk.statistics().filter(|_| is_sealed);
        let nulls = statistics.and_then(Statistics::null_count_opt);
        if nulls == Some(chunk.num_values() as u64) {
            return Ok(Self::null(column.kind));
        } else if let (Some(0), Some(Statistics::Int64(ints))) = (nulls, statistics)
            && let Some(&value) = ints.min_opt().filter(|&least| Some(least) == ints.max_opt())
        {
            return Ok(Self::constant(Cells::Ints(vec![Some(value)])));
        }
        let skips_levels = nulls == Some(0) && descriptor.max_def_level() == 1;
        let pages = Pages::new(group.get_column_page_reader(position)?, skips_levels)?;
        Ok(match column.kind {
            Kind::Integer | Kind::Rising => Self::Ints(Decoder::new(descriptor, pages)),
            Kind::Real => Self::Reals(Decoder::new(descriptor, pages)),
            Kind::Text => match TextReader::new(chunk, pages)? {
                TextReader::Coded { dictionary: distinct, .. }
                    if distinct.len() == 1 && nulls == Some(0) =>
                {
                    Self::constant(Cells::Texts(Texts {
                        distinct,
                        codes: vec![Some(0)],
                        has_null: false,
                    }))
                }
                reader => Self::Texts(reader),
            },
        })
    }

    fn constant(one: Cells) -> Self {
        Self::Constant(one.into(), 1)
    }

    fn null(kind: Kind) -> Self {
        Self::constant(match kind {
            Kind::Integer | Kind::Rising => Cells::Ints(vec![None]),
            Kind::Real => Cells::Reals(vec![None]),
            Kind::Text => {
                Cells::Texts(Texts { distinct: Vec::new(), codes: vec![None], has_null: true })
            }
        })
    }

    /// The next cells, and whether they are known to be constant.
    pub(super) fn read(&mut self, rows: usize) -> Result<(Arc<Cells>, bool)> {
        let cells = match self {
            Self::Constant(cells, len) => {
                if std::mem::replace(len, rows) != rows {
                    *cells = cells.repeat_first(rows).into();
                }
                return Ok((cells.clone(), true));
            }
            Self::Ints(decoder) => Cells::Ints(decoder.read(rows, |&value| value)?),
            Self::Reals(decoder) => Cells::Reals(decoder.read(rows, |&value| value)?),
            Self::Texts(reader) => Cells::Texts(reader.read(rows)?),
        };
        Ok((cells.into(), false))
    }
}

/// Turns pages into values with NULLs between them.
pub(super) struct Decoder<T: DataType> {
    reader: Box<ColumnReaderImpl<T>>,
    levels: Vec<i16>,
    values: Vec<T::T>,
}

impl<T: DataType> Decoder<T> {
    pub(super) fn new(mut descriptor: ColumnDescPtr, pages: Pages) -> Self {
        if pages.skips_levels {
            let (kind, path) = (descriptor.self_type_ptr(), descriptor.path().clone());
            descriptor = ColumnDescriptor::new(kind, 0, 0, path).into();
        }
        let reader = Box::new(ColumnReaderImpl::new(descriptor, Box::new(pages)));
        Self { reader, levels: Vec::new(), values: Vec::new() }
    }

    /// Whether the latest `rows` had a NULL.
    pub(super) fn had_null(&self, rows: usize) -> bool {
        self.values.len() < rows
    }

    pub(super) fn read<U>(
        &mut self,
        rows: usize,
        mut convert: impl FnMut(&T::T) -> U,
    ) -> Result<Vec<Option<U>>> {
        self.levels.clear();
        self.values.clear();
        let (read, present, _) =
            self.reader.read_records(rows, Some(&mut self.levels), None, &mut self.values)?;
        if read < rows {
            return Err(corrupt("a column ends early"));
        }
        if present == rows {
            return Ok(self.values.iter().map(|value| Some(convert(value))).collect());
        }
        let mut values = self.values.iter();
        let cells = self.levels.iter().map(|&level| if level == 1 { values.next() } else { None });
        Ok(cells.map(|value| value.map(&mut convert)).collect())
    }
}

/// The pages of a column, with the first, which may be a dictionary, open to inspection.
pub(super) struct Pages {
    pub(super) first: Option<Page>,
    rest: Box<dyn PageReader>,
    /// The column has no NULL, so the decoder is shown one that cannot have any.
    skips_levels: bool,
}

impl Pages {
    fn new(rest: Box<dyn PageReader>, skips_levels: bool) -> Result<Self> {
        let mut pages = Self { first: None, rest, skips_levels };
        pages.first = pages.get_next_page()?;
        Ok(pages)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        match self.rest.get_next_page()? {
            // The decoder allocates for the stated count before it looks at the bytes.
            Some(Page::DictionaryPage { buf, num_values, .. })
                if num_values as usize > buf.len() =>
            {
                Err(corrupt("a dictionary is shorter than its header says"))
            }
            Some(mut page) if self.skips_levels => {
                if let Page::DataPage { buf, .. } = &mut page {
                    let bytes = buf.first_chunk().map(|&it| 4 + u32::from_le_bytes(it) as usize);
                    let bytes = bytes.filter(|&bytes| bytes <= buf.len());
                    *buf = buf.slice(bytes.ok_or_else(|| corrupt("a page ends early"))?..);
                }
                Ok(Some(page))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        unreachable!("only lists and skipped rows need a look ahead")
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
