//! Who takes part, and what each claims to get right.

use crate::on_redis::{Store, Technique};
use crate::techniques as how;

/// A run fails when a contender breaks its promise. Other faults are only counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Nothing,
    /// It never oversells.
    Stock,
    /// Nobody wins twice.
    Repeats,
    Both,
}

impl Promise {
    pub fn guards_stock(self) -> bool {
        matches!(self, Self::Stock | Self::Both)
    }

    pub fn checks_repeats(self) -> bool {
        matches!(self, Self::Repeats | Self::Both)
    }
}

pub enum Driver {
    Rust(Technique),
    /// The contender's name in `Driver.java`.
    Java(&'static str),
}

impl Driver {
    pub fn language(&self) -> &'static str {
        match self {
            Self::Rust(_) => "Rust",
            Self::Java(_) => "Java",
        }
    }
}

pub struct Contender {
    pub name: &'static str,
    pub promise: Promise,
    pub driver: Driver,
}

pub const MODULE: &str = "SECKILL.BUY";

#[rustfmt::skip]
pub fn all() -> Vec<Contender> {
    use Promise::{Both, Nothing, Repeats, Stock};
    use Store::{Counter, Items, Sale, Tokens};

    let rust = |store, buy| Driver::Rust(Technique { store, buy });
    let java = Driver::Java;
    let table = [
        (MODULE, Both, rust(Sale, how::seckill)),
        ("GET, then DECR", Nothing, rust(Counter, how::get_then_decr)),
        ("LPOP from a list of tokens", Stock, rust(Tokens, how::pop_token)),
        ("INCREX", Stock, rust(Counter, how::increx)),
        ("Lua on a string", Stock, rust(Counter, how::lua_on_string)),
        ("Lua on a hash of items", Stock, rust(Items, how::lua_on_hash)),
        ("Lua with dedup", Both, rust(Counter, how::lua_with_dedup)),
        ("Lua with dedup and XADD", Both, rust(Counter, how::lua_with_xadd)),
        ("Compare-and-set in Lua", Both, rust(Counter, how::compare_and_set)),
        ("WATCH", Both, rust(Counter, how::watch)),
        ("Mutex in the application", Both, rust(Counter, how::mutex)),
        ("SET NX lock", Both, rust(Counter, how::set_nx_lock)),
        (MODULE, Both, java("seckill")),
        ("MariaDB, unguarded", Repeats, java("unguarded")),
        ("MariaDB, version column", Both, java("version-column")),
        ("MariaDB, SELECT FOR UPDATE", Both, java("select-for-update")),
        ("MariaDB, conditional UPDATE", Both, java("conditional-update")),
        ("Redisson lock + MariaDB", Both, java("redisson")),
        ("Curator lock + MariaDB", Both, java("curator")),
    ];
    table.into_iter().map(|(name, promise, driver)| Contender { name, promise, driver }).collect()
}
