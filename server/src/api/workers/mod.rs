//! Operations that enroll and manage workers. Workers themselves talk to `worker_link`.

pub mod enrollment;
pub mod handlers;
