//! Counts a connection's work. Unlike time, these counts do not depend on the machine or its load.

use std::cell::Cell;

/// About this many of SQLite's steps take as long as a short statement.
const STEPS_PER_STATEMENT: u64 = 100;
/// Storing about this many bytes takes as long as a short statement.
const BYTES_PER_STATEMENT: u64 = 2048;

#[derive(Default)]
pub(super) struct Meter {
    statements: Cell<u64>,
    steps: Cell<u64>,
    bytes: Cell<u64>,
}

impl Meter {
    pub fn count_statement(&self, steps: u64) {
        self.statements.update(|count| count + 1);
        self.steps.update(|count| count + steps);
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.bytes.update(|count| count + bytes as u64);
    }

    /// The instructions that SQLite's virtual machine has run.
    pub fn steps(&self) -> u64 {
        self.steps.get()
    }

    /// All of the work, as a number of short statements.
    pub fn cost(&self) -> u64 {
        self.statements.get()
            + self.steps.get() / STEPS_PER_STATEMENT
            + self.bytes.get() / BYTES_PER_STATEMENT
    }

    pub fn reset(&self) {
        self.statements.set(0);
        self.steps.set(0);
        self.bytes.set(0);
    }
}
