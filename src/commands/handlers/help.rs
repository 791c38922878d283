//! The command table, for a person at a prompt.

use crate::commands::args::Args;
use crate::commands::call::{Access, Call, Command};
use crate::commands::error::Error;
use crate::commands::syntax::{Kind, positional};
use crate::commands::table::COMMANDS;

pub const HELP: Command = Command {
    name: "seckill.help",
    alias_of: None,
    summary: "Gives the syntax and the purpose of every command, or of one.",
    complexity: "O(1)",
    since: "0.3.0",
    arity: -1,
    access: Access::Read,
    is_fast: false,
    args: &[positional("command", Kind::Text).optional()],
    handler: help,
};

fn help(call: &mut Call, args: Args) -> Result<(), Error> {
    let public = (COMMANDS.iter()).filter(|command| command.access != Access::Internal);
    let commands: Vec<_> = match args.rest() {
        [] => public.filter(|it| it.alias_of.is_none()).collect(),
        [name] => {
            let is_named = |command: &&Command| {
                [command.name, command.name.trim_start_matches("seckill.")]
                    .iter()
                    .any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
            };
            let command = { public }.find(is_named);
            vec![command.ok_or_else(|| Error::bad("HELP", "a command, such as BUY", name))?]
        }
        _ => return Err(Error::wrong_arity(HELP.name)),
    };
    let sink = &mut *call.out.sink;
    sink.list(2 * commands.len());
    for command in commands {
        sink.text(command.usage().as_bytes());
        sink.text(format!("    {}", command.summary).as_bytes());
    }
    Ok(())
}
