//! Cuts an expression into numbers, names and signs.

use crate::error::Flaw;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Sign(char),
    End,
}

/// Each token with its offset in bytes. The last is [`Token::End`].
pub(crate) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Flaw> {
    let mut tokens = Vec::new();
    let mut end = 0;
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
            continue;
        }
        let (length, token) = token(first, rest).map_err(|message| Flaw::new(at, message))?;
        tokens.push((at, token));
        end = at + length;
        rest = rest[length..].trim_start();
    }
    tokens.push((end, Token::End));
    Ok(tokens)
}

/// The token that `text` starts with, and its length.
fn token(first: char, text: &str) -> Result<(usize, Token<'_>), String> {
    match first {
        '+' | '-' | '*' | '/' | '(' | ')' | '[' | ']' | ',' | '=' | ':' => {
            Ok((1, Token::Sign(first)))
        }
        '`' | '"' | '\'' => match text[1..].split_once(first) {
            Some((name, _)) => Ok((name.len() + 2, Token::Name(name))),
            None => Err(format!("this name has no closing {first}")),
        },
        '0'..='9' | '.' => {
            let number = &text[..number_length(text)];
            match number.parse::<f64>() {
                Ok(value) if value.is_finite() => Ok((number.len(), Token::Number(value))),
                Ok(_) => Err(format!("`{number}` is too large; numbers end near 1e308")),
                Err(_) => Err(format!("`{number}` is not a number like 4, 0.5 or 1e9")),
            }
        }
        'a'..='z' | 'A'..='Z' | '_' => {
            let name = &text[..name_length(text)];
            Ok((name.len(), Token::Name(name)))
        }
        _ => Err(format!("{first:?} has no meaning here; the operators are + - * /")),
    }
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_' || b == b'.').count()
}

/// Letters count, so that `2x` is one bad number and not a number and a name.
fn number_length(text: &str) -> usize {
    let (word, rest) = text.split_at(word_length(text));
    match rest.strip_prefix(['+', '-']) {
        Some(exponent) if word.ends_with(['e', 'E']) => word.len() + 1 + word_length(exponent),
        _ => word.len(),
    }
}

/// Names such as `TCC_HIT[3]` occur in users' files.
fn name_length(text: &str) -> usize {
    let (word, rest) = text.split_at(word_length(text));
    let digits = rest.bytes().skip(1).take_while(u8::is_ascii_digit).count();
    let indexed = rest.starts_with('[') && digits > 0 && rest[1 + digits..].starts_with(']');
    word.len() + if indexed { digits + 2 } else { 0 }
}

/// Whether an expression can have `name` without quotes.
pub(crate) fn is_bare_name(name: &str) -> bool {
    matches!(tokens(name).as_deref(), Ok([(_, Token::Name(bare)), _]) if *bare == name)
}

/// `name` as an expression must spell it.
pub(crate) fn spelling(name: &str) -> String {
    if is_bare_name(name) { name.to_owned() } else { format!("\"{name}\"") }
}
