//! Uploading, listing, downloading and attaching files.

pub mod handlers;
pub mod transfers;
mod upload;
pub mod views;
