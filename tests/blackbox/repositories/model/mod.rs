//! The git model test. Agents run random git commands while the base branch is pushed, force-pushed
//! and made unreachable, and the whole worker is killed. A fresh clone must then have each merged
//! task's content once, and nothing else.

mod checker;
mod driver;
mod plan;
mod world;

use std::collections::BTreeMap;

use self::checker::{Kind, check_origin, check_result};
use self::driver::Driver;
use self::plan::Plan;
use self::world::World;
use crate::support::*;

fn number_from_env(name: &str) -> Option<u64> {
    let number = std::env::var(name).ok()?.parse();
    Some(number.unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test]
async fn random_git_work_lands_exactly_once_under_faults() {
    let seed = number_from_env("SEED").unwrap_or(1);
    let task_count = number_from_env("TASKS").unwrap_or(8);
    println!("SEED={seed} TASKS={task_count}");
    let plan = Plan::draw(seed, task_count as usize);
    for task in &plan.tasks {
        println!("{task:?}");
    }

    let world = World::start().await;
    let violations = Driver::play(&world, &plan).await;
    if !violations.is_empty() {
        print_history(&world.belay, &plan).await;
    }
    assert!(
        violations.is_empty(),
        "SEED={seed} TASKS={task_count}: {violations:#?}"
    );
}

async fn print_history(belay: &Belay, plan: &Plan) {
    for task in &plan.tasks {
        for entry in belay.activity(&task.key).await {
            println!("{} {} {}", task.key, entry["at"], entry["text"]);
        }
    }
    let graph = "git -C origin.git log --all --graph --oneline --decorate --name-status";
    println!("{}", belay.scratch.bash(graph));
}

/// An origin in which T1 was merged correctly and T2 was not merged, with their ledgers.
fn create_correct_origin() -> std::sync::Arc<Scratch> {
    let scratch = Scratch::new();
    scratch.bash(
        r"mkdir ledger
          printf 'keep person.0\nkeep person.1\npurge person.1\n' > ledger/person
          printf 'keep T1.1\nremove T1.2\npurge T1.3\n' > ledger/T1
          echo keep T2.1 > ledger/T2
          git init -q --bare -b trunk origin.git; git init -q -b trunk work; cd work
          echo person.0 > shared; echo T1.1 > kept; echo T1.2 > removed
          git add -A; git commit -qm Add; git rm -q removed; git commit -qm Remove; git tag correct",
    );
    scratch
}

#[test]
fn the_checker_reports_each_planted_violation() {
    let scratch = create_correct_origin();
    let merged = BTreeMap::from([("T1".to_owned(), "task".to_owned())]);
    let cases: &[(&str, &[Kind])] = &[
        ("true", &[]),
        ("rm kept", &[Kind::Missing]),
        ("rm shared", &[Kind::Missing]),
        ("cp kept copy", &[Kind::Duplicated]),
        ("echo T2.1 > new", &[Kind::Unmerged]),
        ("echo T2.1 > new; save; rm new", &[Kind::Unmerged]),
        ("echo T1.2 > new", &[Kind::Removed]),
        ("echo T1.3 > new; save; rm new", &[Kind::Purged]),
        ("git switch -q task; echo T1.3 > new", &[Kind::Purged]),
        (
            "echo person.1 > new; save; rm new",
            &[Kind::ForcePushedAway],
        ),
        ("echo check.1 >> shared", &[Kind::CheckOutput]),
        ("echo '<<<<<<< HEAD' >> shared", &[Kind::ConflictMarker]),
        ("echo T1.4 > new", &[Kind::Unknown]),
    ];
    for (change, expected) in cases {
        scratch.bash(&format!(
            "cd work; git switch -qC task correct; git switch -qC trunk correct
             save() {{ git add -A; git commit -q --allow-empty -m Plant; }}
             {change}; save; git push -qf ../origin.git trunk task"
        ));
        let violations = check_origin(&scratch, &merged);
        let kinds: Vec<_> = violations.iter().map(|violation| violation.0).collect();
        assert_eq!(kinds, *expected, "{change}");
    }

    for (diff, expected) in [
        ("+++ b/kept\n+T1.1\n", None),
        ("", Some(Kind::EmptyResult)),
        ("+T1.1\n+T2.1\n", Some(Kind::WrongDiff)),
        ("-person.0\n", Some(Kind::WrongDiff)),
    ] {
        let kind = check_result(&scratch, "T1", diff).map(|violation| violation.0);
        assert_eq!(kind, expected, "{diff}");
    }
}
