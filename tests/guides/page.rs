//! The parts of a page of the manual.

use std::fs;

use testkit::repository;

pub fn read(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

/// Each code block's language and text.
pub fn code_blocks(text: &str) -> Vec<(&str, &str)> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .map(|block| block.split_once('\n').unwrap())
        .collect()
}
