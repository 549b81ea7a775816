//! The interface tables of ROCprofiler-SDK in the shared data, for generating code and checking it.

#![expect(missing_docs, reason = "the fields are those of the file")]

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

/// The published functions of the experimental headers, which the tables leave out.
const EXPERIMENTAL: &str = "rocprofiler_load_counter_definition \
    rocprofiler_iterate_runtime_registration_info \
    rocprofiler_configure_device_thread_trace_service \
    rocprofiler_configure_dispatch_thread_trace_service \
    rocprofiler_thread_trace_decoder_create rocprofiler_thread_trace_decoder_destroy \
    rocprofiler_thread_trace_decoder_codeobj_load rocprofiler_thread_trace_decoder_codeobj_unload \
    rocprofiler_thread_trace_decoder_info_string rocprofiler_trace_decode \
    rocprofiler_configure_spm_service rocprofiler_spm_configure_buffer_dispatch_service \
    rocprofiler_spm_configure_callback_dispatch_service rocprofiler_spm_create_counter_config \
    rocprofiler_spm_destroy_counter_config rocprofiler_spm_iterate_agent_supported_counters \
    rocprofiler_spm_query_agent_configurations rocprofiler_set_api_table";

/// Each list is in the order of declaration.
#[derive(Deserialize)]
pub struct Interface {
    #[serde(deserialize_with = "enumerations")]
    pub enums: Vec<(String, Vec<(String, i64)>)>,
    #[serde(deserialize_with = "in_order")]
    pub records: Vec<(String, Record)>,
    #[serde(deserialize_with = "in_order")]
    pub aliases: Vec<(String, String)>,
    #[serde(deserialize_with = "in_order")]
    pub callbacks: Vec<(String, Signature)>,
    #[serde(deserialize_with = "in_order")]
    pub functions: Vec<(String, Signature)>,
}

#[derive(Deserialize)]
pub struct Record {
    #[serde(rename = "union")]
    pub is_union: bool,
    pub size: usize,
    pub align: usize,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Field {
    pub name: String,
    pub declared: String,
    pub offset: usize,
    pub size: usize,
    /// Of a bit field: its first bit in the byte at `offset`, and its width.
    pub bits: Option<(usize, usize)>,
    /// Of a structure that is declared in place.
    pub members: Vec<Field>,
}

#[derive(Deserialize)]
pub struct Signature {
    pub returns: String,
    /// Names and types.
    #[serde(rename = "params")]
    pub parameters: Vec<(String, String)>,
}

impl Interface {
    /// Reads the tables from the folder of shared data.
    pub fn load(shared_data: &Path) -> std::io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(shared_data.join("abi/rocprofiler-sdk.json"))?)?)
    }

    pub fn record(&self, name: &str) -> Option<&Record> {
        self.records.iter().find(|(other, _)| other == name).map(|(_, record)| record)
    }

    /// Every function that the two libraries export.
    pub fn exports(&self) -> impl Iterator<Item = &str> {
        let stable = self.functions.iter().map(|(name, _)| name.as_str());
        stable.filter(|&name| name != "rocprofiler_configure").chain(EXPERIMENTAL.split(' '))
    }
}

impl From<Value> for Field {
    fn from(field: Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let number = |value: &Value| value.as_u64().map(|number| number as usize);
        let members = field[4]["fields"].as_array().into_iter().flatten();
        Self {
            name: text(&field[0]),
            declared: text(&field[1]),
            offset: number(&field[2]).unwrap_or(0),
            size: number(&field[3]).unwrap_or(0),
            bits: number(&field[4]["bit"]).zip(number(&field[4]["bits"])),
            members: members.cloned().map(Self::from).collect(),
        }
    }
}

type Named<T> = Vec<(String, T)>;

fn enumerations<'de, D: Deserializer<'de>>(from: D) -> Result<Named<Named<i64>>, D::Error> {
    #[derive(Deserialize)]
    struct Values(#[serde(deserialize_with = "in_order")] Named<i64>);
    Ok(in_order(from)?.into_iter().map(|(name, Values(values))| (name, values)).collect())
}

fn in_order<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Named<T>, D::Error> {
    struct Entries<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
        type Value = Named<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    from.deserialize_map(Entries(PhantomData))
}
