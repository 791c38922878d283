//! The examples in `--help`, and completions.

use std::process::Command;

use clap::{CommandFactory, Parser};
use seckill_cli::commands::Arguments;
use testkit::output;

use crate::kit::run;

#[test]
fn every_command_has_an_example_that_parses() {
    for command in Arguments::command().get_subcommands() {
        let name = command.get_name();
        let help = run("", &[name, "--help"]).exits(0);
        let lines = help.stdout.lines().map(str::trim);
        let examples = lines.filter(|line| line.starts_with("seckill "));
        let mut names = Vec::new();
        for example in examples {
            let words = shlex::split(example).unwrap().into_iter();
            let words = Vec::from_iter(words.take_while(|word| word != ">"));
            if let Err(error) = Arguments::try_parse_from(&words) {
                panic!("{example}: {error}");
            }
            names.push(words[1].clone());
        }
        assert!(names.contains(&name.into()), "{name} has no example");
    }
}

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
