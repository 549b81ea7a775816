//! Text columns, read as codes.

use std::sync::Arc;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::data_type::{ByteArrayType, Int32Type};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescriptor, Type};

use super::Texts;
use super::column::{Decoder, Pages};
use super::distrust::corrupt;
use crate::Names;

const NO_CODE: u32 = u32::MAX;

pub(super) enum TextReader {
    /// Every page refers to the dictionary, as in all that wavetap writes.
    Coded { dictionary: Vec<Arc<str>>, positions: Decoder<Int32Type> },
    /// Any other coding: each row's text is hashed.
    Spelled(Decoder<ByteArrayType>),
}

impl TextReader {
    pub(super) fn new(chunk: &ColumnChunkMetaData, mut pages: Pages) -> Result<Self> {
        let encodings = chunk.page_encoding_stats_mask();
        let all_coded = encodings.is_some_and(|mask| mask.is_only(Encoding::RLE_DICTIONARY));
        let (true, Some(Page::DictionaryPage { buf, num_values, .. })) =
            (all_coded, &mut pages.first)
        else {
            return Ok(Self::Spelled(Decoder::new(chunk.column_descr_ptr(), pages)));
        };
        // The `parquet` crate gives out values and never their positions. So it is shown a column
        // of integers whose dictionary is 0, 1, 2 and so on, and the texts stay here.
        let dictionary = parse_dictionary(buf, *num_values)?;
        *buf = (0..*num_values).flat_map(u32::to_le_bytes).collect();
        let descriptor = ColumnDescriptor::new(
            Arc::new(Type::primitive_type_builder("position", Physical::INT32).build()?),
            chunk.column_descr().max_def_level(),
            0,
            chunk.column_path().clone(),
        );
        Ok(Self::Coded { dictionary, positions: Decoder::new(Arc::new(descriptor), pages) })
    }

    pub(super) fn read(&mut self, rows: usize) -> Result<Texts> {
        match self {
            Self::Coded { dictionary, positions } => {
                let mut distinct = Vec::new();
                let mut code_at = vec![NO_CODE; dictionary.len()];
                let codes = positions.read(rows, |&position| {
                    let code = &mut code_at[position as usize];
                    if *code == NO_CODE {
                        *code = add(&mut distinct, &dictionary[position as usize]);
                    }
                    *code
                })?;
                Ok(Texts { distinct, codes, has_null: positions.had_null(rows) })
            }
            Self::Spelled(decoder) => {
                let mut names = Names::default();
                let codes = decoder.read(rows, |text| {
                    names.intern(&String::from_utf8_lossy(text.data())).index() as u32
                })?;
                Ok(Texts {
                    distinct: names.texts().to_vec(),
                    codes,
                    has_null: decoder.had_null(rows),
                })
            }
        }
    }
}

#[cold]
fn add(distinct: &mut Vec<Arc<str>>, text: &Arc<str>) -> u32 {
    distinct.push(text.clone());
    distinct.len() as u32 - 1
}

/// Splits a page of texts that each follow their length.
fn parse_dictionary(mut bytes: &[u8], count: u32) -> Result<Vec<Arc<str>>> {
    let texts = (0..count).map(|_| {
        let (length, rest) = bytes.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        bytes = rest;
        Some(String::from_utf8_lossy(text).into())
    });
    texts.collect::<Option<_>>().ok_or_else(|| corrupt("a dictionary ends early"))
}
