#![no_main]

use seckill_fuzz::SHEET;

libfuzzer_sys::fuzz_target!(init: SHEET.write_seeds(), |input: &[u8]| {
    (SHEET.run)(input);
});
