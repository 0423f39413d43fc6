//! What a sandbox sees of the user's toolchains, and the caches that it keeps.

use super::*;

#[tokio::test]
async fn toolchains_on_path_work_and_what_is_beside_them_stays_hidden() {
    let belay = Belay::start().await;
    belay.scratch.bash(
        r#"cd ~
        program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
        program .pyenv/shims/python 'exec ~/.pyenv/versions/3.13/bin/python'
        program .pyenv/versions/3.13/bin/python 'echo python'
        program .cargo/bin/cargo 'exec ~/.rustup/toolchains/stable/bin/cargo'
        program .rustup/toolchains/stable/bin/cargo 'echo cargo'
        program sdk/go/bin/go 'cat ~/sdk/go/lib/name'; mkdir sdk/go/lib; echo go > sdk/go/lib/name
        program tools/node_modules/lint/cli 'cat ~/tools/node_modules/rules'; echo lint > tools/node_modules/rules
        mkdir -p .local/bin; ln -s ../../tools/node_modules/lint/cli .local/bin/lint
        program project/bin/rails 'echo rails'; mkdir project/lib project/.git .local/share
        for file in .cargo/credentials.toml .local/share/keyring project/.env tools/notes; do echo canary-text > $file; done
        printf 'registry=https://mirror.example\n//mirror.example/:_authToken=canary-text\n' > .npmrc"#,
    );
    let folders = [
        ".pyenv/shims",
        ".cargo/bin",
        "sdk/go/bin",
        ".local/bin",
        "project/bin",
        "",
    ];
    let mut path = folders
        .map(|folder| belay.scratch.path("home").join(folder))
        .to_vec();
    path.extend(["bin", "sandbox-bin"].map(|folder| belay.scratch.path(folder)));
    let builder = belay.worker("box").sandbox(json!({ "mode": "required" }));
    let builder = builder.env(
        "PATH",
        std::env::join_paths(path).unwrap().to_str().unwrap(),
    );
    let shop = SandboxFixture::start_on(belay, builder).await;

    let script = "python; cargo; go; lint; rails; cat ~/.npmrc
        grep -rl canary-text ~ || true
        if touch ~/.pyenv/shims/git 2> /dev/null; then echo written; fi";
    let key = shop.complete_task(json!({}), &[script]).await;
    assert_eq!(
        shop.output(&key).await,
        [
            "python",
            "cargo",
            "go",
            "lint",
            "rails",
            "registry=https://mirror.example"
        ]
    );
}

/// Starts a worker with these folders of the scratch folder first on its PATH.
async fn start_with_path(belay: Belay, settings: Value, folders: &[&str]) -> SandboxFixture {
    let folders = folders.iter().chain(&["bin", "sandbox-bin"]);
    let path = std::env::join_paths(folders.map(|folder| belay.scratch.path(folder))).unwrap();
    let settings = merge_json(json!({ "mode": "required" }), settings);
    let builder = belay.worker("box").sandbox(settings);
    let builder = builder.env("PATH", path.to_str().unwrap());
    SandboxFixture::start_on(belay, builder).await
}

#[tokio::test]
async fn another_spelling_of_a_folder_on_path_shows_no_more_of_the_home_folder() {
    let belay = Belay::start().await;
    belay.scratch.bash(
        r#"ln -s home alias; cd ~; mkdir -p .local/{bin,lib,share}; echo secret > .local/share/keyring
        printf '#!/bin/sh\necho uv\n' > .local/bin/uv; chmod +x .local/bin/uv"#,
    );
    let folders = ["home/.local/share/../bin", "alias/.local/bin"];
    let shop = start_with_path(belay, json!({}), &folders).await;

    let script = "~/.local/share/../bin/uv
        cat $SCRATCH/{home,alias}/.local/share/keyring 2> /dev/null || true";
    let key = shop.complete_task(json!({}), &[script]).await;
    assert_eq!(shop.output(&key).await, ["uv"]);
}

#[tokio::test]
async fn toolchains_and_readable_paths_work_through_symlinks() {
    let belay = Belay::start().await;
    belay.scratch.bash(
        r#"program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
        program disk/pyenv/shims/python "exec $PWD/disk/pyenv/libexec/pyenv"
        program disk/pyenv/libexec/pyenv 'echo python'; ln -s "$PWD/disk/pyenv" ~/.pyenv
        program ~/.cargo/bin/rustup 'echo cargo'; ln -s rustup ~/.cargo/bin/cargo
        mkdir ~/bin; ln -s ../.cargo/bin/cargo ~/bin/cargo
        program disk/go-1/bin/go 'echo go'; mkdir opt disk/data; echo data > disk/data/set
        ln -s ../disk/go-1 opt/go; ln -s "$PWD/disk/data" opt/data; echo secret > disk/notes"#,
    );
    let read = ["opt", "opt/data"].map(|folder| belay.scratch.path(folder));
    let folders = [
        "home/.pyenv/shims",
        "home/bin",
        "home/.cargo/bin",
        "opt/go/bin",
    ];
    let shop = start_with_path(belay, json!({ "read": read }), &folders).await;

    let script = "python; cargo; go; cat $SCRATCH/opt/data/set; test ! -e $SCRATCH/disk/notes";
    let key = shop.complete_task(json!({}), &[script]).await;
    assert_eq!(shop.output(&key).await, ["python", "cargo", "go", "data"]);
}

#[tokio::test]
async fn java_is_told_the_proxy_and_the_home_folder_after_its_own_options() {
    let belay = Belay::start().await;
    let builder = belay.worker("box").sandbox(json!({ "mode": "required" }));
    let builder = builder.set("pass_env", ["JAVA_TOOL_OPTIONS"]);
    let builder = builder.env("JAVA_TOOL_OPTIONS", "-Xmx1g");
    let shop = SandboxFixture::start_on(belay, builder).await;

    let script = r#"eval "set -- $JAVA_TOOL_OPTIONS"
        for option; do option=${option/$HOME/HOME}; echo "${option/${HTTPS_PROXY##*:}/PORT}"; done"#;
    let key = shop.complete_task(json!({}), &[script]).await;
    assert_eq!(
        shop.output(&key).await,
        [
            "-Xmx1g",
            "-Dhttp.proxyHost=127.0.0.1",
            "-Dhttp.proxyPort=PORT",
            "-Dhttps.proxyHost=127.0.0.1",
            "-Dhttps.proxyPort=PORT",
            "-Daether.connector.http.useSystemProperties=true",
            "-Duser.home=HOME",
        ]
    );
}

#[tokio::test]
async fn package_caches_last_for_a_project_and_are_not_shared_with_another() {
    let shop = SandboxFixture::start("required").await;
    shop.create_project(json!({})).await;
    shop.create_project(json!({ "name": "other" })).await;
    let fill = "touch ~/.npm/a ~/.cache/b ~/.cargo/registry/c ~/not-a-cache";
    shop.complete_task(in_shop(), &[fill]).await;

    let list = "cd; ls .npm/a .cache/b .cargo/registry/c not-a-cache 2> /dev/null || true";
    let same = shop.complete_task(in_shop(), &[list]).await;
    assert_eq!(
        shop.output(&same).await,
        [".cache/b", ".cargo/registry/c", ".npm/a"]
    );
    let other = shop
        .complete_task(json!({ "project": "other" }), &[list])
        .await;
    assert_eq!(shop.output(&other).await, [""; 0]);
    assert_eq!(shop.scratch.bash("ls -A ~"), "");
}

#[tokio::test]
async fn a_denied_path_names_the_setting_that_gives_it() {
    let shop = SandboxFixture::start("required").await;
    shop.scratch
        .bash("mkdir ~/sdk ~/output; echo tool > ~/sdk/tool");
    let advice = "add it to `read` or `write` under [sandbox]";
    let key = shop
        .complete_task(json!({}), &["cat ~/sdk/tool || true"])
        .await;
    assert_contains(&shop.activity_text(&key).await, advice);

    shop.create_project(json!({ "check": "cat ~/sdk/tool > ~/output/copy" }))
        .await;
    let key = shop.start_task(in_shop(), &["touch a", "gate told"]).await;
    shop.gate("told").reached().await;
    assert_contains(&shop.prompt(&key, 2), advice);

    let file = shop.worker.data_dir.join("worker.toml");
    let settings = std::fs::read_to_string(&file).unwrap();
    let settings = settings.replace("write = [", "read = [\"~/sdk\"]\nwrite = [\"~/output\", ");
    std::fs::write(file, settings).unwrap();
    shop.worker.restart().await;
    shop.gate("told").open();
    shop.completed(&key).await;
    assert_eq!(shop.scratch.read("home/output/copy"), "tool\n");
}

#[tokio::test]
async fn the_data_folder_stays_hidden_inside_a_folder_that_may_be_read() {
    let belay = Belay::start().await;
    let settings = json!({ "mode": "required", "read": [belay.scratch.path("workers")] });
    let builder = belay.worker("box").sandbox(settings);
    let shop = SandboxFixture::start_on(belay, builder).await;
    shop.scratch.bash("echo visible > workers/note");
    let script = "cat $SCRATCH/workers/note; test ! -e $SCRATCH/workers/box/data/worker.credential; touch mine";
    let key = shop.complete_task(json!({}), &[script]).await;
    assert_eq!(shop.output(&key).await, ["visible"]);
}
