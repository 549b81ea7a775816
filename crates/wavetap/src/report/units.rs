//! Numbers for people. Programs read JSON or CSV instead.

/// Three significant digits and a unit, in at most six columns for up to a day.
pub(super) fn duration(ns: f64) -> String {
    scaled(ns, &["ns", "µs", "ms", "s"])
}

/// In powers of 1,000.
pub(super) fn bytes(bytes: f64) -> String {
    scaled(bytes, &[" B", " kB", " MB", " GB", " TB"])
}

/// A dash if there is no whole to take a share of.
pub(super) fn share(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        _ if whole == 0.0 => "-".into(),
        99.95.. => "100%".into(),
        ..0.05 if part > 0.0 => "<0.1%".into(),
        percent => format!("{percent:.1}%"),
    }
}

/// Of a whole that the parts make up. The rounding is such that they add up to exactly 100%.
pub(super) fn shares<const N: usize>(parts: [u64; N]) -> [String; N] {
    let whole: u128 = parts.iter().map(|&part| u128::from(part)).sum();
    if whole == 0 {
        return parts.map(|_| "-".into());
    }
    let mut tenths = parts.map(|part| 1000 * u128::from(part) / whole);
    let mut by_remainder: [usize; N] = std::array::from_fn(|at| at);
    by_remainder.sort_by_key(|&at| std::cmp::Reverse(1000 * u128::from(parts[at]) % whole));
    let missing = 1000 - tenths.iter().sum::<u128>();
    by_remainder[..missing as usize].iter().for_each(|&at| tenths[at] += 1);
    tenths.map(|tenths| share(tenths as f64, 1000.0))
}

/// A counter's value: to three significant digits, or to all of its whole ones below 100,000.
pub(super) fn number(value: f64) -> String {
    match value {
        ..0.0 => format!("-{}", number(-value)),
        ..1e5 if value.fract() == 0.0 => count(value as u64),
        ..0.001 | 999.5e15.. => format!("{value:.2e}"),
        ..999.5 => format!("{value:.0$}", (2.0 - value.log10().floor()) as usize),
        ..1e5 => count(value.round() as u64),
        _ => scaled(value, &["", "k", "M", "G", "T", "P"]),
    }
}

/// With a comma between thousands.
pub(super) fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// Such as `1 copy` or `1,200 copies`.
pub(super) fn counted(number: u64, [one, many]: [&str; 2]) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_digit_and_unit() {
        let durations = [0.0, 999.0, 999.6, 9_996.0, 99_960.0, 999_600.0, 1.234e9, 86_400e9];
        let expected = ["0ns", "999ns", "1.00µs", "10.0µs", "100µs", "1.00ms", "1.23s", "86400s"];
        assert_eq!(durations.map(duration), expected);
    }

    #[test]
    fn a_small_share_is_not_shown_as_none() {
        let shares = [(0.0, 1.0), (1.0, 1e6), (1.0, 3.0), (1.0, 1.0), (0.0, 0.0)];
        let expected = ["0.0%", "<0.1%", "33.3%", "100%", "-"];
        assert_eq!(shares.map(|(part, whole)| share(part, whole)), expected);
    }

    #[test]
    fn shares_add_up() {
        assert_eq!(shares([1, 1, 1, 0]), ["33.4%", "33.3%", "33.3%", "0.0%"]);
    }

    #[test]
    fn small_values_do_not_become_zero() {
        let values = [0.0, 4e-5, 0.0123, -2.5, 87.46, 16_384.0, 1234.5, 9_437_184.0, 1e30];
        let expected =
            ["0", "4.00e-5", "0.0123", "-2.50", "87.5", "16,384", "1,235", "9.44M", "1.00e30"];
        assert_eq!(values.map(number), expected);
    }

    #[test]
    fn counts_keep_their_zeros() {
        assert_eq!([999, 1000, 12_003_045].map(count), ["999", "1,000", "12,003,045"]);
    }
}
