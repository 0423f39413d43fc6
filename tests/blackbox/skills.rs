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

#[tokio::test]
async fn front_matter_that_agent_clis_accept_is_accepted() {
    let belay = Belay::start().await;
    for (front_matter, description) in [
        ("name: acme-bills\ndescription: Bills", "Bills"),
        (
            "description: Triggers: bill,\r\n  receipt.\r\nlicense: MIT",
            "Triggers: bill, receipt.",
        ),
        (
            "description: \"Bill\" or \"receipt\"",
            "\"Bill\" or \"receipt\"",
        ),
        ("description: [Beta] Bills", "[Beta] Bills"),
        (
            "argument-hint: [from] [to]\ndescription: >\n  Bills: all\n  kinds",
            "Bills: all kinds",
        ),
    ] {
        let content = format!("\n---\n{front_matter}\n---\nAdd up.\n");
        let folder = json!({ "files": [{ "path": "SKILL.md", "content": content }] });
        assert_eq!(
            belay.put("/skills/bills", folder).await["description"],
            description
        );
    }
}

#[tokio::test]
async fn a_run_gets_a_large_skill_under_its_stored_name_with_a_description_that_clis_accept() {
    let belay = Belay::start().await;
    belay.scratch.bash(
        r"mkdir Office_Docs; head -c 5000000 /dev/urandom > Office_Docs/fonts
          printf -- '---\nname: acme\ndescription: x%01999d\n---\n' 0 > Office_Docs/SKILL.md",
    );
    let skill = belay
        .cli(&["skill", "upload", "Office_Docs", "--json"])
        .await
        .json();
    assert_eq!(text(&skill["description"]).len(), 2000);

    let script =
        r#"cd "$BELAY_SKILLS/office-docs"; cmp fonts "$SCRATCH/Office_Docs/fonts" && cat SKILL.md"#;
    belay
        .scripted_agent("coder", &format!("echo $({script})"))
        .await;
    belay
        .patch("/agents/coder", json!({ "skills": ["office-docs"] }))
        .await;
    let task = belay.create_task("Look", "coder").await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["summary"],
        format!(
            r#"--- name: "office-docs" description: "x{}" ---"#,
            "0".repeat(1023)
        )
    );
}
