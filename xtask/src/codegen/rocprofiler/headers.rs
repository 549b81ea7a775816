//! The C declarations.
//!
//! The tables name types of HIP, HSA and others without defining them. Each becomes
//! `WAVETAP_HIP(real, stand-in)` or the like, which `vendor_types.h` decides, or else a stand-in.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::Result;
use wavetap_testbed::rocprofiler::{Field, Interface, Record, Signature};

use super::MADE_BY;

/// HIP 6.3 has this many functions, and so the types of their parameters.
const HIP_FUNCTIONS: i64 = 461;
/// But these are in headers that tools need not have, or came later under their present names.
const NOT_IN_HIP: [&str; 6] = [
    "hipDeviceProp_tR0000",
    "hipGLDeviceList",
    "GLuint",
    "GLenum",
    "hipLaunchAttributeID",
    "hipLaunchAttributeValue",
];
const C_WORDS: &str = "const volatile void char short int long unsigned float double bool size_t \
    uint8_t uint16_t uint32_t uint64_t int32_t int64_t";

pub(super) fn roctx(interface: &Interface) -> Result<String> {
    let mut text = format!("/* {MADE_BY} */\n");
    for (name, signature) in interface.functions.iter().filter(|it| it.0.starts_with("roctx")) {
        writeln!(text, "ROCTX_API {};", declare(name, signature))?;
    }
    Ok(text)
}

pub(super) fn sdk(interface: &Interface) -> Result<String> {
    let mut text = format!("/* {MADE_BY} */\n");
    for (name, values) in &interface.enums {
        writeln!(text, "typedef enum {name} {{")?;
        values.iter().try_for_each(|(name, value)| writeln!(text, "  {name} = {value},"))?;
        writeln!(text, "}} {name};")?;
    }
    for (name, record) in &interface.records {
        writeln!(text, "typedef {} {name} {name};", keyword(record))?;
    }
    for (name, meaning) in interface.aliases.iter().filter(|it| !it.0.starts_with("roctx")) {
        writeln!(text, "typedef {meaning} {name};")?;
    }
    for (name, signature) in &interface.callbacks {
        writeln!(text, "typedef {};", declare(&format!("(*{name})"), signature))?;
    }
    let types = Types::new(interface);
    for (name, record) in &interface.records {
        writeln!(text, "{} {name} {{", keyword(record))?;
        for member in types.members(&record.fields, record.is_union) {
            writeln!(text, "  {member}")?;
        }
        text += "};\n";
    }
    for (name, signature) in interface.functions.iter().filter(|it| !it.0.starts_with("roctx")) {
        writeln!(text, "ROCPROFILER_API {};", declare(name, signature))?;
    }
    Ok(text)
}

fn keyword(record: &Record) -> &'static str {
    if record.is_union { "union" } else { "struct" }
}

fn declare(name: &str, Signature { returns, parameters }: &Signature) -> String {
    let parameters: Vec<_> = parameters.iter().map(|(name, it)| format!("{it} {name}")).collect();
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let returns = returns.replace("ompt_start", "struct ompt_start");
    format!("{returns} {name}({parameters})")
        .replace("* ", "*")
        .replace(" ,", ",")
        .replace(" )", ")")
}

/// The names in a type that C does not know by itself.
fn foreign(declared: &str) -> impl Iterator<Item = &str> {
    let words = declared.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| {
        word.starts_with(char::is_alphabetic)
            && !C_WORDS.split(' ').chain(["struct", "enum"]).any(|it| it == *word)
            && !["rocprofiler_", "roctx"].iter().any(|ours| word.starts_with(ours))
            && !["hsa_agent_s", "ihipStream_t"].contains(word)
    })
}

/// The foreign types that every supported release of their own headers has.
struct Types<'a> {
    hip: HashSet<&'a str>,
    hsa: HashSet<&'a str>,
}

impl<'a> Types<'a> {
    fn new(interface: &'a Interface) -> Self {
        let used_by = |library: &str, table: &str, functions: i64| {
            let ids = format!("rocprofiler_{library}_{table}_api_id_t");
            let ids = interface.enums.iter().filter(|it| it.0 == ids).flat_map(|it| &it.1);
            let old =
                ids.filter(|it| it.1 < functions).filter_map(|it| it.0.split_once("_API_ID_"));
            let old: HashSet<_> = old.map(|(_, function)| function).collect();
            let calls = interface.record(&format!("rocprofiler_{library}_api_args_t"));
            let calls = calls.into_iter().flat_map(|calls| &calls.fields);
            let calls = calls.filter(|call| old.contains(call.name.as_str()));
            calls.flat_map(|call| &call.members).flat_map(|it| foreign(&it.declared)).collect()
        };
        let mut hip: HashSet<_> = used_by("hip", "runtime", HIP_FUNCTIONS);
        hip.retain(|name| !NOT_IN_HIP.contains(name));
        hip.extend(["hipError_t", "dim3", "uint3"]);
        let mut hsa: HashSet<_> = used_by("hsa", "core", i64::MAX);
        hsa.extend(["hsa_amd_memory_pool_t", "hsa_amd_memory_pool_info_t"]);
        Self { hip, hsa }
    }

    /// In a structure, a field that begins where an earlier one did is in a union with what has
    /// come since.
    fn members(&self, fields: &[Field], is_union: bool) -> Vec<String> {
        let mut members: Vec<(usize, String)> = Vec::new();
        for field in fields {
            let mut member = self.member(field);
            let shared = members.iter().position(|&(offset, _)| offset == field.offset);
            if let Some(first) = shared.filter(|_| !is_union && field.bits.is_none()) {
                let earlier: Vec<_> = members.drain(first..).map(|(_, member)| member).collect();
                member = match &earlier[..] {
                    [only] => format!("union {{ {only} {member} }};"),
                    _ => format!(
                        "union {{ __extension__ struct {{ {} }}; {member} }};",
                        earlier.join(" ")
                    ),
                };
                member.insert_str(0, "__extension__ ");
            }
            members.push((field.offset, member));
        }
        members.into_iter().map(|(_, member)| member).collect()
    }

    fn member(&self, field: &Field) -> String {
        let Field { name, declared, .. } = field;
        if !field.members.is_empty() {
            return format!(
                "struct {{ {} }} {name};",
                self.members(&field.members, false).join(" ")
            );
        }
        if let Some((_, width)) = field.bits {
            return format!("{declared} {name} : {width};");
        }
        if let Some((element, length)) = declared.split_once('[') {
            return format!("{element} {name}[{length};");
        }
        let real = if declared.contains('(') {
            format!("__typeof__({declared})")
        } else {
            declared.clone()
        };
        let names: Vec<_> = foreign(declared).collect();
        let is_from = |set: &HashSet<&str>| names.iter().all(|name| set.contains(name));
        let declared = match &names[..] {
            [] => real,
            _ if is_from(&self.hip) => format!("WAVETAP_HIP({real}, {})", stand_in(field)),
            _ if is_from(&self.hsa) => format!("WAVETAP_HSA({real}, {})", stand_in(field)),
            [name] if name.starts_with("HSA_") || name.starts_with("Hsa") => {
                format!("WAVETAP_KMT({real}, uint32_t)")
            }
            _ => stand_in(field),
        };
        format!("{declared} {name};").replace("* ", "*")
    }
}

/// A type of the same size, that is at the same place.
fn stand_in(Field { declared, offset, size, .. }: &Field) -> String {
    let is_function =
        ["_handler", "_callback_t", "_notifier", "_cb_t"].iter().any(|it| declared.ends_with(it));
    match (declared.as_str(), size) {
        (name, _) if name.contains('(') || is_function => "void *".into(),
        (name, _) if name.ends_with('*') && name.starts_with("const") => "const void *".into(),
        (name, _) if name.ends_with("**") => "void **".into(),
        (name, _) if name.ends_with('*') => "void *".into(),
        ("hsa_signal_value_t", _) => "int64_t".into(),
        (_, 4) => "int32_t".into(),
        (name, 8) if name.starts_with("hsa_") => "wavetap_handle_t".into(),
        (name, 8) if name != "hipMemLocation" => "void *".into(),
        _ if offset % 8 == 0 && size % 8 == 0 => format!("WAVETAP_WORDS(uint64_t, {})", size / 8),
        _ => format!("WAVETAP_WORDS(uint32_t, {})", size / 4),
    }
}
