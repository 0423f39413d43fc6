//! A private project's code is checked out only for conversations that its members alone can read.

use super::*;

#[tokio::test]
async fn a_private_repository_is_checked_out_only_for_an_audience_of_members() {
    let shop = ShopFixture::start().await;
    shop.add_member("bob").await;
    shop.add_agent("coder", "cat notes.txt || echo nothing")
        .await;
    shop.create_project(json!({ "private": true, "members": ["coder"] }))
        .await;
    for (name, private, members, reply) in [
        ("insiders", true, json!(["coder"]), "first"),
        ("mixed", true, json!(["coder", "bob"]), "nothing"),
        ("open", false, json!(["coder"]), "nothing"),
    ] {
        let channel =
            json!({ "name": name, "private": private, "members": members, "project": "shop" });
        shop.post("/channels", channel).await;
        send_message(&shop, name, "@coder What do the notes say?").await;
        let answer = wait_for_message(&shop, name, "coder", "").await;
        assert_eq!(text(&answer["body"]).trim(), reply, "in #{name}");
    }
    wait_for_message(&shop, "open", "belay", "Agents get no checkout here").await;
}
