//! The network edge: the listening socket, HTTP, gRPC and MCP. It parses requests and renders
//! replies, and decides nothing.

mod connection_limiter;
pub mod grpc;
pub mod http;
pub mod listener;
pub mod mcp;
