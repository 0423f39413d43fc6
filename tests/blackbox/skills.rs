//! Skills: storing them, and how they reach a run. The tests in `runtimes` show that each CLI finds
//! one.

use crate::support::*;

#[tokio::test]
async fn a_skill_folder_is_stored_byte_for_byte_and_each_run_gets_the_current_version() {
    let belay = Belay::start().await;
    let sh = async |script: &str| {
        run(belay.scratch.program(belay.scratch.script("sh", script)))
            .await
            .ok()
    };
    sh(r"mkdir -p descaling/scripts; cd descaling; touch .DS_Store; printf '\377\0\1' > logo.bin
         printf -- '---\r\nname: descaling\r\ndescription: >\r\n  For furred\r\n  kettles\r\n---\r\nBoil.\r\n' > SKILL.md
         printf '#!/bin/sh\necho one cup\n' > scripts/dose; chmod +x scripts/dose")
    .await;
    assert_eq!(
        belay
            .cli(&["skill", "upload", "descaling", "--json"])
            .await
            .json()["description"],
        "For furred kettles"
    );
    belay
        .cli(&["skill", "download", "descaling", "copy"])
        .await
        .ok();
    sh("diff -r -x .DS_Store descaling copy && test -x copy/scripts/dose && ! test -e copy/.DS_Store").await;
    belay
        .cli(&["skill", "download", "descaling", "copy"])
        .await
        .failed();

    let script = r#"[ -n "$BELAY_SKILLS" ] || { echo none; exit; }; cd $BELAY_SKILLS/descaling; echo $(ls) $(scripts/dose)"#;
    belay.scripted_agent("coder", script).await;
    let summary = async || {
        text(
            &belay
                .wait_for_task_state(&belay.create_task("Look", "coder").await, "completed")
                .await["summary"],
        )
    };
    belay
        .cli(&["agent", "edit", "coder", "--skills", "descaling"])
        .await
        .ok();
    assert_eq!(summary().await, "SKILL.md logo.bin scripts one cup");
    assert!(belay.cli(&["skill", "list"]).await.ok().contains("coder"));
    sh("rm copy/logo.bin; sed -i.bak s/one/two/ copy/scripts/dose").await;
    belay
        .cli(&["skill", "upload", "copy", "--name", "descaling"])
        .await
        .ok();
    assert_eq!(summary().await, "SKILL.md scripts two cup");
    belay
        .cli(&["agent", "edit", "coder", "--skills", ""])
        .await
        .ok();
    assert_eq!(summary().await, "none");

    sh("ln -s SKILL.md descaling/link").await;
    assert!(
        belay
            .cli(&["skill", "upload", "descaling"])
            .await
            .failed()
            .contains("link is a link")
    );
}

#[tokio::test]
async fn an_invalid_skill_is_refused_with_the_cause_and_the_previous_version_stays() {
    let belay = Belay::start().await;
    belay.create_skill("kept", "Good", "").await;
    let file = |path: &str, content: &str| json!({ "path": path, "content": content });
    let good = file("SKILL.md", "---\ndescription: Other\n---\n");
    let mut cases = vec![
        (json!([file("README.md", "")]), "needs a SKILL.md"),
        (
            json!([file("SKILL.md", "# No front matter")]),
            "must open with front matter",
        ),
        (
            json!([file("SKILL.md", "---\ndescription: [\n---\n")]),
            "is invalid",
        ),
        (
            json!([file("SKILL.md", "---\nname: kept\n---\n")]),
            "needs a `description`",
        ),
        (
            json!([file(
                "SKILL.md",
                "---\nname: other\ndescription: Other\n---\n"
            )]),
            "names the skill `other`",
        ),
        (
            json!([good, file("notes", ""), file("Notes/one", "")]),
            "cannot both be files",
        ),
        (
            json!([good, { "path": "logo", "content": "!", "base64": true }]),
            "not in base64",
        ),
    ];
    let paths = [
        "../out",
        "/etc/x",
        "a//b",
        ".claude-plugin/plugin.json",
        "inner/SKILL.md",
        "a\0b",
    ];
    cases.extend(paths.map(|path| (json!([good, file(path, "")]), "cannot be a path")));
    for (files, cause) in cases {
        let detail = belay
            .call("PUT", "/skills/kept", json!({ "files": files }))
            .await
            .expect_error("invalid_input");
        assert!(detail.contains(cause), "{detail}");
    }
    belay
        .call("PUT", "/skills/No_Name", json!({ "files": [good] }))
        .await
        .expect_error("invalid_input");
    belay
        .call(
            "POST",
            "/roles",
            json!({ "name": "mender", "skills": ["unknown"] }),
        )
        .await
        .expect_error("not_found");
    assert_eq!(belay.get("/skills/kept").await["description"], "Good");
}
