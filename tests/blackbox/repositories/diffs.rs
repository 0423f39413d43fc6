//! The limit on a stored diff.

use super::*;

#[tokio::test]
async fn a_diff_over_16_mib_is_truncated_at_a_line_and_marked() {
    let shop = ShopFixture::with_server(Belay::start_capped().await);
    let header = "diff --git a/large b/large\nnew file mode 100644\nindex 0000000..1234567\n--- /dev/null\n\
                  +++ b/large\n@@ -0,0 +1,16384 @@\n";
    // In the diff each line takes 1 KiB, the first with the header. The second task's is one byte
    // longer.
    let first = KIB - "+\n".len() - header.len();
    let script = format!(
        r#"perl -e 'print "x" x ({first} + ($ENV{{BELAY_TASK}} eq "T2")), "\n", ("x" x 1022 . "\n") x 16383' > large"#
    );
    shop.add_agent("coder", &script).await;
    shop.create_project(json!({})).await;
    for expected in [(16 * MIB, false), (16 * MIB + 1 - KIB, true)] {
        let key = shop.complete_new_task().await;
        let cut = shop.get(&format!("/tasks/{key}")).await["diff"]["cut"] == true;
        assert_eq!((shop.diff(&key).await.len(), cut), expected);
    }
}

#[tokio::test]
async fn a_large_diff_that_is_not_utf8_is_truncated_to_the_same_limit() {
    let shop = ShopFixture::with_server(Belay::start_capped().await);
    shop.add_agent(
        "coder",
        r#"perl -e 'print(("\xff" x 1022 . "\n") x 12000)' > large"#,
    )
    .await;
    shop.create_project(json!({})).await;
    let key = shop.complete_new_task().await;
    assert!((16 * MIB - 3 * KIB..=16 * MIB).contains(&shop.diff(&key).await.len()));
    assert_eq!(
        shop.get(&format!("/tasks/{key}")).await["diff"]["cut"],
        true
    );
}
