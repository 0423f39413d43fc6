//! Workers and their supervisors: joining, running agents side by side, and dying without loss.

mod capabilities;
mod configuration;
mod crash_recovery;
mod enrollment;
mod enrollment_commands;
mod lanes;
mod supervisor;
