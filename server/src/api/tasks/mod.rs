//! The task operations: single tasks, plans of linked tasks, and their views.

mod assignees;
pub mod handlers;
mod links;
pub mod plans;
pub mod threads;
pub mod views;
pub mod wait;
