//! The examples in `--help`, and completions.

use std::process::Command;

use testkit::output;

use crate::kit::run;

#[test]
fn bash_completes_commands_and_values_without_a_server() {
    let script = run("", &["completions", "bash"]).exits(0).stdout;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _seckill seckill "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (line, word) in [
        ("seckill pau", "pause\n"),
        ("seckill resume tv --th", "--thaw\n"),
        ("seckill orders tv --state conf", "confirmed\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete]).arg(file.path());
        assert_eq!(output(bash.args(line.split(' '))), word);
    }
    for shell in ["zsh", "fish"] {
        run("", &["completions", shell]).exits(0).prints("thaw");
    }
}
