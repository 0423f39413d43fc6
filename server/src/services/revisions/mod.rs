//! What a task's revisions mean: what its merge lands, who may merge it, and what is said about it.

pub mod landing;
pub mod merge_approval;
pub mod messages;
pub mod stack;
