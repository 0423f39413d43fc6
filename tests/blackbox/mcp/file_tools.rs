//! The tools that upload and download files.

use super::*;

#[tokio::test]
async fn file_paths_are_resolved_by_the_bridge_and_never_by_the_server() {
    let belay = Belay::start().await;
    let [mut stdio, mut http] = Client::over_each_transport(&belay, &belay.token);
    let path = belay.scratch.path("notes.txt");
    let long = "登录\n".repeat(5000);
    std::fs::write(&path, &long).unwrap();
    let file = stdio.call("upload_file", json!({ "path": path })).await["id"].clone();
    stdio
        .call("download_file", json!({ "file": file, "path": "copies/" }))
        .await;
    assert_eq!(belay.scratch.read("copies/notes.txt"), long);

    assert!(
        http.call_for_text("upload_file", json!({ "path": path }), true)
            .await
            .contains("Pass `text`")
    );
    http.call_for_text(
        "download_file",
        json!({ "file": file, "path": belay.scratch.path("planted") }),
        true,
    )
    .await;
    assert!(!belay.scratch.path("planted").exists());
    let first = http.call("download_file", json!({ "file": file })).await;
    let second = http
        .call(
            "download_file",
            json!({ "file": file, "offset": first["next_offset"] }),
        )
        .await;
    assert_eq!(
        (
            text(&first["text"]) + &text(&second["text"]),
            &second["next_offset"]
        ),
        (long, &Value::Null)
    );

    let binary = http
        .call("upload_file", json!({ "name": "zero", "text": "\0" }))
        .await;
    assert!(
        http.call_for_text("download_file", json!({ "file": binary["id"] }), true)
            .await
            .contains("not text")
    );
}

#[tokio::test]
async fn an_agents_file_tools_stay_inside_its_folder_and_wait_through_an_outage() {
    let belay = Belay::start().await;
    let path = |relative| belay.scratch.path(relative);
    for name in ["folder", "temporary"] {
        std::fs::create_dir(path(name)).unwrap();
    }
    for name in ["folder/mine", "private"] {
        std::fs::write(path(name), name).unwrap();
    }
    std::os::unix::fs::symlink(path(""), path("folder/link")).unwrap();
    let mut bridge = Client::over_stdio(&belay, &run_token(&belay).await);
    bridge
        .current_dir(path("folder"))
        .env("BELAY_RUN", "a-run")
        .env("TMPDIR", path("temporary"));
    let mut client = Client::start(bridge);

    belay.kill();
    let call = client
        .send(
            "callTool",
            json!({ "name": "upload_file", "arguments": { "path": "mine" } }),
        )
        .await;
    client.tool_names().await;
    belay.restart().await;
    assert_eq!(client.reply(call).await["result"]["isError"], false);
    let file = belay.list("/conversations/T1/files").await.remove(0)["id"].clone();

    for outside in ["../private", "link/private"] {
        assert!(
            client
                .call_for_text("upload_file", json!({ "path": outside }), true)
                .await
                .contains("outside")
        );
    }
    for refused in [
        "../new",
        "link/new",
        "none/../../new",
        ".git/hooks/pre-commit",
    ] {
        client
            .call_for_text(
                "download_file",
                json!({ "file": file, "path": refused }),
                true,
            )
            .await;
    }
    assert!(!path("new").exists() && !path("folder/.git").exists());
    client
        .call(
            "download_file",
            json!({ "file": file, "path": path("temporary") }),
        )
        .await;
    assert_eq!(belay.scratch.read("temporary/mine"), "folder/mine");
}
