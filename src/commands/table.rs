//! Every command, declared once.

use super::syntax::{
    Arg, BASKET, COUNT, DATA, END, FORMAT, GUARD, HOLD, ID, IFVERSION, ITEM, KEY, Kind, LATE,
    LIMIT, OFFSET, ORDER, PAUSED, REBUY, START, TERMS, USER, positional,
};
use super::{Args, Call, Error, internal, ordering, reading, stocking};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Goes on at `maxmemory`.
    Write,
    /// A write that adds orders, ids or items, and so is refused at `maxmemory`.
    Grow,
    /// Comes from the primary or the AOF, and must never be turned away.
    Internal,
}

pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    pub complexity: &'static str,
    pub since: &'static str,
    /// As Redis counts it: with the name, and negative for "at least".
    pub arity: i32,
    pub access: Access,
    pub is_fast: bool,
    pub args: &'static [Arg],
    pub(super) handler: fn(&mut Call, Args) -> Result<(), Error>,
}

impl Command {
    pub fn flags(&self) -> String {
        let access = match self.access {
            Access::Read => "readonly",
            Access::Write => "write",
            Access::Grow => "write deny-oom",
            Access::Internal => "write deny-script",
        };
        format!("{access}{}", if self.is_fast { " fast" } else { "" })
    }

    /// The server's own ACL categories. It does not derive them from the flags.
    pub fn categories(&self) -> String {
        let access = match self.access {
            Access::Read => "read",
            Access::Write | Access::Grow => "write",
            Access::Internal => "write dangerous",
        };
        format!("{access} {}", if self.is_fast { "fast" } else { "slow" })
    }
}

// These three names are part of the stored format or are called by the module itself.
pub const APPLY: &std::ffi::CStr = c"SECKILL.APPLY";
pub const LOAD: &std::ffi::CStr = c"SECKILL.LOAD";
pub const SWEEP: &std::ffi::CStr = c"SECKILL.SWEEP";

const BUYER: Arg = positional("user", Kind::Text);
const PER_LINE: &str = "O(N) where N is the number of items in the order";
const PER_ENTRY: &str = "O(N) where N is the number of entries returned";

pub const COMMANDS: [Command; 18] = [
    Command {
        name: "seckill.stock.set",
        summary: "Sets an item's total on offer, creating the sale and the item if needed.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -3,
        access: Access::Grow,
        is_fast: true,
        args: &[
            KEY,
            positional("total", Kind::Integer),
            ITEM,
            GUARD,
            LIMIT,
            START,
            END,
            PAUSED,
            HOLD,
            REBUY,
        ],
        handler: stocking::set,
    },
    Command {
        name: "seckill.stock.add",
        summary: "Adds units to an item, or takes available ones away.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -3,
        access: Access::Grow,
        is_fast: true,
        args: &[KEY, positional("delta", Kind::Integer), ITEM, ID],
        handler: stocking::add,
    },
    Command {
        name: "seckill.stock.get",
        summary: "Returns the available units of an item, or of all items.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -2,
        access: Access::Read,
        is_fast: true,
        args: &[KEY, ITEM],
        handler: reading::stock,
    },
    Command {
        name: "seckill.create",
        summary: "Creates a sale with rules and no items.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -2,
        access: Access::Grow,
        is_fast: true,
        args: &[KEY, LIMIT, START, END, PAUSED, HOLD, REBUY],
        handler: stocking::create,
    },
    Command {
        name: "seckill.config",
        summary: "Changes the rules of a sale or of one item.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -2,
        access: Access::Write,
        is_fast: true,
        args: &[KEY, ITEM, IFVERSION, LIMIT, START, END, PAUSED, HOLD, REBUY],
        handler: stocking::config,
    },
    Command {
        name: "seckill.buy",
        summary: "Checks the user, takes the stock and records the order, all or nothing.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -3,
        access: Access::Grow,
        is_fast: true,
        args: &[KEY, BUYER, ORDER, BASKET, DATA, FORMAT],
        handler: ordering::buy,
    },
    Command {
        name: "seckill.check",
        summary: "Answers what a purchase would, without making it.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -3,
        access: Access::Read,
        is_fast: true,
        args: &[KEY, BUYER, ORDER, BASKET, DATA, FORMAT],
        handler: ordering::check,
    },
    Command {
        name: "seckill.import",
        summary: "Records an order that was won elsewhere, if there is stock for it.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -3,
        access: Access::Grow,
        is_fast: true,
        args: &[KEY, BUYER, ORDER, BASKET, DATA, FORMAT, TERMS],
        handler: ordering::import,
    },
    Command {
        name: "seckill.confirm",
        summary: "Marks an order as paid.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -2,
        access: Access::Write,
        is_fast: true,
        args: &[KEY, ORDER, USER, LATE, FORMAT],
        handler: ordering::confirm,
    },
    Command {
        name: "seckill.cancel",
        summary: "Ends an unpaid order and returns its stock, or voids an unknown order id.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -2,
        access: Access::Write,
        is_fast: true,
        args: &[KEY, ORDER, USER, FORMAT],
        handler: ordering::cancel,
    },
    Command {
        name: "seckill.refund",
        summary: "Ends a paid order and returns its stock.",
        complexity: PER_LINE,
        since: "0.1.0",
        arity: -2,
        access: Access::Write,
        is_fast: true,
        args: &[KEY, ORDER, USER, FORMAT],
        handler: ordering::refund,
    },
    Command {
        name: "seckill.sweep",
        summary: "Records one batch of overdue holds, as the module's timer does.",
        complexity: "O(N) where N is the number of holds recorded, 256 at most",
        since: "0.1.0",
        arity: 2,
        access: Access::Write,
        is_fast: false,
        args: &[KEY],
        handler: ordering::sweep,
    },
    Command {
        name: "seckill.info",
        summary: "Returns a sale's state, stock, counts and rules.",
        complexity: "O(1)",
        since: "0.1.0",
        arity: -2,
        access: Access::Read,
        is_fast: true,
        args: &[KEY, FORMAT],
        handler: reading::info,
    },
    Command {
        name: "seckill.items",
        summary: "Lists a sale's items with their stock and rules, oldest first.",
        complexity: PER_ENTRY,
        since: "0.1.0",
        arity: -2,
        access: Access::Read,
        is_fast: false,
        args: &[KEY, OFFSET, COUNT, FORMAT],
        handler: reading::items,
    },
    Command {
        name: "seckill.orders",
        summary: "Lists the orders of a sale, of a user or with an id, newest first.",
        complexity: PER_ENTRY,
        since: "0.1.0",
        arity: -2,
        access: Access::Read,
        is_fast: false,
        args: &[KEY, ORDER, USER, OFFSET, COUNT, FORMAT],
        handler: reading::orders,
    },
    Command {
        name: "seckill.events",
        summary: "Returns the events after a cursor, and the next cursor.",
        complexity: PER_ENTRY,
        since: "0.1.0",
        arity: -3,
        access: Access::Read,
        is_fast: false,
        args: &[KEY, positional("cursor", Kind::Text), COUNT, FORMAT],
        handler: reading::events,
    },
    Command {
        name: "seckill.apply",
        summary: "An internal command that carries a change to replicas and the AOF.",
        complexity: "O(N) where N is the size of the effect",
        since: "0.1.0",
        arity: 3,
        access: Access::Internal,
        is_fast: false,
        args: &[KEY, positional("effect", Kind::Text)],
        handler: internal::apply,
    },
    Command {
        name: "seckill.load",
        summary: "An internal command that carries part of a sale in a rewritten AOF.",
        complexity: "O(N) where N is the size of the chunk",
        since: "0.1.0",
        arity: 3,
        access: Access::Internal,
        is_fast: false,
        args: &[KEY, positional("chunk", Kind::Text)],
        handler: internal::load,
    },
];
