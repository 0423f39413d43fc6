//! libFuzzer's entry points. Only `scripts/fuzz` builds this file, so all else is in the library, where CI sees it.

#![no_main]

use belay_fuzz::CHOSEN;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(init: std::sync::LazyLock::force(&CHOSEN), |input: &[u8]| (CHOSEN.check)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    CHOSEN.mutate_buffer(data, (size, most), seed, fuzzer_mutate)
});
