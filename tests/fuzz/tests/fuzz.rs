//! The fuzz targets on seeded mutations of valid input. `make fuzz` runs them with coverage.

use std::panic::catch_unwind;

use fastrand::Rng;
use seckill_fuzz_targets::{self as targets, Target};
use serde_json::Value;

const ROUNDS: u64 = 800;

/// Values at the edges of what the parser and the decoder take.
const EDGES: [&[u8]; 12] = [
    b"\0",
    b"\r\n",
    b"-",
    b"0",
    b"9223372036854775807",
    b"NONE",
    b"\xc2\x85",
    b"\xe6\x89",
    b"\xfe",
    b"\x7f",
    b"\xff\xff\xff\xff\x0f",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
];

fn mutate(input: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    let span = |length: usize| at..input.len().min(at + length);
    let old = input.get(at).copied().unwrap_or_default();
    let (replaced, bytes) = match rng.u8(..7) {
        0 => (span(1), vec![rng.u8(..)]),
        1 => (span(1), vec![old ^ 1 << rng.u8(..8)]),
        2 => (span(1), vec![old.wrapping_add_signed(rng.i8(-2..=2))]),
        3 => (span(rng.usize(1..24)), Vec::new()),
        4 => (
            span(rng.usize(..2)),
            EDGES[rng.usize(..EDGES.len())].to_vec(),
        ),
        5 => (
            span(0),
            donor
                .iter()
                .skip(rng.usize(..donor.len()))
                .take(rng.usize(1..48))
                .copied()
                .collect(),
        ),
        _ => (at..input.len(), Vec::new()),
    };
    input.splice(replaced, bytes);
}

fn fuzz(target: &Target) {
    let seeds = (target.seeds)();
    assert!(
        seeds.iter().all(|seed| (target.run)(seed)),
        "a seed is refused"
    );
    let mut accepted = 0;
    for round in 0..ROUNDS {
        let mut rng = Rng::with_seed(round);
        let mut input = seeds[rng.usize(..seeds.len())].clone();
        for _ in 0..rng.u8(1..=2) {
            mutate(&mut input, &seeds[rng.usize(..seeds.len())], &mut rng);
        }
        let verdict = catch_unwind(|| (target.run)(&input));
        let verdict = verdict
            .unwrap_or_else(|_| panic!("round {round} fails on \"{}\"", input.escape_ascii()));
        accepted += u64::from(verdict && !seeds.contains(&input));
    }
    // Mutations that all fail at the first byte, or all pass, would show nothing.
    assert!(
        (ROUNDS / 100..ROUNDS * 3 / 4).contains(&accepted),
        "{accepted} were accepted"
    );
}

fn tokens(arguments: &Value) -> Vec<&str> {
    let each = arguments.as_array().into_iter().flatten();
    let own = |it| Value::as_str(Value::get(it, "token")?);
    each.flat_map(|it| own(it).into_iter().chain(tokens(&it["arguments"])))
        .collect()
}

/// No fuzzer would guess a word that its seeds lack.
#[test]
fn the_seeds_have_every_command_and_option() {
    let seeds = (targets::ARGUMENTS.seeds)().join(&0xff);
    let seeds = String::from_utf8_lossy(&seeds);
    let words = Vec::from_iter(seeds.split(char::REPLACEMENT_CHARACTER));
    let manifest = seckill::manifest();
    let commands = manifest.as_object().unwrap().iter();
    for (name, command) in commands.filter(|(_, it)| it["arguments"][0]["type"] == "key") {
        let name = name.trim_start_matches("SECKILL.");
        for word in tokens(&command["arguments"]).into_iter().chain([name]) {
            assert!(words.contains(&word), "no seed has {word}");
        }
    }
}

#[test]
fn no_arguments_break_a_sale() {
    fuzz(&targets::ARGUMENTS);
}

#[test]
fn no_effect_breaks_a_sale() {
    fuzz(&targets::EFFECT);
}

#[test]
fn no_snapshot_breaks_a_sale() {
    fuzz(&targets::SNAPSHOT);
}

#[test]
fn no_snapshot_of_an_earlier_format_breaks_a_sale() {
    fuzz(&targets::OLD_SNAPSHOT);
}

#[test]
fn no_file_breaks_the_sheet_reader() {
    fuzz(&targets::SHEET);
}
