//! Tasks: their lifecycle, lists and plans.

mod lifecycle;
mod lists;
mod plans;
