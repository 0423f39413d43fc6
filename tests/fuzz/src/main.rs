//! libFuzzer's entry points. Only `scripts/fuzz` links this file, so everything else is in the
//! library, where CI tests it.

#![no_main]

use belay_fuzz::SELECTED_TARGET;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(init: std::sync::LazyLock::force(&SELECTED_TARGET), |input: &[u8]| (SELECTED_TARGET.check)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    SELECTED_TARGET.mutate_buffer(data, size, max_size, seed, fuzzer_mutate)
});
