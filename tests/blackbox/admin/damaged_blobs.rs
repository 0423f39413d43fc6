//! Blobs whose content has changed or is gone, in the data folder or in the bucket.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::disaster_recovery::use_bucket;
use super::{assert_diagnosis, finding, run_on_data_folder};
use crate::support::*;

fn local_copy(belay: &Belay, file: &Value) -> PathBuf {
    let sha256 = text(&file["sha256"]);
    belay.data_dir.join("blobs").join(&sha256[..2]).join(sha256)
}

/// Changes the last byte, and keeps the size.
fn corrupt(belay: &Belay, file: &Value) {
    let path = local_copy(belay, file);
    let copy = std::fs::File::options().write(true).open(path).unwrap();
    copy.write_all_at(b"!", file["size"].as_u64().unwrap() - 1)
        .unwrap();
}

async fn assert_not_served(belay: &Belay, file: &Value) {
    let path = format!("/files/{}/content", text(&file["id"]));
    let intact_part = belay.request("GET", &path).header("range", "bytes=0-3");
    for request in [intact_part, belay.request("GET", &path)] {
        assert_contains(
            &Reply::send(request).await.expect_error("internal"),
            "damaged",
        );
    }
}

async fn health(belay: &Belay) -> Value {
    let request = http().get(format!("{}/healthz", belay.url));
    Reply::send(request).await.ok()["status"].take()
}

#[tokio::test]
async fn a_damaged_blob_is_not_served_and_is_reported_until_it_is_restored() {
    let belay = Belay::start().await;
    let small = belay.upload("small", None, "some content").await.ok();
    let large = belay.upload("large", None, vec![b'x'; 17 * MIB]).await.ok();
    run_on_data_folder(&belay, &["backup", "good.tar"])
        .await
        .ok();
    assert_eq!(belay.content(&large).await.len(), 17 * MIB);
    let doctor = async || run_on_data_folder(&belay, &["doctor", "--json"]).await;

    for file in [&small, &large] {
        corrupt(&belay, file);
        assert_diagnosis(&doctor().await, "blobs", &text(&file["sha256"]), "tar -xf");
        assert_not_served(&belay, file).await;
    }
    let item = belay.wait_for_inbox_item("damaged_blobs").await;
    assert_contains(&text(&item["summary"]), "tar -xf");
    assert_eq!(health(&belay).await, "degraded");
    let backup = run_on_data_folder(&belay, &["backup", "partial.tar"]).await;
    assert_contains(&backup.failed(), "lacks 2 blobs");

    belay.scratch.bash("tar -xf good.tar -C server blobs");
    belay.wait_for_no_inbox_item("damaged_blobs").await;
    assert_eq!(belay.content(&small).await, b"some content");
    assert_eq!(health(&belay).await, "ok");
    assert_eq!(finding(&doctor().await, "blobs")["verdict"], "ok");
}

#[tokio::test]
async fn the_data_folder_and_the_bucket_repair_each_other_and_never_spread_damage() {
    let belay = Belay::start().await;
    let bucket = Bucket::start(&belay.scratch).await;
    let upload = async |content: &'static str| belay.upload("file", None, content).await.ok();
    let key = |file: &Value| format!("blobs/{}", text(&file["sha256"]));
    let never_uploaded = upload("damaged before the bucket").await;
    corrupt(&belay, &never_uploaded);
    use_bucket(&belay, &bucket);
    belay.restart().await;
    belay.wait_for_inbox_item("damaged_blobs").await;
    assert!(bucket.list("blobs").await.is_empty());

    let damaged_locally = upload("intact in the bucket").await;
    corrupt(&belay, &damaged_locally);
    assert_eq!(
        belay.content(&damaged_locally).await,
        b"intact in the bucket"
    );

    let damaged_everywhere = upload("intact nowhere").await;
    corrupt(&belay, &damaged_everywhere);
    bucket
        .overwrite(&key(&damaged_everywhere), "intact nowher!")
        .await;
    assert_not_served(&belay, &damaged_everywhere).await;

    // The data folder's copy is old enough to be deleted.
    let damaged_in_bucket = upload("intact in the data folder").await;
    bucket.overwrite(&key(&damaged_in_bucket), "rot").await;
    let path = local_copy(&belay, &damaged_in_bucket);
    let copy = std::fs::File::open(&path).unwrap();
    copy.set_modified(std::time::UNIX_EPOCH).unwrap();
    belay.restart().await;
    eventually("the local copy to be deleted", || !path.exists()).await;
    assert_eq!(
        belay.content(&damaged_in_bucket).await,
        b"intact in the data folder"
    );
}
