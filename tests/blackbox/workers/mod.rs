//! Workers and their supervisors: joining, running agents side by side, and dying without loss.

mod configuration;
mod joining;
mod lanes;
mod supervisor;
mod survival;
