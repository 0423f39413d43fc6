//! What agents keep from one piece of work to the next: notes, and what is still to be reflected on.

pub mod notes;
pub mod reflections;
