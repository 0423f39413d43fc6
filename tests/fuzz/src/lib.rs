//! The properties of Belay's parsers. Each is a function of any bytes, which panics if the property
//! fails.
//!
//! The tests here run each property on its seeds, mutated deterministically. `scripts/fuzz` runs it
//! on libFuzzer's inputs.

mod adapters;
mod cursors;
mod frames;
mod journal;
mod mentions;
mod mutate;
mod search;

use std::path::PathBuf;
use std::sync::LazyLock;

use belay_worker::adapters::RuntimeKind;
use fastrand::Rng;

pub struct Target {
    name: &'static str,
    pub check: fn(&[u8]),
    /// Valid inputs, and inputs that once failed.
    seeds: fn() -> Vec<Vec<u8>>,
    /// Applies one format-aware mutation.
    mutate: fn(&mut Vec<u8>, &mut Rng),
}

/// Lists the targets, and defines a test for each with the given number of cases.
macro_rules! targets {
    ($($name:ident: $module:ident $(($kind:expr))?, $cases:literal;)+) => {
        static TARGETS: &[Target] = &[$(Target {
            name: stringify!($name),
            check: |input| $module::check($($kind,)? input),
            seeds: || $module::seeds($($kind)?),
            mutate: $module::mutate,
        }),+];

        #[cfg(test)]
        mod properties {
            $(
                #[test]
                fn $name() {
                    super::Target::named(stringify!($name)).unwrap().check_seeded($cases);
                }
            )+
        }
    };
}

targets! {
    journal: journal, 48;
    frames: frames, 1000;
    claude: adapters(RuntimeKind::Claude), 64;
    codex: adapters(RuntimeKind::Codex), 64;
    acp: adapters(RuntimeKind::Acp), 64;
    command: adapters(RuntimeKind::Command), 64;
    mentions: mentions, 1000;
    cursors: cursors, 1000;
    search: search, 1000;
}

/// The target that `FUZZ_TARGET` names. Its seeds are written to `FUZZ_CORPUS`. If the variable is
/// not set, this lists the targets and exits.
pub static SELECTED_TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = std::env::var("FUZZ_TARGET") else {
        for target in TARGETS {
            println!("{}", target.name);
        }
        std::process::exit(0);
    };
    let target = Target::named(&name).unwrap_or_else(|| panic!("there is no target `{name}`"));
    let corpus =
        PathBuf::from(std::env::var_os("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder"));
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed)
            .expect("the corpus can be written");
    }
    target
});

impl Target {
    fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// Mutates the first `size` bytes, with the target's mutator or with libFuzzer's, and returns
    /// the new size.
    pub fn mutate_buffer(
        &self,
        buffer: &mut [u8],
        size: usize,
        max_size: usize,
        seed: u32,
        libfuzzer_mutate: fn(&mut [u8], usize, usize) -> usize,
    ) -> usize {
        let mut rng = Rng::with_seed(seed.into());
        if rng.bool() {
            return libfuzzer_mutate(buffer, size, max_size);
        }
        let mut input = buffer[..size].to_vec();
        (self.mutate)(&mut input, &mut rng);
        input.truncate(max_size);
        buffer[..input.len()].copy_from_slice(&input);
        input.len()
    }

    #[cfg(test)]
    fn check_seeded(&self, cases: usize) {
        let seeds = (self.seeds)();
        let mut rng = Rng::with_seed(1);
        let mutated = seeds.iter().cycle().take(cases).cloned().map(|mut input| {
            for _ in 0..rng.usize(1..12) {
                (self.mutate)(&mut input, &mut rng);
            }
            input
        });
        for input in seeds.iter().cloned().chain(mutated) {
            let passed = std::panic::catch_unwind(|| (self.check)(&input)).is_ok();
            assert!(
                passed,
                "the property fails for b\"{}\"",
                input.escape_ascii()
            );
        }
    }
}
