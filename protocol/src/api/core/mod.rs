//! How operations are declared and listed, and the types that all areas share.

#[macro_use]
mod macros;

mod catalog;
mod common;
mod declaration;
mod input_schema;

pub use catalog::operations;
pub use common::*;
pub use declaration::*;
pub use input_schema::{Field, remove_null_type};
