//! Working copies and mirrors, with the machine's real git.

use std::path::PathBuf;
use std::process::Command;

use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Cleanup, Job, Repository, Submit, Workspace};
use prost::Message;
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::HelperSpec;
use super::context::WorkspaceContext;
use super::jobs::{cleanup, submit};
use super::working_copy::{FolderRecord, WorkingCopy};
use crate::data_dir::DataDir;
use crate::environment::Environment;
use crate::saved_state::{assert_round_trips, decode};

/// A data folder, with the bare repository `shop.git` in it as the project's origin.
struct Fixture {
    root: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let fixture = Self {
            root: tempfile::tempdir().unwrap(),
        };
        fixture.shell(
            "git config --global user.name Pat; git config --global user.email pat@example.com
             git init -q --bare -b main shop.git; git init -q -b main clone; cd clone
             git commit -q --allow-empty -m First; git push -q ../shop.git main",
        );
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    fn url(&self) -> String {
        self.path("shop.git").display().to_string()
    }

    fn mirror_name(&self) -> String {
        format!(
            "mirrors/shop-{}",
            hex::encode(&Sha256::digest(self.url())[..8])
        )
    }

    fn env(&self) -> Environment {
        Environment::from([
            ("HOME".to_owned(), self.path("").display().to_string()),
            ("PATH".to_owned(), std::env::var("PATH").unwrap()),
        ])
    }

    fn shell(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .env_clear()
            .envs(self.env())
            .current_dir(self.path(""));
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn context(&self, task: &str) -> WorkspaceContext {
        let data_dir = DataDir::new(&self.path("")).unwrap();
        WorkspaceContext::new(data_dir, task, self.env())
    }

    fn workspace(&self, task: &str) -> Workspace {
        let branch = Branch {
            name: format!("belay/{task}"),
            ..Branch::default()
        };
        Workspace {
            repository: Some(Repository {
                url: self.url(),
                ..Repository::default()
            }),
            checkout: Some(Checkout::Branch(branch)),
            ..Workspace::default()
        }
    }

    fn open(&self, task: &str) {
        WorkingCopy::open(&self.context(task), &self.workspace(task)).unwrap();
    }

    /// Creates a mirror and the worktree T1 as version 1 does, with a commit that is not pushed.
    fn create_version_1_worktree(&self) {
        let record =
            json!({"url": self.url(), "base": "main", "branch": "belay/T1", "whole": true});
        self.shell(&format!(
            "mkdir -p mirrors/worktrees; echo '{record}' > mirrors/worktrees/T1.json
             export GIT_DIR={mirror}.git; git init -q --bare; git remote add origin '{url}'
             git fetch -q; git worktree add -q --no-track -B belay/T1 work/T1 origin/main
             unset GIT_DIR; cd work/T1; touch committed; git add .; git commit -qm Work",
            mirror = self.mirror_name(),
            url = self.url(),
        ));
    }
}

#[test]
fn a_linked_worktree_of_version_1_gets_its_own_repository_and_keeps_its_work() {
    let fixture = Fixture::new();
    fixture.create_version_1_worktree();
    fixture.shell("cd work/T1; touch staged uncommitted; git add staged");

    fixture.open("T1");
    assert!(fixture.path("work/T1/.git").is_dir());
    assert_eq!(
        fixture.shell("git -C work/T1 status --short --branch"),
        "## belay/T1\nA  staged\n?? uncommitted"
    );

    let context = fixture.context("T1");
    assert!(
        cleanup::run(&context, &Cleanup::default()).is_err(),
        "unpushed work is kept"
    );
    let workspace = Some(fixture.workspace("T1"));
    let result = submit::run(
        &context,
        &Submit {
            workspace,
            message: "Rest".into(),
            ..Submit::default()
        },
    );
    assert_eq!(result.unwrap().verdict(), Verdict::Done);
    let published = fixture.shell("git -C shop.git ls-tree --name-only belay/T1");
    assert_eq!(published, "committed\nstaged\nuncommitted");

    cleanup::run(&context, &Cleanup::default()).unwrap();
    assert!(!context.folder().exists());
}

#[test]
fn a_deleted_worktree_of_version_1_gets_its_unpushed_commits_back() {
    let fixture = Fixture::new();
    fixture.create_version_1_worktree();
    std::fs::remove_dir_all(fixture.path("work/T1")).unwrap();

    // The second call reads the record that the first one saved.
    for _ in 0..2 {
        fixture.open("T1");
        assert!(fixture.path("work/T1/committed").exists());
    }
}

#[test]
fn a_worktree_record_of_version_1_is_read() {
    let saved = include_bytes!("../fixtures/v1/worktree-record.json");
    assert_round_trips::<FolderRecord>(saved);
    assert!(!decode::<FolderRecord>(saved).unwrap().has_own_repository);
}

#[test]
fn helper_specs_of_version_1_are_read() {
    let [job, checkout] = [
        include_bytes!("../fixtures/v1/job-spec.json").as_slice(),
        include_bytes!("../fixtures/v1/checkout-spec.json").as_slice(),
    ]
    .map(|saved| {
        assert_round_trips::<HelperSpec>(saved);
        decode::<HelperSpec>(saved).unwrap().work
    });

    let workspace = Workspace::decode(checkout.as_slice()).unwrap();
    assert_eq!(workspace.author, "coder");
    let request = Submit {
        workspace: Some(workspace),
        message: "Fix the total".into(),
        ..Submit::default()
    };
    assert_eq!(
        Job::decode(job.as_slice()).unwrap().work,
        Some(Work::Submit(request))
    );
}

#[test]
fn a_worktree_record_of_a_newer_version_is_an_error_and_the_folder_is_left_alone() {
    let fixture = Fixture::new();
    fixture.create_version_1_worktree();
    let context = fixture.context("T1");
    std::fs::write(context.state_file("json"), r#"{"version": 1000}"#).unwrap();

    let error = WorkingCopy::open(&context, &fixture.workspace("T1"))
        .err()
        .unwrap();
    assert!(
        error
            .message()
            .contains("saved by a newer version of Belay"),
        "{error:?}"
    );
    assert!(context.folder().join("committed").exists());
}
