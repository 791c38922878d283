//! Prints the notices that must go with the binaries, or fails if a crate linked into them has a
//! licence that would ask more of their users than MIT's kind of attribution.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use spdx::{Expression, ParseMode};

const PERMISSIVE: [&str; 11] = [
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

/// A crate published without its licence file, and the crate of the same repository that has it.
const SHARED_NOTICES: [(&str, &str); 1] = [("redis-module-common", "redis-module")];

/// A crate whose manifest gives a file in place of a licence's name, and what that file grants.
const UNNAMED_LICENCES: [(&str, &str); 1] = [("webpki v0.22.4", "ISC AND BSD-3-Clause")];

const PREFACE: &str = "\
libseckill.so and the seckill tool contain the crates below, each listed above its notices.
They also contain Rust's standard library, copyright The Rust Project Contributors, under the
Apache License 2.0, whose text is below. The tool contains SQLite, which is in the public domain.";

fn main() -> Result<()> {
    let version = cargo("--version --verbose")?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    let host = host.context("cargo names no host")?;
    let metadata = cargo(&format!(
        "metadata --format-version 1 --filter-platform {host}"
    ))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    // The metadata merges the features of the whole workspace; the tree shows what ships.
    let tree = cargo("tree -p seckill -p seckill-cli --edges normal,no-proc-macro --prefix none")?;
    let linked: BTreeSet<_> = (tree.lines())
        .map(|line| line.trim_end_matches(" (*)"))
        .collect();

    let mut crates_by_text = BTreeMap::<String, Vec<String>>::new();
    for package in packages.iter().filter(|p| !p["source"].is_null()) {
        let name = format!("{} v{}", field(package, "name"), field(package, "version"));
        // A crate from git or a path has its source after its version.
        if !(linked.iter()).any(|line| line.split(" (").next() == Some(&name)) {
            continue;
        }
        let unnamed = UNNAMED_LICENCES.iter().find(|entry| entry.0 == name);
        let licence = unnamed.map_or(field(package, "license"), |entry| entry.1);
        ensure!(
            is_permissive(licence),
            "{name} is licensed '{licence}', which is not on the list in packaging/notices.rs"
        );
        let texts = notices(holder_of_notices(package, packages))?;
        ensure!(!texts.is_empty(), "{name} comes with no licence file");
        for text in texts {
            let crates = crates_by_text.entry(text).or_default();
            crates.push(format!("{name} ({licence})"));
        }
    }

    println!("{PREFACE}");
    for (text, crates) in crates_by_text {
        println!("\n{}\n{}\n\n{text}", "=".repeat(80), crates.join("\n"));
    }
    Ok(())
}

fn cargo(args: &str) -> Result<String> {
    let mut command = Command::new(env!("CARGO"));
    command.args(args.split(' ')).arg("--locked");
    let ran = command.stderr(Stdio::inherit()).output()?;
    ensure!(ran.status.success(), "cargo {args} failed");
    Ok(String::from_utf8(ran.stdout)?)
}

fn field<'a>(package: &'a Value, name: &str) -> &'a str {
    package[name].as_str().unwrap_or_default()
}

fn is_permissive(licence: &str) -> bool {
    // Older crates write MIT/Apache-2.0.
    Expression::parse_mode(licence, ParseMode::LAX).is_ok_and(|choice| {
        choice.evaluate(|term| (term.license.id()).is_some_and(|id| PERMISSIVE.contains(&id.name)))
    })
}

fn holder_of_notices<'a>(package: &'a Value, packages: &'a [Value]) -> &'a Value {
    let holds =
        |other: &&Value| SHARED_NOTICES.contains(&(field(package, "name"), field(other, "name")));
    packages.iter().find(holds).unwrap_or(package)
}

fn notices(package: &Value) -> Result<BTreeSet<String>> {
    let mut texts = BTreeSet::new();
    let manifest = Path::new(field(package, "manifest_path"));
    collect_notices(manifest.parent().context("no folder")?, &mut texts)?;
    Ok(texts)
}

/// Looks in subfolders too, where crates keep the notices of code that they took in.
fn collect_notices(folder: &Path, texts: &mut BTreeSet<String>) -> Result<()> {
    let stems = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.file_type()?.is_dir() {
            collect_notices(&entry.path(), texts)?;
        } else if stems.iter().any(|stem| name.starts_with(stem)) && !name.ends_with(".RS") {
            let text = fs::read_to_string(entry.path());
            texts.insert(
                text.with_context(|| format!("{entry:?}"))?
                    .trim()
                    .to_owned(),
            );
        }
    }
    Ok(())
}

#[test]
fn a_licence_passes_only_if_permissive_terms_are_enough() {
    for licence in ["MIT/Apache-2.0", "MIT OR GPL-3.0-only", "ISC AND MIT"] {
        assert!(is_permissive(licence), "{licence}");
    }
    for licence in ["", "ours", "MPL-2.0", "MIT AND GPL-3.0-only", "SSPL-1.0"] {
        assert!(!is_permissive(licence), "{licence}");
    }
}
