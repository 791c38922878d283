//! The command table in the shape of Redis's `commands.json`, for client generators and editors.

use serde_json::{Map, Value, json};

use super::call::{Access, Command};
use super::syntax::{Arg, Kind};
use super::table::COMMANDS;

pub fn manifest() -> Value {
    let public = COMMANDS
        .iter()
        .filter(|command| command.access != Access::Internal);
    public
        .map(|command| (command.name.to_uppercase(), describe(command)))
        .collect()
}

fn describe(command: &Command) -> Value {
    let categories = command.categories();
    let categories = categories
        .split(' ')
        .chain(["seckill"])
        .map(|name| format!("@{name}"));
    json!({
        "summary": command.summary,
        "since": command.since,
        "group": "seckill",
        "complexity": command.complexity,
        "arity": command.arity,
        "command_flags": command.flags().replace('-', "").split(' ').collect::<Value>(),
        "acl_categories": categories.collect::<Value>(),
        "arguments": command.args.iter().map(argument).collect::<Value>(),
    })
}

fn argument(arg: &Arg) -> Value {
    let kind = match arg.kind {
        Kind::Key => "key",
        Kind::Text => "string",
        Kind::Integer => "integer",
        Kind::Flag => "pure-token",
        Kind::OneOf(_) => "oneof",
        Kind::Block(_) => "block",
    };
    let parts = arg.kind.parts();
    let fields = [
        ("name", Some(arg.name.into())),
        ("type", Some(kind.into())),
        ("token", arg.token.map(Value::from)),
        ("optional", arg.optional.then_some(true.into())),
        ("multiple", arg.multiple.then_some(true.into())),
        ("multiple_token", arg.multiple_token.then_some(true.into())),
        (
            "arguments",
            (!parts.is_empty()).then(|| parts.iter().map(argument).collect()),
        ),
    ];
    fields
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect::<Map<_, _>>()
        .into()
}
