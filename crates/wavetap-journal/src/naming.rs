//! What a kernel is called in the trace, and so what filters on its name see.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::demangle;

/// How to spell kernels. The default is the full demangled name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Naming {
    /// Leave names as the runtime gives them.
    pub mangled: bool,
    /// Keep only the function's own name.
    pub truncated: bool,
    /// A kernel that was launched inside a range takes the range's name. Filters do not see that.
    pub by_marker: bool,
}

impl Naming {
    /// The name of the kernel that its runtime calls `symbol`.
    pub fn spell(self, symbol: &str) -> Cow<'_, str> {
        let plain = if self.mangled { None } else { demangle(symbol) };
        let name = plain.map_or(Cow::from(symbol), Cow::from);
        if self.truncated { bare_name(&name).to_owned().into() } else { name }
    }
}

/// A C++ function without its result, namespaces, template arguments and parameters.
pub fn bare_name(name: &str) -> &str {
    let (mut depth, mut end) = (0_usize, None);
    for (at, character) in name.char_indices().rev() {
        match (character, end) {
            (' ' | ':', Some(end)) => return &name[at + 1..end],
            (_, Some(_)) => {}
            (')' | '>' | ']', _) => depth += 1,
            ('(' | '<' | '[', _) => depth = depth.saturating_sub(1),
            _ if depth == 0 && character != ' ' => end = Some(at + character.len_utf8()),
            _ => {}
        }
    }
    &name[..end.unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_the_last_word_outside_brackets() {
        for (name, bare) in [
            ("void addition_kernel<float>(float*, float const*, int)", "addition_kernel"),
            ("void at::(anonymous namespace)::fill<4, f<int>::{lambda(int)#1}>(int)", "fill"),
            ("vecCopy(double*) [clone .kd]", "vecCopy"),
            ("Cijk_Ailk_Bljk", "Cijk_Ailk_Bljk"),
            ("größe", "größe"),
            ("<>", "<>"),
        ] {
            assert_eq!(bare_name(name), bare);
        }
    }
}
