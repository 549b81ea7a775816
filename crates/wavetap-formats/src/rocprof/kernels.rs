//! Dispatches, and the symbols that they refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_analysis::{Row, Text};
use wavetap_journal::bare_name;

use super::{KernelNames, Options};

/// What all dispatches of a loaded kernel share.
#[derive(Default)]
pub(super) struct Symbol {
    pub(super) id: i64,
    pub(super) demangled: Arc<str>,
    /// With `.kd`, as the loader has it.
    pub(super) mangled: String,
    pub(super) shown: String,
    /// Vector, accumulation and scalar.
    pub(super) registers: [i64; 3],
    /// Of the first dispatch.
    pub(super) shared_bytes: i64,
    pub(super) scratch_bytes: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Dispatch {
    pub(super) id: i64,
    pub(super) kernel_id: i64,
    pub(super) queue: i64,
    pub(super) stream: i64,
    pub(super) shared_bytes: i64,
    pub(super) scratch_bytes: i64,
    pub(super) block: [i64; 3],
    /// In threads.
    pub(super) grid: [i64; 3],
}

/// The name, the symbol and the range; then the kernel's id, its code and its registers.
type Identity = ([Text; 3], [Option<i64>; 2], [i64; 3]);

/// The symbols of one process.
#[derive(Default)]
pub(super) struct Symbols {
    pub(super) by_id: BTreeMap<i64, Symbol>,
    ids: HashMap<Identity, i64>,
}

impl Symbols {
    /// Reads a row of `kernels`. A kernel keeps its id, unless it has none or another has it.
    pub(super) fn dispatch(&mut self, row: Row, options: &Options) -> Dispatch {
        let int = |column| row.int(column).unwrap_or(0);
        let (shared_bytes, scratch_bytes) = (int("shared_bytes"), int("scratch_bytes"));
        let range = row.text("marker").filter(|_| options.kernel_rename);
        let identity = (
            [row.text("name"), row.text("symbol"), range],
            [row.int("kernel_id"), row.int("code_id")],
            ["registers", "accumulation_registers", "scalar_registers"].map(int),
        );
        let kernel_id = *self.ids.entry(identity).or_insert_with_key(|(names, ids, registers)| {
            let is_free = |id: &i64| !self.by_id.contains_key(id);
            let next = || (self.by_id.len() as i64 + 1..).find(is_free);
            let id = ids[0].filter(is_free).or_else(next).unwrap_or(0);
            let [name, symbol, range] = names;
            let demangled = name.clone().unwrap_or_default();
            let mangled = symbol.as_deref().unwrap_or(&demangled);
            let mangled = format!("{}.kd", mangled.strip_suffix(".kd").unwrap_or(mangled));
            let shown = range.as_deref().unwrap_or(match options.kernel_names {
                KernelNames::Mangled if symbol.is_some() || !demangled.contains('(') => &mangled,
                KernelNames::Truncated => bare_name(&demangled),
                _ => &demangled,
            });
            let (shown, registers) = (shown.into(), *registers);
            let symbol =
                Symbol { id, demangled, mangled, shown, registers, shared_bytes, scratch_bytes };
            self.by_id.insert(id, symbol);
            id
        });

        // A size that is known only as a product has it in x.
        let [block, blocks, threads] = [
            ["block_x", "block_y", "block_z"],
            ["grid_x", "grid_y", "grid_z"],
            ["threads_x", "threads_y", "threads_z"],
        ]
        .map(|axes| {
            let [x, y, z] = axes.map(|axis| row.int(axis));
            Some([x?, y.unwrap_or(1), z.unwrap_or(1)])
        });
        let (block, blocks) = (block.unwrap_or_default(), blocks.unwrap_or_default());
        Dispatch {
            id: int("dispatch_id"),
            kernel_id,
            queue: row.int("queue").unwrap_or(int("stream")),
            stream: int("stream"),
            shared_bytes,
            scratch_bytes,
            block,
            grid: threads.unwrap_or([0, 1, 2].map(|it| blocks[it].saturating_mul(block[it]))),
        }
    }
}
