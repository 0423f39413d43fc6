//! Whatever state an agent leaves git in, its work is all in the revision, or it is told what to fix.

use super::*;

/// Leaves the branches `side` and the task's own with conflicting commits.
const DIVERGE: &str = "git switch -qc side; echo side > notes.txt; git commit -qam Side
    git switch -q -; echo mine > notes.txt; git commit -qam Mine";

#[tokio::test]
async fn work_that_git_hides_or_holds_elsewhere_is_published() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("mkdir app docs; echo a > app/a; echo d > docs/d");
    shop.add_coder().await;
    shop.create_project(json!({})).await;
    let case = |name, work, expect| Case {
        name,
        work,
        expect,
        ..Case::default()
    };
    let edited = "has notes.txt mine; changed notes.txt";
    shop.check_cases(&[
        case("assume-unchanged", "git update-index --assume-unchanged notes.txt; echo mine > notes.txt", edited),
        case("skip-worktree", "git update-index --skip-worktree notes.txt; echo mine > notes.txt", edited),
        case("sparse checkout", "git sparse-checkout set app; echo b > app/a", "changed app/a"),
        case("sparse index", "git sparse-checkout set --sparse-index app; echo b > app/a", "changed app/a"),
        case(
            "detached HEAD",
            "git switch -q --detach; echo mine > notes.txt; git commit -qam Mine; echo b > b",
            "changed 'b notes.txt'",
        ),
        case("another branch", "git switch -qc feature; echo mine > notes.txt; git commit -qam Mine", edited),
        case("a local base branch", "git switch -q trunk; echo mine > notes.txt; git commit -qam Mine", edited),
        case("staged, then edited", "echo draft > notes.txt; git add .; echo mine > notes.txt", edited),
        case("intent to add", "echo b > b; git add -N b", "has b b"),
        case("deleted .git", "echo mine > notes.txt; git commit -qam Mine; rm -rf .git", edited),
        case("new .git", "rm -rf .git; git init -q; git fetch -q $SCRATCH/shop.git trunk; git reset -q FETCH_HEAD; echo mine > notes.txt", edited),
        case("deleted index", "echo mine > notes.txt; rm .git/index", edited),
        case("shallow fetch", "git fetch -q --depth 1 file://$SCRATCH/shop.git trunk; echo mine > notes.txt", edited),
        case(
            "settings that hide changes",
            "git config status.showUntrackedFiles no; git config core.fileMode false; echo b > b; chmod +x test.sh",
            "changed 'b test.sh'",
        ),
        case(
            "a replaced object",
            "echo mine > notes.txt; git commit -qam Mine; git replace HEAD HEAD~",
            edited,
        ),
        case(
            "a branch that the agent pushed",
            "echo draft > notes.txt; git commit -qam Draft; git push -q origin HEAD; echo mine > notes.txt",
            edited,
        ),
    ])
    .await;
}

#[tokio::test]
async fn work_that_would_be_left_out_goes_back_to_the_agent() {
    let shop = ShopFixture::with_project(json!({})).await;
    let edited = "has notes.txt mine; changed notes.txt";
    shop.check_cases(&[
        Case {
            name: "stash",
            work: "echo mine > notes.txt; git stash -q",
            told: &["git stash pop"],
            fix: "git stash pop -q",
            expect: edited,
        },
        Case {
            name: "a branch that the agent left",
            work: "git switch -qc feature; echo mine > notes.txt; git commit -qam Mine; git switch -q -",
            told: &["feature", "left out"],
            fix: "git merge -q feature",
            expect: edited,
        },
        Case {
            name: "HEAD behind the task's branch",
            work: "echo mine > notes.txt; git commit -qam Mine; git switch -q --detach HEAD~",
            told: &["left out"],
            fix: "git switch -q belay/$BELAY_TASK",
            expect: edited,
        },
        Case {
            name: "another worktree",
            work: "git worktree add -q --detach $SCRATCH/second; echo mine > $SCRATCH/second/notes.txt",
            told: &["second", "git worktree remove"],
            fix: "cp $SCRATCH/second/notes.txt .; git worktree remove --force $SCRATCH/second",
            expect: edited,
        },
        Case {
            name: "orphan branch",
            work: "git checkout -q --orphan fresh; echo mine > notes.txt; git commit -qam Mine",
            told: &["share no history"],
            fix: "git reset -q --soft origin/trunk",
            expect: edited,
        },
        Case {
            name: "a deleted branch",
            work: "echo mine > notes.txt; git commit -qam Mine; git update-ref -d HEAD",
            told: &["git reset --soft"],
            fix: "git reset -q --soft origin/trunk",
            expect: edited,
        },
        Case {
            name: "unfinished rebase",
            work: &format!("{DIVERGE}; git rebase side || true"),
            told: &["rebase is still in progress"],
            fix: "git rebase --abort; git branch -qD side",
            expect: edited,
        },
        Case {
            name: "unfinished merge",
            work: &format!("{DIVERGE}; git merge side || true"),
            told: &["Conflict markers", "notes.txt"],
            fix: "echo mine > notes.txt",
            expect: edited,
        },
        Case {
            name: "unfinished cherry-pick",
            work: &format!("{DIVERGE}; git cherry-pick side || true; git branch -qD side"),
            told: &["Conflict markers", "notes.txt"],
            fix: "echo mine > notes.txt",
            expect: edited,
        },
        Case {
            name: "unfinished bisection",
            work: "echo mine > notes.txt; git bisect start",
            told: &["git bisect"],
            fix: "git bisect reset",
            expect: edited,
        },
    ])
    .await;
}

#[tokio::test]
async fn any_name_mode_and_kind_of_file_is_published_as_it_is() {
    // The protected paths make git read every name as a path to match.
    let shop =
        ShopFixture::with_project(json!({ "protected_paths": ["/ci/"], "check": "true" })).await;
    let case = |name, work, expect| Case {
        name,
        work,
        expect,
        ..Case::default()
    };
    let each = |names: &str, command: &str| format!("for name in {names}; do {command}; done");
    let (write, read) = (r#"echo x > "./$name""#, r#"has "./$name" x"#);
    let odd = r#"'a b' -rf '*' '字.txt' '"q"' 'back\slash' $'new\nline' $'tab\t' HEAD"#;
    let not_utf8 = r"$'caf\xe9' $'caf\xe8'";
    let magic = "':!x' ':(glob)y' ':z'";
    shop.check_cases(&[
        case("odd names", &each(odd, write), &each(odd, read)),
        case(
            "names like pathspecs",
            &each(magic, write),
            &each(magic, read),
        ),
        #[cfg(target_os = "linux")]
        case(
            "names that are not UTF-8",
            &each(not_utf8, write),
            &each(not_utf8, read),
        ),
        case(
            "modes and symlinks",
            "chmod +x total.sh; ln -s /nowhere dangling; ln -sf total.sh notes.txt; mkfifo pipe",
            "test -x total.sh; is $(readlink dangling) /nowhere; is $(readlink notes.txt) total.sh",
        ),
        case(
            "a file that becomes a folder",
            "rm notes.txt total.sh; mkdir notes.txt; echo x > notes.txt/x",
            "has notes.txt/x x; not test -e total.sh",
        ),
        case(
            "ignored files",
            "mkdir build; echo x > build/left; echo x > build/forced; git add -f build/forced",
            "changed build/forced",
        ),
    ])
    .await;
}
