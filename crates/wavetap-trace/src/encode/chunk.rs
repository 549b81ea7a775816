//! One column of one row group: the choice of coding, its pages and its statistics.

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;

use super::packing::{put_constant, put_deltas, put_indices, put_levels};
use crate::Names;
use crate::batch::{Stretch, Values};
use crate::schema::Kind;

const ZSTD_LEVEL: i32 = 1;

/// Holds the buffers that the columns of a part use in turn.
pub(super) struct ChunkEncoder<'a> {
    names: &'a Names,
    compressor: Compressor<'static>,
    /// The distinct values, if the column is dictionary-coded.
    dictionary: Vec<i64>,
    /// Each value that is not NULL, as its position in the dictionary.
    indices: Vec<u32>,
    positions: HashMap<i64, u32>,
    /// The page being made, before compression.
    page: Vec<u8>,
}

impl<'a> ChunkEncoder<'a> {
    pub(super) fn new(names: &'a Names) -> Result<Self> {
        let mut compressor = Compressor::new(ZSTD_LEVEL)?;
        // Every reader's zstd verifies it, so a damaged page is an error and not a wrong number.
        compressor.include_checksum(true)?;
        let (dictionary, indices, positions, page) = Default::default();
        Ok(Self { names, compressor, dictionary, indices, positions, page })
    }

    /// The pages for `rows` of a column, and their entry for the footer.
    pub(super) fn encode(
        &mut self,
        descriptor: &ColumnDescPtr,
        kind: Kind,
        column: &Values,
        rows: Range<usize>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        self.page.clear();
        self.dictionary.clear();
        let (encoding, uncoded, nulls) = match column.stretch(&rows) {
            Stretch::Constant(None) => {
                put_levels(&mut self.page, &rows, Some(rows.clone()));
                (Encoding::PLAIN, &[][..], rows.len())
            }
            Stretch::Constant(Some(value)) => {
                put_levels(&mut self.page, &rows, None);
                put_constant(&mut self.page, rows.len());
                self.dictionary.push(value);
                (Encoding::RLE_DICTIONARY, &[][..], 0)
            }
            Stretch::Varied { present, null_rows } => {
                let runs = null_rows.chunk_by(|row, next| row + 1 == *next);
                let ranges = runs.map(|run| run[0] as usize..run[0] as usize + run.len());
                put_levels(&mut self.page, &rows, ranges);
                (self.put_values(kind, present), present, null_rows.len())
            }
        };
        let mut pages = Vec::new();
        let values = if encoding == Encoding::RLE_DICTIONARY {
            pages.push(self.dictionary_page(kind)?);
            &self.dictionary
        } else {
            uncoded
        };
        let page = Page::DataPage {
            buf: self.compressor.compress(&self.page)?.into(),
            num_values: rows.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        pages.push(CompressedPage::new(page, self.page.len()));
        assemble(descriptor, pages, rows.len(), statistics(kind, values, nulls as u64))
    }

    fn put_values(&mut self, kind: Kind, values: &[i64]) -> Encoding {
        match kind {
            Kind::Rising => {
                put_deltas(&mut self.page, values);
                Encoding::DELTA_BINARY_PACKED
            }
            Kind::Real => {
                self.page.extend(values.iter().flat_map(|bits| bits.to_le_bytes()));
                Encoding::PLAIN
            }
            Kind::Integer | Kind::Text => {
                self.build_dictionary(values);
                put_indices(&mut self.page, &self.indices, self.dictionary.len());
                Encoding::RLE_DICTIONARY
            }
        }
    }

    fn build_dictionary(&mut self, values: &[i64]) {
        self.positions.clear();
        self.indices.clear();
        // Rows come a thread at a time, so most repeat their predecessor and need no hashing.
        let mut previous = None;
        self.indices.extend(values.iter().map(|&value| match previous {
            Some((repeated, index)) if repeated == value => index,
            _ => {
                let index = *self.positions.entry(value).or_insert_with(|| {
                    self.dictionary.push(value);
                    self.dictionary.len() as u32 - 1
                });
                previous = Some((value, index));
                index
            }
        }));
    }

    fn dictionary_page(&mut self, kind: Kind) -> Result<CompressedPage> {
        let mut plain = Vec::new();
        for &value in &self.dictionary {
            if kind == Kind::Text {
                let text = &self.names.texts()[value as usize];
                plain.extend(u32::try_from(text.len())?.to_le_bytes());
                plain.extend(text.as_bytes());
            } else {
                plain.extend(value.to_le_bytes());
            }
        }
        let page = Page::DictionaryPage {
            buf: self.compressor.compress(&plain)?.into(),
            num_values: self.dictionary.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Ok(CompressedPage::new(page, plain.len()))
    }
}

/// Bounds are for integers only: those of kernel names would outweigh their column.
fn statistics(kind: Kind, values: &[i64], nulls: u64) -> Statistics {
    match kind {
        Kind::Integer | Kind::Rising => {
            let widen = |(min, max): (i64, i64), &value| (min.min(value), max.max(value));
            let (min, max) = values.first().map(|&it| values.iter().fold((it, it), widen)).unzip();
            Statistics::int64(min, max, None, Some(nulls), false)
        }
        Kind::Real => Statistics::double(None, None, None, Some(nulls), false),
        Kind::Text => Statistics::byte_array(None, None, None, Some(nulls), false),
    }
}

/// Puts headers on `pages`: a dictionary, if any, and then the one data page.
fn assemble(
    descriptor: &ColumnDescPtr,
    pages: Vec<CompressedPage>,
    rows: usize,
    statistics: Statistics,
) -> Result<(Bytes, ColumnCloseResult)> {
    let page_counts = pages.iter().map(|page| PageEncodingStats {
        page_type: page.page_type(),
        encoding: page.encoding(),
        count: 1,
    });
    let mut metadata = ColumnChunkMetaData::builder(descriptor.clone())
        .set_page_encoding_stats(page_counts.collect())
        .set_encodings(pages.iter().map(CompressedPage::encoding).chain([Encoding::RLE]).collect())
        .set_dictionary_page_offset((pages.len() > 1).then_some(0))
        .set_compression(Compression::ZSTD(Default::default()))
        .set_num_values(rows as i64)
        .set_statistics(statistics);
    let mut sink = TrackedWrite::new(Vec::new());
    let mut uncompressed_bytes = 0;
    for page in pages {
        let written = SerializedPageWriter::new(&mut sink).write_page(page)?;
        uncompressed_bytes += written.uncompressed_size as i64;
        metadata = metadata.set_data_page_offset(written.offset as i64);
    }
    let bytes = Bytes::from(sink.into_inner()?);
    let chunk = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata: metadata
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed_bytes)
            .build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, chunk))
}
