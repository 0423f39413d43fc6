//! Tasks: their lifecycle, lists and plans.

mod brief;
mod lifecycle;
mod lists;
mod models;
mod plans;
