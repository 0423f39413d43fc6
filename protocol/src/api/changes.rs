//! What a task has changed in its project's repository, and how far that has got.

words! {
    /// How far a task's commit is on its way into the base branch.
    Landing {
        /// It is merged when a person asks.
        Unmerged = "unmerged",
        /// It is merged by itself once the task is verified.
        Pending = "pending",
        Queued = "queued",
        Merging = "merging",
        /// Its pull request is open.
        PullRequest = "pull_request",
        Merged = "merged",
    }
}

words! {
    Side {
        Old = "old",
        New = "new",
    }
}

inputs! {
    NewLineComment {
        /// The file's path in the repository.
        path: String,
        #[schemars(range(min = 1))]
        line: u32,
        /// Which side of the diff counts the line: `new` by default.
        side: Option<Side>,
        body: String,
    }
}

outputs! {
    /// What a task has changed in its project's repository.
    #[derive(Default)]
    TaskCode {
        branch: Option<String>,
        base: Option<String>,
        /// The last commit that passed the check. Reviews, dependent tasks and the merge use it.
        commit: Option<String>,
        /// The size of `GET /tasks/{task}/diff`.
        diff: Option<DiffSize>,
        /// Its address.
        pull_request: Option<String>,
        merge_commit: Option<String>,
    }

    DiffSize {
        files: u32,
        additions: u32,
        deletions: u32,
        /// The diff was over the limit, and its end is left out.
        cut: bool,
    }
}
