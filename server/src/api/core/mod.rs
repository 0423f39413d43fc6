//! What all operations share: the handler registry, the request pipeline, and the metrics endpoint.

pub mod metrics;
pub mod registry;
pub mod request;
