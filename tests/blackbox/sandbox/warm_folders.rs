//! A warm folder is set up as its tasks run, in the sandbox or outside, and serves only such tasks.

use super::stand_ins::*;
use super::*;

#[tokio::test]
async fn a_warm_folder_serves_only_tasks_that_are_confined_as_its_set_up_was() {
    let belay = Belay::start().await;
    let registry = StandIn::start(OUTSIDE).await;
    let builder = belay
        .worker("box")
        .sandbox(json!({ "allow_hosts": [registry.address] }));
    let shop = SandboxFixture::start_on(belay, builder).await;
    shop.add_agent("boxed", "auto").await;
    let setup = shop.script_command(
        "setup",
        &format!(
            r#"if [ -e "$SCRATCH/shop.git" ]; then place=outside; else place=inside; fi
               echo $place > "$PWD/place"; echo "cat $PWD/place" > "$HOME/tool"
               [ $place = outside ] || {{
                   exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}
                   printf 'GET {}/ HTTP/1.1\r\n\r\n' >&3; read -r _ <&3
               }}"#,
            registry.url
        ),
    );
    let check = r#"[ ! -e "$HOME/left" ] && sh "$HOME/tool" && case $PWD in *merging-*) touch "$HOME/left"; rm "$HOME/tool" ;; esac"#;
    shop.create_project(json!({ "warm": 2, "setup": setup, "check": check }))
        .await;
    assert_eq!(shop.wait_for_warm_folders("shop", 2).await["sandboxed"], 2);
    assert_eq!(
        shop.get("/projects/shop").await["allow_hosts"],
        json!([registry.address])
    );

    let for_boxed = json!({ "project": "shop", "assignee": "boxed" });
    for file in ["a", "b"] {
        let work =
            format!(r#"[ "$(sh ~/tool)" = inside ]; [ ! -e "$SCRATCH/shop.git" ]; touch {file}"#);
        let key = shop.complete_task(for_boxed.clone(), &[&work]).await;
        assert_not_contains(&shop.activity_text(&key).await, "Running the set-up");
        let by_hand = shop
            .cli(&["task", "exec", &key, "--", "sh", "-c", "pwd -P; cat place"])
            .await;
        let printed = by_hand.ok();
        assert_contains(&printed, "/work/warm-");
        assert_contains(&printed, "inside");
        shop.land(&key).await;
        let has_set_up = shop
            .activity_text(&key)
            .await
            .contains("Running the set-up");
        assert_eq!(
            has_set_up,
            file == "a",
            "only the first merge sets up its folder"
        );
    }

    shop.wait_for_warm_folders("shop", 2).await;
    let work = r#"[ "$(cat place)" = outside ]; [ -e "$SCRATCH/shop.git" ]"#;
    let cold = shop.complete_task(in_shop(), &[work]).await;
    assert_not_contains(&shop.activity_text(&cold).await, "warm folder");
    shop.wait_until("/projects/shop", |project| {
        let folders = &project["warm_folders"][0];
        folders["ready"] == 2 && folders["sandboxed"] == 1
    })
    .await;
    let warm = shop.complete_task(in_shop(), &[work]).await;
    assert_contains(&shop.activity_text(&warm).await, "in a warm folder");
}
