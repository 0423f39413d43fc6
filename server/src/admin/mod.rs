//! Server administration outside the API: the data folder, certificates, startup, backups,
//! checks for damage, and account recovery.

pub mod backup;
pub mod certificates;
pub mod data_folder;
pub mod integrity;
pub mod local_admin;
mod setup;
