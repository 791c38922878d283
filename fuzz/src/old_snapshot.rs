#![no_main]

use seckill_fuzz::OLD_SNAPSHOT;

libfuzzer_sys::fuzz_target!(init: OLD_SNAPSHOT.write_seeds(), |input: &[u8]| {
    (OLD_SNAPSHOT.run)(input);
});
