//! What a release wrote to disk still opens, and what it promised its clients still holds. The
//! tests run on every release in `tests/fixtures`; `scripts/record-release` adds one.

mod contracts;
// These two need the fake clock, because tokens expire and old rows are pruned.
#[cfg(target_os = "linux")]
mod data_folder;
mod fixtures;
mod json_subset;
mod release;
mod upgrade;
#[cfg(target_os = "linux")]
mod worker_folder;
