//! The reference and the index of answers, held against the module. `manual` runs their examples.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use regex::{Captures, Regex};
use seckill::Sandbox;
use testkit::{Server, repository};

const REFERENCE: &str = "docs/commands.md";
const INDEX: &str = "docs/answers.md";
const SYNTAX_COLUMNS: usize = 96;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

/// What the pattern's first group matches, each time.
fn found(pattern: &str, text: &str) -> Vec<String> {
    (regex(pattern).captures_iter(text))
        .map(|found| found[1].to_owned())
        .collect()
}

/// A line for each command, as `SECKILL.HELP` gives it.
fn usages() -> Vec<String> {
    let help = Sandbox::new(0).call(&["SECKILL.HELP"]).unwrap();
    let lines: Vec<String> = serde_json::from_value(help).unwrap();
    lines.into_iter().step_by(2).collect()
}

/// Splits at each separator that is outside all brackets.
fn split_outside<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in text.char_indices() {
        match character {
            '[' | '<' => depth += 1,
            ']' | '>' => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                pieces.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// A command that ends in a choice has a form for each alternative.
fn forms(usage: &str) -> Vec<String> {
    let mut words = split_outside(usage, " ");
    let last = words.pop().unwrap();
    match last.strip_prefix('<').and_then(|it| it.strip_suffix('>')) {
        Some(choice) => (split_outside(choice, " | ").iter())
            .flat_map(|alternative| forms(&format!("{} {alternative}", words.join(" "))))
            .collect(),
        None => vec![usage.to_owned()],
    }
}

/// The page's syntax leaves the rules to their own table.
fn syntax(usage: &str) -> String {
    let rules = regex(r"\[LIMIT .*?\[PAUSED .*?\]( \[HOLD .*?\[DURABLE .*?\])?");
    let mut lines = Vec::new();
    for form in forms(&rules.replace_all(usage, "[rule ...]")) {
        let mut line = String::new();
        for word in split_outside(&form, " ") {
            if line.len() + word.len() > SYNTAX_COLUMNS {
                lines.push(line.trim_end().to_owned());
                line = "    ".into();
            }
            line = line + word + " ";
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

#[test]
fn syntax_and_cost_are_those_of_the_command_table() {
    let (page, usages, manifest) = (read(REFERENCE), usages(), seckill::manifest());
    let entry = regex(r"(?s)\n## (SECKILL\.\S+)\n\n```text\n.*?```(.*?)\nCost:[^\n]*");
    let fresh = entry.replace_all(&page, |entry: &Captures| {
        let (name, text) = (&entry[1], &entry[2]);
        assert!(!text.contains("\n## "), "{name} has no line for its cost");
        assert!(
            text.contains(&format!("\n> {name}")),
            "{name} has no example"
        );
        let usage = usages.iter().find(|it| it.split(' ').next() == Some(name));
        let syntax = syntax(usage.unwrap_or_else(|| panic!("{name} is no command")));
        let cost = manifest[name]["complexity"].as_str().unwrap();
        format!("\n## {name}\n\n```text\n{syntax}\n```{text}\nCost: {cost}.")
    });
    if env::var_os("SECKILL_REWRITE").is_some() {
        return fs::write(repository().join(REFERENCE), fresh.as_bytes()).unwrap();
    }
    assert!(page == fresh, "{REFERENCE} is stale; run `make reference`");
}

#[test]
fn every_command_has_one_entry_and_every_option_is_explained() {
    let (page, usages) = (read(REFERENCE), usages().join("\n"));
    let mut entries = found(r"(?m)^## (SECKILL\.\S+)\n\n```text\n", &page);
    let mut commands = found(r"(?m)^(\S+)", &usages);
    entries.sort();
    commands.sort();
    assert_eq!(entries, commands);

    let prose = regex(r"(?s)```.*?```").replace_all(&page, "");
    let explained = found(r"([A-Z][A-Z.]+)", &found("`([^`]+)`", &prose).join(" "));
    let manifest = seckill::manifest();
    let aliases = (manifest.as_object().unwrap().keys()).filter(|it| !commands.contains(it));
    let options = found(r"[ \[<]([A-Z]+)\b", &usages);
    let missing = (options.iter().chain(aliases)).filter(|it| !explained.contains(it));
    assert_eq!(BTreeSet::from_iter(missing), BTreeSet::new());
}

/// The first word of each row of the index, among the answers and among the errors.
fn index() -> [Vec<String>; 2] {
    let page = read(INDEX);
    let (answers, errors) = page.split_once("\n## Errors\n").unwrap();
    [answers, errors].map(|part| found(r"(?m)^\| `([A-Z_]+)", part))
}

#[test]
fn the_index_has_every_answer_in_the_order_of_precedence() {
    let info = Server::start().client().text("INFO seckill").to_uppercase();
    assert_eq!(index()[0], found(r"SECKILL_ANSWERS_(\w+):", &info));
}

fn sources(folder: &Path) -> String {
    (fs::read_dir(folder).unwrap())
        .map(|entry| match entry.unwrap().path() {
            path if path.is_dir() => sources(&path),
            path => read(path),
        })
        .collect()
}

#[test]
fn the_index_has_every_error_code() {
    // An error reply is an `Error` or a `Fault`, and each is made from text that starts with its code.
    let start = r#"(?:\bError|\bSelf|#\[error)\(\s*(?:format!\(\s*)?"([A-Z]+) "#;
    let codes = found(start, &sources(&repository().join("src")));
    let [_, indexed] = index();
    assert_eq!(BTreeSet::from_iter(indexed), BTreeSet::from_iter(codes));
}
