//! TODO

pub mod connection_limiter;
pub mod grpc;
pub mod http;
pub mod listener;
pub mod mcp;
