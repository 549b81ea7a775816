//! Decimal numbers, read exactly. A float cannot hold a time to the nanosecond.

/// Two times within this add up without overflow. As Unix time, it is in the year 2116.
const TIME_LIMIT_NS: i128 = 1 << 62;

/// `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// Takes `12`, `-12.50` and `1.25E+3`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        /// Digits beyond these are too fine to matter, and the rest fit an `i128`.
        const ENOUGH: i128 = 10_i128.pow(30);
        // Nearly every time is like `1419247000120.125`, which 64 bits hold.
        if let Some((whole, fraction)) =
            text.split_once('.').filter(|_| (3..=20).contains(&text.len()))
            && let Some(digits) = whole.bytes().chain(fraction.bytes()).try_fold(0, |sum, byte| {
                byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'))
            })
        {
            return Some(Self { digits: digits.into(), exponent: -(fraction.len() as i32) });
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mut digits, mut exponent, mut has_point, mut has_digit) = (0, 0_i32, false, false);
        for (index, byte) in unsigned.bytes().enumerate() {
            match byte {
                b'0'..=b'9' if digits < ENOUGH => {
                    digits = digits * 10 + i128::from(byte - b'0');
                    exponent -= i32::from(has_point);
                    has_digit = true;
                }
                b'0'..=b'9' => exponent += i32::from(!has_point),
                b'.' if !has_point => has_point = true,
                b'e' | b'E' => {
                    exponent += i32::from(unsigned[index + 1..].parse::<i16>().ok()?);
                    break;
                }
                _ => return None,
            }
        }
        let digits = if text.starts_with('-') { -digits } else { digits };
        has_digit.then_some(Self { digits, exponent })
    }

    /// How many zeros at the end stand for digits that were not written: 10 in `1.43495E+15`.
    pub(super) fn unwritten_digits(self) -> i32 {
        self.exponent.max(0)
    }

    /// The whole number nearest to this × 10^`shift`, and whether it is exact.
    fn scaled(self, shift: i32) -> Option<(i128, bool)> {
        let exponent = self.exponent + shift;
        match 10_i128.checked_pow(exponent.unsigned_abs()) {
            power if exponent >= 0 => Some((self.digits.checked_mul(power?)?, true)),
            Some(power) => {
                Some(((self.digits + power / 2).div_euclid(power), self.digits % power == 0))
            }
            None => Some((0, self.digits == 0)),
        }
    }

    /// The number, if it is whole and has 64 bits. From 2^63 it is negative, as a trace holds it.
    pub(super) fn whole(self) -> Option<i64> {
        let (value, _) = self.scaled(0).filter(|&(_, is_exact)| is_exact)?;
        i64::try_from(value).ok().or_else(|| Some(u64::try_from(value).ok()? as i64))
    }

    /// As a time in units of 10^`shift` nanoseconds.
    pub(super) fn nanoseconds(self, shift: i32) -> Option<i64> {
        time(self.scaled(shift)?.0)
    }
}

/// `None` if it is too large to be a time.
pub(super) fn time(ns: i128) -> Option<i64> {
    (-TIME_LIMIT_NS < ns && ns < TIME_LIMIT_NS).then_some(ns as i64)
}

/// A whole number in decimal, or in hexadecimal after `0x`.
pub(super) fn whole(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => Some(u64::from_str_radix(digits, 16).ok()? as i64),
        None => Decimal::parse(text)?.whole(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn whole_numbers_have_many_spellings() {
        for text in ["1200", "+1200", "1200.0", "1.2e3", "1.2E+03", "12000e-1", "0x4b0"] {
            assert_eq!(whole(text), Some(1200), "{text}");
        }
        assert_eq!(whole("18446744073709551615"), Some(-1));
        for text in ["", ".", "-", "1.5", "1e", "e3", "1.2.3", "1,200", "1e99", "1e-99", "NaN"] {
            assert_eq!(whole(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn microseconds_keep_every_nanosecond(ns in 0..1_i64 << 62) {
            let read = |text: String| Decimal::parse(&text).unwrap().nanoseconds(3);
            let (us, rest) = (ns / 1000, ns % 1000);
            prop_assert_eq!(read(format!("{us}.{rest:03}")), Some(ns));
            prop_assert_eq!(read(format!("{us}.{rest:03}49999999999999999999")), Some(ns));
            prop_assert_eq!(read(format!("-{ns}e-3")), Some(-ns));
        }
    }
}
