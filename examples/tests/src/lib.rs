//! Runs the programs that the examples and the guides are made of. Use it through `make`, which
//! installs and builds them first.

mod process;
mod shop;

use std::path::PathBuf;

pub use process::{Background, output};
pub use shop::Shop;

pub fn example(path: &str) -> PathBuf {
    testkit::repository().join("examples").join(path)
}

/// The `seckill` tool, as `make` names it in `SECKILL_TOOL`.
pub fn tool() -> PathBuf {
    let path = std::env::var_os("SECKILL_TOOL");
    path.expect("SECKILL_TOOL names the tool; make sets it")
        .into()
}
