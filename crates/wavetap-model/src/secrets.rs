//! Masks what looks like a secret in a command line.
//!
//! It runs in every recorded process as that starts, so it compiles no pattern.

use std::ops::Range;

const MASK: &str = "***";

/// How the keys of well-known services begin.
const PREFIXES: [&str; 12] = [
    "sk-",
    "hf_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "eyJ",
];
const SHORTEST_KEY: usize = 20;

const SECRET_ENDINGS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];
/// A `key` after any other word is more likely that of a sort or a dictionary.
const SECRET_KEYS: [&str; 13] = [
    "",
    "api",
    "access",
    "account",
    "app",
    "auth",
    "client",
    "encryption",
    "license",
    "master",
    "private",
    "secret",
    "wandb",
];
/// A `token` after one of these is a language model's.
const PLAIN_TOKENS: [&str; 14] = [
    "bos", "cls", "end", "eos", "first", "image", "mask", "max", "pad", "per", "sep", "start",
    "stop", "unk",
];

/// The arguments, with `***` for each secret. An argument may itself be a script or a JSON text.
pub fn mask_secrets<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut follows_flag = false;
    let mask = |argument: &str| {
        let is_value = follows_flag && !argument.starts_with("--");
        let (name, value) = argument.split_once('=').unwrap_or((argument, ""));
        let is_secret = name.chars().all(is_of_name) && names_secret(name);
        follows_flag = is_secret && name == argument && name.starts_with('-') && !is_value;
        match (is_value, is_secret && !value.is_empty()) {
            (true, _) => MASK.into(),
            // A flag's value may hold spaces, but after a variable's may come the rest of a script.
            (_, true) if name.starts_with('-') || !value.contains(' ') => format!("{name}={MASK}"),
            _ => mask_within(argument),
        }
    };
    arguments.into_iter().map(mask).collect()
}

fn is_of_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_.".contains(letter)
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let word_before = |ending| {
        let before = name.strip_suffix(ending)?.trim_end_matches(['-', '_', '.']);
        before.rsplit(['-', '_', '.']).next()
    };
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || word_before("auth") == Some("")
        || word_before("key").is_some_and(|word| SECRET_KEYS.contains(&word))
        || word_before("token").is_some_and(|word| !PLAIN_TOKENS.contains(&word))
}

fn is_key(word: &str) -> bool {
    // Such as `hf_checkpoint_step_1000`: a key has a long run that is no word.
    let is_random =
        |part: &str| part.len() >= 12 && !part.bytes().all(|byte| byte.is_ascii_lowercase());
    word.len() >= SHORTEST_KEY
        && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.split(['-', '_', '.']).any(is_random)
}

fn mask_within(mut text: &str) -> String {
    let mut masked = String::new();
    while let Some(start) = text.find(is_of_name) {
        let end = text[start..].find(|it| !is_of_name(it)).map_or(text.len(), |len| start + len);
        let (word, rest) = (&text[start..end], &text[end..]);
        let secret = match is_key(word) {
            true => Some(start..end),
            false => (login_in(rest).or_else(|| value_in(word, rest)))
                .map(|found| end + found.start..end + found.end),
        };
        match secret {
            Some(secret) => {
                masked.extend([&text[..secret.start], MASK]);
                text = &text[secret.end..];
            }
            None => {
                masked.push_str(&text[..end]);
                text = rest;
            }
        }
    }
    masked + text
}

/// The password in what follows a URL's scheme.
fn login_in(rest: &str) -> Option<Range<usize>> {
    let authority = rest.strip_prefix("://")?.split(['/', ' ', '\n']).next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    Some("://".len() + login.find(':')? + 1.."://".len() + login.len())
}

/// The value in what follows `name`: `=x`, `: x`, `": "x"`, or ` x` after a flag.
fn value_in(name: &str, rest: &str) -> Option<Range<usize>> {
    if !names_secret(name) {
        return None;
    }
    let value = match rest.trim_start_matches(['"', '\'', ' ']).strip_prefix(['=', ':']) {
        Some(value) => value.trim_start(),
        None if name.starts_with('-') && rest.starts_with(' ') => rest.trim_start(),
        None => return None,
    };
    let value = ["Bearer ", "Basic "].iter().find_map(|it| value.strip_prefix(it)).unwrap_or(value);
    let (value, len) = match value.chars().next()? {
        quote @ ('"' | '\'') => (&value[1..], value[1..].find(quote)),
        _ => (value, value.find(|it: char| it.is_whitespace() || "&;\"'".contains(it))),
    };
    let (start, len) = (rest.len() - value.len(), len.unwrap_or(value.len()));
    (len > 0 && !value.starts_with("--")).then_some(start..start + len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(line: &str) -> String {
        mask_secrets(line.split('|')).join("|")
    }

    #[test]
    fn secrets_are_masked() {
        // What stands between the angle brackets is the secret.
        for case in [
            "serve|--api-key|<s3 cret>|--port|80",
            "--password=<a b&c>|-token|<-x>|--key|<k>|--auth|<me:pw>",
            "--hf_token|<x>|--accessToken|<x>|--client-secret=<x>|--AWS_SECRET_ACCESS_KEY|<x>",
            "env|HF_TOKEN=<x>|PGPASSWORD=<x;y>|logger.wandb.api_key=<x>|lr=0.1",
            "sh|-c|WANDB_API_KEY=<x> train --token <y>; serve --password '<a b>' --port 1",
            "-c|login(token=\"<x>\", user='me')",
            r#"--config|{"model": "m", "apiKey": "<x y>"}"#,
            "-H|Authorization: Bearer <x>|-H|X-Api-Key: <y>",
            "--db=postgres://me:<p@ss>@db.example/x|https://example.com/a?token=<x>&page=2",
            "login|<hf_AbCdEfGhIjKlMnOpQrStUvWx>|--with=<sk-proj-0123456789abcdefghij>",
        ] {
            let expected: Vec<_> = case.split(['<', '>']).step_by(2).collect();
            assert_eq!(masked(&case.replace(['<', '>'], "")), expected.join(MASK));
        }
    }

    #[test]
    fn the_rest_stays() {
        for case in [
            "python|train.py|--max-tokens|512|--tokenizer|gpt2|--eos-token|</s>|--pad_token=0",
            "--sort-key|loss|--monkey|1|--pass|2|--password-file|/run/pw|token|key|secret.txt",
            "--use-auth-token|--lr|3|--password=||é",
            "ssh://git@example.com:22/x|http://example.com:80/a@b|hf_checkpoint_step_100000",
            "-c|train --use-auth-token --lr 3",
        ] {
            assert_eq!(masked(case), case);
        }
    }

    #[test]
    fn any_text_is_taken() {
        let pieces = ["token", "--key", "=", ":", "\"", " ", "é", "://", "@", "\u{a0}", "|"];
        for mut number in 0..pieces.len().pow(5) {
            let next = |_| {
                let piece = pieces[number % pieces.len()];
                number /= pieces.len();
                piece
            };
            let line: String = (0..5).map(next).collect();
            assert_eq!(mask_secrets(line.split('|')).len(), line.split('|').count());
        }
    }
}
