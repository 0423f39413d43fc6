//! Single-request uploads and downloads, and who may access a file.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn a_download_equals_its_upload_and_equal_bytes_are_stored_once() {
    let belay = Belay::start().await;
    let here = create_channel(&belay, "here").await;
    let bytes = test_bytes(3_000_000);
    let file = belay
        .upload("data.bin", Some(&here), bytes.clone())
        .await
        .ok();
    assert_eq!(
        (&file["size"], &file["sha256"]),
        (&json!(3_000_000), &json!(sha256(&bytes)))
    );
    let duplicate = belay
        .upload("twin.bin", Some("#here"), bytes.clone())
        .await
        .ok();
    let empty = belay.upload("empty", None, "").await.ok();

    belay.restart().await;
    assert_eq!(
        belay.list(&format!("/conversations/{here}/files")).await,
        [duplicate.clone(), file.clone()]
    );
    assert_eq!(
        std::fs::read_dir(blob_path(&belay, &bytes).parent().unwrap())
            .unwrap()
            .count(),
        1
    );
    belay.delete(&format!("/files/{}", text(&file["id"]))).await;
    assert!(belay.content(&duplicate).await == bytes);
    assert!(belay.content(&empty).await.is_empty());
}

#[tokio::test]
async fn a_range_request_returns_that_range() {
    let belay = Belay::start().await;
    let file = belay.upload("letters", None, "abcdefghij").await.ok();
    let download = async |headers: &[(&str, &str)]| {
        let request = belay.request("GET", &content_path(&file));
        Reply::send(headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        }))
        .await
    };
    for (range, part, span) in [
        ("bytes=2-4", "cde", "bytes 2-4/10"),
        ("bytes=7-", "hij", "bytes 7-9/10"),
        ("bytes=-2", "ij", "bytes 8-9/10"),
        ("bytes=8-18446744073709551615", "ij", "bytes 8-9/10"),
    ] {
        let reply = download(&[("range", range)]).await;
        assert_eq!((reply.status, &reply.body), (206, &json!(part)), "{range}");
        assert_eq!(reply.headers["content-range"], span);
    }
    for unsupported in ["bytes=4-2", "bytes=0-1,4-5", "lines=1-2"] {
        assert_eq!(
            download(&[("range", unsupported)]).await.ok(),
            "abcdefghij",
            "{unsupported}"
        );
    }
    download(&[("range", "bytes=10-")])
        .await
        .expect_error("range_not_satisfiable");
    assert_eq!(
        download(&[("range", "bytes=2-4"), ("if-range", "\"other\"")])
            .await
            .ok(),
        "abcdefghij"
    );
    assert_eq!(
        download(&[("if-none-match", &format!("\"{}\"", text(&file["sha256"])))])
            .await
            .status,
        304
    );
}

#[tokio::test]
async fn only_a_raster_image_is_shown_inline_whatever_the_name_says() {
    let belay = Belay::start().await;
    let cases: [(&str, &[u8], &str); 4] = [
        (
            "page.html",
            b"<script>alert(1)</script>",
            "application/octet-stream",
        ),
        (
            "drawing.svg",
            b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>",
            "application/octet-stream",
        ),
        ("liar.png", b"<html>", "application/octet-stream"),
        ("picture.html", b"\x89PNG\r\n\x1a\n<script>", "image/png"),
    ];
    for (name, bytes, media_type) in cases {
        let file = belay.upload(name, None, bytes).await.ok();
        let headers = belay
            .call("GET", &content_path(&file), Value::Null)
            .await
            .headers;
        let header = |name: &str| headers[name].to_str().unwrap();
        assert_eq!(
            (header("content-type"), &*text(&file["media_type"])),
            (media_type, media_type)
        );
        assert_eq!(
            header("content-disposition").starts_with("inline"),
            media_type == "image/png"
        );
        assert_eq!(header("x-content-type-options"), "nosniff");
        assert!(header("content-security-policy").contains("sandbox"));
    }
}

#[tokio::test]
async fn a_hostile_name_is_neither_a_path_nor_a_header() {
    let belay = Belay::start().await;
    for (given, kept, disposition) in [
        (
            "../../outside/passwd",
            "passwd",
            r#""passwd"; filename*=UTF-8''passwd"#,
        ),
        (
            r"C:\temp\a.txt",
            "a.txt",
            r#""a.txt"; filename*=UTF-8''a.txt"#,
        ),
        (
            "a\r\nX: \"y\0",
            "a__X: \"y_",
            r#""a__X_ _y_"; filename*=UTF-8''a__X%3A%20%22y_"#,
        ),
        (
            "报\u{202e}gnp.exe",
            "报_gnp.exe",
            r#""__gnp.exe"; filename*=UTF-8''%E6%8A%A5_gnp.exe"#,
        ),
    ] {
        let file = belay.upload(given, None, "x").await.ok();
        assert_eq!(file["name"], kept);
        let headers = belay
            .call("GET", &content_path(&file), Value::Null)
            .await
            .headers;
        assert_eq!(
            headers["content-disposition"],
            *format!("attachment; filename={disposition}")
        );
    }
    for nameless in ["", "..", "a/", " "] {
        belay
            .upload(nameless, None, "x")
            .await
            .expect_error("invalid_input");
    }
    belay
        .upload(&"n".repeat(256), None, "x")
        .await
        .expect_error("limit_exceeded");

    let profile = text(&belay.upload(".profile", None, "x").await.ok()["id"]);
    assert!(
        belay
            .cli(&["file", "download", &profile, "home"])
            .await
            .failed()
            .contains("full path")
    );
}

#[tokio::test]
async fn a_file_over_the_limit_is_refused_before_its_body_is_sent() {
    let belay = Belay::start_capped().await;
    let over = (2u64 << 30) + 1;
    let mut socket = tokio::net::TcpStream::connect(belay.port.address())
        .await
        .unwrap();
    let head = format!(
        "POST /api/v1/files?name=big HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Length: {over}\r\n\r\n",
        belay.token
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    with_timeout("the refusal", socket.read_exact(&mut status))
        .await
        .unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    std::fs::File::create(belay.scratch.path("big"))
        .unwrap()
        .set_len(over)
        .unwrap();
    assert!(
        belay
            .cli(&["file", "upload", "big"])
            .await
            .failed()
            .contains("2 GiB")
    );
    // A client that is still sending also receives the error.
    belay
        .upload("lost", Some("#nowhere"), test_bytes(4 << 20))
        .await
        .expect_error("not_found");
}

#[tokio::test]
async fn an_upload_is_checksummed_and_idempotent() {
    let belay = Belay::start().await;
    let send = async |query: &str, bytes: &'static str| {
        Reply::send(
            belay
                .request("POST", &format!("/files?name=a{query}"))
                .header("idempotency-key", "k")
                .body(bytes),
        )
        .await
    };
    send(&format!("&sha256={}", sha256(b"meant")), "garbled")
        .await
        .expect_error("checksum_mismatch");
    assert!(!blob_path(&belay, b"garbled").exists());
    assert_eq!(send("", "once").await.ok(), send("", "once").await.ok());
    send("", "other bytes")
        .await
        .expect_error("idempotency_mismatch");
}

#[tokio::test]
async fn only_readers_of_its_conversation_can_read_a_file_and_its_hash_grants_nothing() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let outsider = belay.create_organization("acme").await;
    belay
        .post("/channels", json!({ "name": "inner", "private": true }))
        .await;
    let open = create_channel(&belay, "open").await;
    let file = belay.upload("plan", Some("#inner"), "secret").await.ok();
    let draft = belay.upload("draft", None, "x").await.ok();

    for (other, file) in [(&alice, &file), (&alice, &draft), (&outsider, &file)] {
        other
            .call("GET", &content_path(file), Value::Null)
            .await
            .expect_error("not_found");
        other
            .call(
                "POST",
                "/tasks",
                json!({ "title": "Mine", "attachments": [file["id"]] }),
            )
            .await
            .expect_error("not_found");
    }
    alice
        .upload("planted", Some("#inner"), "x")
        .await
        .expect_error("not_found");
    let claim = alice
        .post(
            "/transfers",
            json!({ "name": "plan", "size": 6, "sha256": file["sha256"] }),
        )
        .await;
    assert_eq!(
        (&claim["received"], &claim["file"]),
        (&json!(0), &Value::Null)
    );
    let guess = alice
        .request(
            "PUT",
            &format!("/transfers/{}/content?offset=0", text(&claim["id"])),
        )
        .body("??????");
    Reply::send(guess).await.expect_error("checksum_mismatch");

    let posted = belay
        .post(
            &format!("/conversations/{open}/messages"),
            json!({ "body": "", "attachments": [file["id"]] }),
        )
        .await;
    assert_eq!(posted["attachments"], json!([file]));
    assert_eq!(alice.content(&file).await, b"secret");
    outsider
        .call("GET", &content_path(&file), Value::Null)
        .await
        .expect_error("not_found");

    let path = format!("/files/{}", text(&file["id"]));
    alice
        .call("DELETE", &path, Value::Null)
        .await
        .expect_error("forbidden");
    belay.delete(&path).await;
    assert_eq!(
        alice
            .get(&format!("/messages/{}", text(&posted["id"])))
            .await["attachments"],
        json!([])
    );
    alice
        .call("GET", &content_path(&file), Value::Null)
        .await
        .expect_error("not_found");
}

#[tokio::test]
async fn the_command_line_attaches_lists_and_downloads_and_overwrites_only_with_force() {
    let belay = Belay::start().await;
    std::fs::write(belay.scratch.path("notes.txt"), "the notes").unwrap();
    belay
        .cli(&["task", "create", "Read them", "--attach", "notes.txt"])
        .await
        .ok();
    belay
        .cli(&["message", "send", "T1", "Again", "--attach", "notes.txt"])
        .await
        .ok();
    assert!(
        belay
            .cli(&["message", "list", "T1"])
            .await
            .ok()
            .contains("notes.txt (9 B)")
    );
    let listed = belay.cli(&["file", "list", "T1", "--json"]).await.json();
    assert_eq!(listed["items"].as_array().unwrap().len(), 2);
    let id = text(&listed["items"][0]["id"]);

    assert_eq!(
        belay.cli(&["file", "download", &id, "-"]).await.ok(),
        "the notes"
    );
    std::fs::write(belay.scratch.path("notes.txt"), "my edits").unwrap();
    assert!(
        belay
            .cli(&["file", "download", &id])
            .await
            .failed()
            .contains("exists")
    );
    assert_eq!(belay.scratch.read("notes.txt"), "my edits");
    belay.cli(&["file", "download", &id, "--force"]).await.ok();
    assert_eq!(belay.scratch.read("notes.txt"), "the notes");

    std::fs::write(blob_path(&belay, b"the notes"), "the nOtes").unwrap();
    assert!(
        belay
            .cli(&["file", "download", &id, "copy"])
            .await
            .failed()
            .contains("SHA-256")
    );
    assert!(!belay.scratch.path("copy").exists());
}
