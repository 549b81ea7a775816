//! What a kernel's descriptor says of its registers.

/// The vector registers of a thread. Then the scalar registers of a wave, and how many of the
/// vector registers are for accumulation.
pub(super) fn registers(descriptor: &[u32; 16], architecture: &str) -> (u32, [u16; 2]) {
    let is_any = |families: &[&str]| families.iter().any(|family| architecture.starts_with(family));
    // These count their accumulation registers in.
    let is_unified = is_any(&["gfx90a", "gfx94", "gfx95"]);
    let is_wave32 = descriptor[14] & 1 << 10 != 0;
    // Hardware hands vector registers out in blocks.
    let per_block = if is_any(&["gfx125"]) {
        16
    } else if is_unified || is_wave32 {
        8
    } else {
        4
    };
    let vector = ((descriptor[12] & 0x3f) + 1) * per_block;
    let ordinary = if is_unified { ((descriptor[11] & 0x3f) + 1) * 4 } else { vector };
    // From gfx10 on, every wave has all of them.
    let scalar = if is_any(&["gfx1"]) { 128 } else { ((descriptor[12] >> 6 & 0xf) / 2 + 1) * 16 };
    (vector, [scalar as u16, vector.saturating_sub(ordinary) as u16])
}
