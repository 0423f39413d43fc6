//! Notes and reflection.

mod notes;
mod reflection;
