//! Every command. Each is declared beside its handler.

use std::ffi::CStr;

use super::call::Command;
use super::handlers::{
    adopt, batch, buy, fair, help, internal, journal, parts, read, settle, stock, units,
};

// These three names are part of the stored format or are called by the module itself.
pub const APPLY: &CStr = c"SECKILL.APPLY";
pub const LOAD: &CStr = c"SECKILL.LOAD";
pub const SWEEP: &CStr = c"SECKILL.SWEEP";

pub const COMMANDS: [Command; 39] = [
    stock::SET,
    stock::ADD,
    stock::GET,
    stock::CREATE,
    stock::CONFIG,
    buy::BUY,
    buy::CHECK,
    buy::IMPORT,
    settle::CONFIRM,
    settle::CANCEL,
    settle::REFUND,
    settle::SWEEP,
    read::INFO,
    read::ITEMS,
    read::ORDERS,
    journal::EVENTS,
    settle::AMEND,
    journal::TRIM,
    read::SCAN,
    adopt::ADOPT,
    batch::MBUY,
    fair::QUOTA,
    fair::QUOTAS,
    fair::ACCESS,
    buy::JOIN,
    fair::DRAW,
    parts::GIVE,
    parts::TAKE,
    parts::ALONE,
    parts::FLOWS,
    units::UNIT,
    units::UNITS,
    units::REVEAL,
    help::HELP,
    alias("seckill.setstock", stock::SET),
    alias("seckill.addstock", stock::ADD),
    alias("seckill.getstock", stock::GET),
    internal::APPLY,
    internal::LOAD,
];

/// For clients that refuse a name with two dots.
const fn alias(name: &'static str, command: Command) -> Command {
    Command {
        name,
        alias_of: Some(command.name),
        since: "0.2.0",
        ..command
    }
}
