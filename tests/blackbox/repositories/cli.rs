//! The commands that an operator runs inside a checkout.

use super::*;

#[tokio::test]
async fn a_task_created_in_a_checkout_goes_to_its_project_and_is_merged_from_there() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.sh(
        &shop.clone,
        &format!(
            "mkdir deep; git remote set-url origin file://{}",
            shop.origin.display()
        ),
    );
    let inside = async |arguments: &[&str]| {
        let mut command = shop.command(arguments);
        command.current_dir(shop.clone.join("deep"));
        run(command).await
    };
    assert_contains(
        &inside(&["project", "create", "shop", "--repo", "/nowhere"])
            .await
            .failed(),
        "no worker can use",
    );
    let edited = inside(&[
        "project",
        "edit",
        "shop",
        "--repo",
        "../../shop.git",
        "--check",
        "sh test.sh",
    ])
    .await
    .ok();
    assert_contains(
        &edited,
        "coder-worker can reach the repository, on the branch trunk",
    );

    assert_contains(
        &inside(&["task", "create", "Fix it", "-a", "coder", "--wait"])
            .await
            .ok(),
        "The check passed.",
    );
    assert_contains(&inside(&["task", "show", "T1"]).await.ok(), "belay/T1");
    assert_eq!(
        inside(&["task", "diff", "T1"]).await.ok(),
        shop.diff("T1").await
    );
    inside(&["task", "comment", "T1", "Why?", "--on", "total.sh:1"])
        .await
        .ok();
    inside(&["task", "wait", "T1"]).await.ok();
    assert_contains(&shop.prompt("coder", "T1", 2), "`total.sh:1`: Why?");
    assert_contains(
        &inside(&["task", "merge", "T1", "--wait"]).await.ok(),
        "T1 is merged",
    );
    assert_eq!(
        shop.cli(&["task", "create", "Elsewhere", "--json"])
            .await
            .json()["project"],
        "default"
    );
}

#[tokio::test]
async fn up_offers_the_checkout_that_it_is_run_in() {
    let shop = ShopFixture::start().await;
    let port = Port::reserve();
    let data_dir = shop.scratch.path("up");
    let belay = |arguments: &[&str]| {
        let mut command = shop.scratch.belay(arguments);
        command
            .arg("--data-dir")
            .arg(&data_dir)
            .current_dir(&shop.clone);
        enable_dispatch_check(&mut command);
        command
    };
    let up = || Running::start(belay(&["up", "--no-browser", "--listen", &port.address()]));
    let mut first = up();
    first
        .wait_for_line("belay project create shop --repo .")
        .await;
    run(belay(&["project", "create", "shop", "--repo", "."]))
        .await
        .ok();
    assert_eq!(
        run(belay(&["task", "create", "Fix it", "--json"]))
            .await
            .json()["project"],
        "shop"
    );
    first.interrupt().await;
    up().wait_for_line("go to the project shop").await;
}
