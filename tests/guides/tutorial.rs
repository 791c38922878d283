//! docs/tutorial.md, pasted into one shell, and the pages that are in Chinese too.

use std::process::Command;

use tempfile::TempDir;
use testkit::{PATIENCE, Port, module_path, server_binary, tool};

use crate::page::{code_blocks, read};

/// Printed before each block, so that output counts only under the block that the page shows it for.
const NEXT: &str = "== next block";

/// Names the programs under test. However the shell ends, so do the servers that it has started.
const PRELUDE: &str = r#"set -e
trap 'kill -9 $(jobs -p) 2>/dev/null || true; wait' EXIT
redis-server() { exec "$SERVER" "$@"; }
redis-cli() { command "$CLI" "$@"; }
seckill() { command "$TOOL" "$@"; }
"#;

#[test]
fn the_tutorial_prints_what_it_shows() {
    // In memory, since a busy disk could keep an answer waiting until it is UNSURE.
    let home = TempDir::new_in("/dev/shm").unwrap();
    let (mut script, mut shown) = (String::from(PRELUDE), String::new());
    for (language, text) in code_blocks(&read("docs/tutorial.md")) {
        match language {
            "sh" => {
                script += &format!("echo '{NEXT}'\n{text}");
                shown += &format!("{NEXT}\n");
            }
            "text" => shown += text,
            other => panic!("a block of {other} would go untested"),
        }
    }
    let ports = [Port::reserve(), Port::reserve()];
    let script = script
        .replace("6401", "$PRIMARY_PORT")
        .replace("6402", "$REPLICA_PORT")
        .replace(
            "/usr/local/lib/seckill/libseckill.so",
            &format!("{:?}", module_path()),
        );

    let ran = Command::new("timeout")
        .args([&PATIENCE.as_secs().to_string(), "bash", "-c", &script])
        .env("SERVER", server_binary())
        .env("CLI", server_binary().with_file_name("redis-cli"))
        .env("TOOL", tool())
        .env("PRIMARY_PORT", ports[0].number().to_string())
        .env("REPLICA_PORT", ports[1].number().to_string())
        .current_dir(&home)
        .output()
        .unwrap();
    let [printed, complaints] =
        [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(ran.status.success(), "{printed}{complaints}");
    // The lines of INFO end in a carriage return.
    assert_eq!(printed.replace('\r', ""), shown, "{complaints}");
    let is_job_notice = |line: &str| line.contains(" Killed ");
    assert!(complaints.lines().all(is_job_notice), "{complaints}");
}

#[test]
fn the_tutorial_is_short() {
    assert!(read("docs/tutorial.md").split_whitespace().count() < 1200);
}

#[test]
fn the_chinese_pages_have_the_same_code_under_the_same_headings() {
    fn sections(text: &str) -> Vec<Vec<(&str, &str)>> {
        text.split("\n## ").map(code_blocks).collect()
    }
    for page in ["tutorial", "payments"] {
        let [english, chinese] = ["md", "zh-CN.md"].map(|end| read(&format!("docs/{page}.{end}")));
        assert_eq!(sections(&english), sections(&chinese), "{page}");
    }
}
