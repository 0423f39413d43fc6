//! Mutations that suit any format.

use fastrand::Rng;

/// Inserts one of the format's `words` or a random byte, or deletes or repeats a range.
pub fn bytes(input: &mut Vec<u8>, words: &[&str], rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    let end = input.len().min(at + rng.usize(1..8));
    let (replaced, replacement) = match rng.u8(..6) {
        0 => (at..end, Vec::new()),
        1 => (at..at, input[at..end].to_vec()),
        2 => (at..input.len().min(at + 1), vec![rng.u8(..)]),
        _ => (
            at..at,
            rng.choice(words)
                .map_or(vec![rng.u8(..)], |word| word.as_bytes().to_vec()),
        ),
    };
    input.splice(replaced, replacement);
}
