//! The manual's `redis` blocks, typed into the real redis-cli, each page against a fresh server.
//!
//! `> ` starts a command and `# 200 ms later` waits. Every other line is output, in which `...`
//! matches any text; a line of only `...` matches any lines.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use regex::Regex;
use testkit::{Server, repository, server_binary};

fn pages() -> Vec<PathBuf> {
    let files =
        [repository(), &repository().join("docs")].map(|folder| fs::read_dir(folder).unwrap());
    let paths = files
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .collect()
}

fn read(page: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

fn run(page: &Path, lines: &[&str]) {
    let server = Server::start();
    let cli = Command::new(server_binary().with_file_name("redis-cli"))
        .args(["--no-raw", "-p", &server.port().to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("redis-cli lies beside the server");
    let mut pattern = String::from("^");
    for line in lines {
        if let Some(command) = line.strip_prefix("> ") {
            writeln!(cli.stdin.as_ref().unwrap(), "{command}").unwrap();
        } else if let Some(millis) = line
            .strip_prefix("# ")
            .and_then(|line| line.strip_suffix(" ms later"))
        {
            // The server waits, so that the time counts from the command before.
            let seconds = Duration::from_millis(millis.parse().unwrap()).as_secs_f64();
            writeln!(cli.stdin.as_ref().unwrap(), "DEBUG SLEEP {seconds}").unwrap();
            pattern += "OK\n";
        } else if line.trim() == "..." {
            pattern += "(?:.*\n)*?";
        } else {
            pattern += &format!(
                "{} *\n",
                regex::escape(line.trim_end()).replace(r"\.\.\.", ".*")
            );
        }
    }
    let output = String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap();
    // redis-cli reports the time of a slow command, and passes on the carriage returns of INFO.
    let output = Regex::new(r"(?m)^\(\d+\.\d+s\)\n|\r")
        .unwrap()
        .replace_all(&output, "");
    assert!(
        Regex::new(&(pattern + "$")).unwrap().is_match(&output),
        "{page:?} printed:\n{output}"
    );
}

#[test]
fn examples_print_what_the_manual_says() {
    let block = Regex::new(r"(?s)```redis\n(.*?)```").unwrap();
    let mut pages_run = 0;
    for page in pages() {
        let text = read(&page);
        let lines: Vec<_> = block
            .captures_iter(&text)
            .flat_map(|block| block.get(1).unwrap().as_str().lines())
            .collect();
        if !lines.is_empty() {
            run(&page, &lines);
            pages_run += 1;
        }
    }
    assert!(pages_run >= 4, "only {pages_run} pages have examples");
}

#[test]
fn both_readmes_have_the_same_outline() {
    let outline = |page| -> Vec<_> {
        let text = read(page);
        text.lines()
            .filter(|line| line.starts_with("##"))
            .map(|line| line.split(' ').next().unwrap().len())
            .collect()
    };
    assert_eq!(outline("README.md"), outline("README.zh-CN.md"));
}

/// The names by which links reach a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let dropped = Regex::new(r"^#+ |[^\w -]").unwrap();
    (read(page).lines())
        .filter(|line| line.starts_with('#'))
        .map(|line| {
            dropped
                .replace_all(line, "")
                .to_lowercase()
                .replace(' ', "-")
        })
        .collect()
}

#[test]
fn links_lead_to_a_page_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&read(&page)) {
            let target = match &found[1] {
                "" => page.clone(),
                other => page.with_file_name(other),
            };
            let is_heading = |name: regex::Match| anchors(&target).contains(&name.as_str().into());
            if !(target.exists() && found.get(2).is_none_or(is_heading)) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}
