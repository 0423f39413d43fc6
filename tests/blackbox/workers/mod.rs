//! Workers and their supervisors: enrollment, configuration, running agents in parallel, and crash
//! recovery.

mod capabilities;
mod configuration;
mod crash_recovery;
mod duplicates;
mod enrollment;
mod enrollment_commands;
mod lanes;
mod supervisor;
