//! The machines and the bytes: workers, their command logs and journal cursors, blobs and files.

pub mod blob_store;
pub mod blobs;
pub mod bucket;
pub mod commands;
pub mod disks;
pub mod files;
pub mod jobs;
pub mod join_tokens;
pub mod journals;
pub mod transfers;
pub mod workers;
