//! The deadlines by which the server notices work that has stalled.

use super::common::Nothing;

operations! {
    /// Shows the organization's deadlines.
    GetDeadlines "get_deadlines": Get "/deadlines" (Nothing) -> Deadlines, for People;

    /// Changes the organization's deadlines. What you leave out stays as it is.
    UpdateDeadlines "update_deadlines": Patch "/deadlines" (DeadlineChanges) -> Deadlines, for Admins;
}

inputs! {
    #[derive(Default)]
    DeadlineChanges {
        start_seconds: Option<u32>,
        silence_seconds: Option<u32>,
        task_seconds: Option<u32>,
        offline_seconds: Option<u32>,
    }
}

outputs! {
    /// The first three count only while the worker is awake and connected, and no person is awaited.
    Deadlines {
        /// An agent whose start has no receipt by then fails.
        start_seconds: u32,
        /// A run that prints nothing for this long is put before a person. It is not stopped.
        silence_seconds: u32,
        /// A task whose runs add up to this is stopped and blocked.
        task_seconds: u32,
        /// Work on a worker that is offline for this long is put before a person.
        offline_seconds: u32,
    }
}
