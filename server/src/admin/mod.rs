//! TODO

pub mod backup;
pub mod certificates;
pub mod data_folder;
pub mod local_admin;
pub mod setup;
