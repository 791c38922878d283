//! What a story expects after `->`.
//!
//! | Pattern | Matches |
//! |---|---|
//! | `OK`, `"2"`, `2`, `nil` | that text, text, integer, or nil |
//! | `{name: pattern, ...}` | a map with at least these fields |
//! | `[pattern, ...]` | a list of exactly this length |
//! | `@30s`, `~30s` | an instant and a duration in story time |
//! | `$name`, `_` | anything; `$name` keeps it for later commands, a map as JSON |
//! | `=name` | what `$name` kept |
//! | `ERR words ...` | an error with this code that contains each word, in any case; `WRONGTYPE`, `OOM`, `TRYAGAIN` and `NOREPLICAS` too |
//! | `DIVERGED n cursor`, `TRIMMED n cursor` | that error, with a pattern for each part |

use std::collections::HashMap;

use serde_json::Value;
use testkit::Answer;

use crate::script::{story_ms, unescaped};
use crate::stage::Clock;

const ERRORS: [&str; 5] = ["ERR", "WRONGTYPE", "OOM", "TRYAGAIN", "NOREPLICAS"];
const CURSOR_ERRORS: [&str; 2] = ["DIVERGED", "TRIMMED"];

pub type Kept = HashMap<String, String>;

pub enum Pattern {
    Word(String),
    Text(String),
    List(Vec<Pattern>),
    Map(Vec<(String, Pattern)>),
    Error { code: String, words: Vec<String> },
}

impl Pattern {
    pub fn parse(mut text: &str) -> Self {
        let mut words = text.split_whitespace().map(str::to_owned);
        let code = words.next().unwrap_or_default();
        if ERRORS.contains(&code.as_str()) || CURSOR_ERRORS.contains(&code.as_str()) {
            let words = words.collect();
            return Self::Error { code, words };
        }
        let pattern = Self::take(&mut text);
        assert!(text.is_empty(), "text after a pattern: {text}");
        pattern
    }

    fn take(text: &mut &str) -> Self {
        if skip(text, '[') {
            Self::List(sequence(text, ']', Self::take))
        } else if skip(text, '{') {
            Self::Map(sequence(text, '}', |text| {
                (through(text, ':'), Self::take(text))
            }))
        } else if skip(text, '"') {
            Self::Text(through(text, '"'))
        } else {
            let end = text.find([',', ']', '}']).unwrap_or(text.len());
            let word;
            (word, *text) = text.split_at(end);
            Self::Word(word.trim().into())
        }
    }

    pub fn accepts(&self, answer: &Answer, clock: &Clock, kept: &mut Kept) -> bool {
        let (Self::Error { code, words }, Err(error)) = (self, answer) else {
            return (answer.as_ref()).is_ok_and(|reply| self.matches(reply, clock, kept));
        };
        let Some(message) = error.strip_prefix(&format!("{code} ")) else {
            return false;
        };
        if CURSOR_ERRORS.contains(&code.as_str()) {
            let same = |pattern: &String, part: &str| pattern == part || keep(pattern, part, kept);
            return pairwise(words, message.split(' ').collect(), same);
        }
        let message = message.to_lowercase();
        (words.iter()).all(|word| message.contains(&word.to_lowercase()))
    }

    fn matches(&self, reply: &Value, clock: &Clock, kept: &mut Kept) -> bool {
        match (self, reply) {
            (Self::Word(word), _) if word == "_" => true,
            (Self::Word(word), Value::Null) => word == "nil",
            (Self::Word(word), Value::String(text)) => {
                let is_text = word != "nil" && word.parse::<i64>().is_err();
                (is_text && word == text) || keep(word, text, kept)
            }
            (Self::Word(word), Value::Number(number)) => match word.split_at_checked(1) {
                Some(("@", time)) => {
                    (number.as_u64()).is_some_and(|ms| clock.is_at(story_ms(time), ms))
                }
                Some(("~", time)) => number.as_u64() == Some(clock.duration_ms(story_ms(time))),
                _ => *word == number.to_string(),
            },
            (Self::Word(word), Value::Object(_)) => match word.strip_prefix('=') {
                Some(name) => {
                    (kept[&format!("${name}")].parse()).is_ok_and(|it: Value| it == *reply)
                }
                None => keep(word, &reply.to_string(), kept),
            },
            (Self::Text(expected), Value::String(text)) => unescaped(expected) == text.as_bytes(),
            (Self::List(patterns), Value::Array(list)) => {
                let same = |pattern: &Self, entry| pattern.matches(entry, clock, kept);
                pairwise(patterns, list.iter().collect(), same)
            }
            (Self::Map(fields), Value::Object(map)) => fields.iter().all(|(name, pattern)| {
                (map.get(name)).is_some_and(|field| pattern.matches(field, clock, kept))
            }),
            _ => false,
        }
    }
}

fn pairwise<P, T>(patterns: &[P], list: Vec<T>, mut same: impl FnMut(&P, T) -> bool) -> bool {
    patterns.len() == list.len() && patterns.iter().zip(list).all(|(a, b)| same(a, b))
}

fn keep(word: &str, text: &str, kept: &mut Kept) -> bool {
    let is_name = word.starts_with('$');
    if is_name {
        kept.insert(word.into(), text.into());
    }
    is_name
}

fn sequence<T>(text: &mut &str, close: char, entry: impl Fn(&mut &str) -> T) -> Vec<T> {
    let mut entries = Vec::new();
    while !skip(text, close) {
        let before = text.len();
        entries.push(entry(text));
        skip(text, ',');
        assert!(text.len() < before, "a pattern lacks its {close}");
    }
    entries
}

fn skip(text: &mut &str, mark: char) -> bool {
    *text = text.trim_start();
    let rest = text.strip_prefix(mark);
    *text = rest.unwrap_or(text);
    rest.is_some()
}

fn through(text: &mut &str, mark: char) -> String {
    let before;
    (before, *text) = (text.split_once(mark)).unwrap_or_else(|| panic!("no {mark} in {text}"));
    before.into()
}
