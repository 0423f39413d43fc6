//! Cron expressions as other schedulers write them.

use crate::support::*;

#[tokio::test]
async fn a_step_from_a_single_value_runs_to_the_end_of_its_field() {
    let belay = Belay::start().await;
    let preview = async |cron: &str| {
        let query = json!({ "cron": cron, "after": "2030-01-01T00:00:00Z" });
        belay.call("POST", "/schedule-times", query).await
    };
    for (short, long) in [
        ("0/15 * * * *", "0,15,30,45 * * * *"),
        ("5/20,7 * * * *", "5,7,25,45 * * * *"),
        ("/20 * * * *", "0,20,40 * * * *"),
        ("0 2/6 * * *", "0 2,8,14,20 * * *"),
        ("0 0 2/10 * *", "0 0 2,12,22 * *"),
        ("0 0 1 FEB/3 *", "0 0 1 2,5,8,11 *"),
        ("0 0 * * 1/2", "0 0 * * MON,WED,FRI"),
        ("0 0 * * mon/2", "0 0 * * MON,WED,FRI"),
        ("0 0 * * SUN/3", "0 0 * * SUN,WED,SAT"),
        ("0 0/30 * 1/1 * ?", "0,30 * * * *"),
    ] {
        let times = preview(short).await.ok()["times"].take();
        assert_eq!(times, preview(long).await.ok()["times"], "{short}");
    }
    for cron in ["60/5 * * * *", "5/0 * * * *", "5/ * * * *", "0 0 * * 8/2"] {
        let detail = preview(cron).await.expect_error("invalid_input");
        assert_contains(&detail, "`cron` is invalid");
    }
}
