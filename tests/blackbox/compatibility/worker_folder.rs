//! Today's worker takes over a release's worker folder, with the work that was left in it.

use super::release::{RELEASES, Release};
use crate::support::*;

/// Points the folder's git data at its new location. The recording ran in /srv/belay, and a
/// mirror is named for its repository's address, so git is told to translate that address.
const RELOCATE: &str = r#"
    git config --global "url.$PWD/.insteadOf" /srv/belay/
    sed -i "s|/srv/belay/|$PWD/|" builder/work/*/.git builder/mirrors/*/worktrees/*/gitdir
"#;

/// Starts today's server and worker on the release's folders.
async fn open_worker_folder(release: Release) -> (FakeClockServer, Worker) {
    let belay = release.open_data_folder().await;
    release.unpack("worker-folder.tar.gz", &belay.scratch, "builder");
    release.unpack("origin.tar.gz", &belay.scratch, "origin");
    belay.scratch.bash(RELOCATE);
    // The folder's worker.toml runs this script.
    belay
        .scratch
        .bash("echo 'echo finished > finished.txt' > builder/agent.sh");

    let plan = belay
        .worker("builder")
        .data_dir(belay.scratch.path("builder"));
    run(plan.command(&["set-url", &belay.url])).await.ok();
    let worker = plan.start_enrolled().await;
    (belay, worker)
}

async fn wait_for_merge(belay: &Belay, key: &str) {
    belay
        .wait_until(&format!("/tasks/{key}"), |task| task["landing"] == "merged")
        .await;
}

#[tokio::test]
async fn a_released_worker_folder_connects_and_delivers_its_unsent_journal_once() {
    for release in RELEASES {
        let (belay, worker) = open_worker_folder(release).await;
        let key = text(&release.manifest()["unsent_journal_task"]);
        let task = belay.wait_for_task_state(&key, "completed").await;
        assert_eq!(task["attempts"], 1);
        assert_eq!(task["summary"], "200");

        worker.restart().await;
        belay
            .wait_for_task_state(
                &belay
                    .create_task("Use the same lane again", "counter")
                    .await,
                "completed",
            )
            .await;
        let printed: Vec<_> = (1..=200).map(|number| number.to_string()).collect();
        assert_eq!(belay.output(&key).await, printed);
    }
}

#[tokio::test]
async fn unpublished_work_in_a_released_worktree_is_kept_submitted_and_merged() {
    for release in RELEASES {
        let (belay, _worker) = open_worker_folder(release).await;
        let queued = text(&release.manifest()["queued_merge_task"]);
        wait_for_merge(&belay, &queued).await;

        let key = text(&release.manifest()["unpublished_task"]);
        belay
            .post(&format!("/tasks/{key}/unblock"), json!({}))
            .await;
        belay.wait_for_task_state(&key, "completed").await;
        belay.post(&format!("/tasks/{key}/verify"), json!({})).await;
        belay.post(&format!("/tasks/{key}/merge"), json!({})).await;
        wait_for_merge(&belay, &key).await;

        let read = |file: &str| {
            belay
                .scratch
                .bash(&format!("git -C origin/shop.git show trunk:{file}"))
        };
        assert_eq!(read(&format!("{queued}.txt")), format!("from {queued}"));
        assert_eq!(read("committed.txt"), "committed, never pushed");
        assert_eq!(read("uncommitted.txt"), "never committed");
        assert_eq!(read("finished.txt"), "finished");
    }
}
