//! Mentions and references as Chinese and Japanese input methods type them.

use crate::support::*;

#[tokio::test]
async fn full_width_signs_and_letters_mention_and_refer_like_ascii() {
    let belay = Belay::start().await;
    belay.add_member("ada").await;
    belay.add_member("审核员").await;
    belay.post("/channels", json!({ "name": "dev" })).await;
    belay.post("/tasks", json!({ "title": "Fix it" })).await;
    for (body, mentions, references) in [
        ("请＠ada 看看", "ada", ""),
        ("（＠ada）、＠审核员：你们好！", "ada 审核员", ""),
        ("＠ａｄａ　さん、＃ｄｅｖ　のＴ１です", "ada", "dev T1"),
        ("﹫ada。见＃T1和＃dev频道", "ada", "T1 dev"),
        ("@ada.请看", "ada", ""),
        ("@ada-请看", "ada", ""),
        ("me＠ada.example ｍｅ＠ada `＠ada` ＡＴ１", "", ""),
    ] {
        let message = send_message(&belay, "#dev", body).await;
        let mut mentioned: Vec<_> = message["mentions"]
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect();
        mentioned.sort();
        let referred = message["references"].as_array().unwrap().iter();
        let referred: Vec<_> = referred.map(|entry| text(&entry["name"])).collect();
        assert_eq!(mentioned.join(" "), mentions, "in {body}");
        assert_eq!(referred.join(" "), references, "in {body}");
        assert_eq!(message["warnings"], json!([]), "in {body}");
    }

    send_message(&belay, "T1", "／assign　＠ada").await;
    assert_eq!(belay.get("/tasks/T1").await["assignee"], "ada");
}
