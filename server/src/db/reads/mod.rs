//! Queries that join the tables of several areas. Nothing here writes.

pub mod visibility;
