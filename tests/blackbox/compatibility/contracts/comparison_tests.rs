//! The comparisons report breaking changes and pass harmless ones. Each case edits a real contract.

use super::commands::command_contract;
use super::protobuf;
use super::schemas::{openapi_contract, tools_contract};
use crate::compatibility::release::{RELEASES, Release};
use crate::support::*;

const RELEASE: Release = RELEASES[0];
/// In place of an expected report, for a change that breaks nothing.
const HARMLESS: &str = "";

#[track_caller]
fn assert_reports(changes: &[String], expected: &str) {
    if expected == HARMLESS {
        assert!(changes.is_empty(), "{changes:#?}");
    } else {
        assert_contains(&changes.join("\n"), expected);
    }
}

/// A copy of `document` with the field at `pointer` set to `value`, or removed if that is null.
fn edit_json(document: &Value, pointer: &str, value: Value) -> Value {
    let mut edited = document.clone();
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let fields = edited
        .pointer_mut(parent)
        .expect(parent)
        .as_object_mut()
        .unwrap();
    if value.is_null() {
        fields.remove(name).expect(pointer);
    } else {
        fields.insert(name.to_owned(), value);
    }
    edited
}

#[track_caller]
fn edit_text(original: &str, from: &str, to: &str) -> String {
    assert_contains(original, from);
    original.replace(from, to)
}

#[test]
fn breaking_changes_to_the_api_are_reported() {
    let mut document = RELEASE.read_json("openapi.json");
    document["paths"]
        .as_object_mut()
        .unwrap()
        .retain(|path, _| path == "/api/v1/tasks");
    let released = openapi_contract(&document);
    let create = "/paths/~1api~1v1~1tasks/post";
    let input = format!("{create}/requestBody/content/application~1json/schema");
    let task = "/components/schemas/Task";
    let page_size = "/paths/~1api~1v1~1tasks/get/parameters/9";
    let cases = [
        (
            create.to_owned(),
            Value::Null,
            "POST /api/v1/tasks: is gone",
        ),
        (
            format!("{create}/operationId"),
            json!("add_task"),
            "no longer has operationId",
        ),
        (
            format!("{input}/properties/title"),
            Value::Null,
            ".title: is gone",
        ),
        (
            format!("{input}/required"),
            json!(["title", "project"]),
            r#"now requires "project""#,
        ),
        (
            format!("{input}/properties/title/type"),
            json!("integer"),
            "no longer accepts string",
        ),
        (
            format!("{input}/properties/title/enum"),
            json!(["A"]),
            "now accepts only listed values",
        ),
        (
            format!("{input}/properties/labels/default"),
            json!(["new"]),
            "no longer has the default []",
        ),
        (
            format!("{page_size}/required"),
            json!(true),
            "now requires query limit",
        ),
        (
            format!("{page_size}/schema/maximum"),
            json!(10),
            "has a tighter maximum",
        ),
        (
            "/components/schemas/Priority/enum".to_owned(),
            json!(["low"]),
            r#"no longer has the value "high""#,
        ),
        (
            format!("{task}/properties/key"),
            Value::Null,
            ".key: is gone",
        ),
        (
            format!("{task}/properties/key/type"),
            json!(["string", "null"]),
            "now may be null",
        ),
        (
            format!("{task}/required"),
            json!([]),
            r#"no longer always has "key""#,
        ),
        (
            format!("{create}/description"),
            json!("Other words"),
            HARMLESS,
        ),
        (
            format!("{input}/properties/due"),
            json!({ "type": "object", "required": ["day"] }),
            HARMLESS,
        ),
        (format!("{input}/required"), json!([]), HARMLESS),
        (format!("{page_size}/schema/maximum"), json!(5000), HARMLESS),
        (
            format!("{task}/properties/due"),
            json!({ "type": "string" }),
            HARMLESS,
        ),
    ];
    for (pointer, value, expected) in cases {
        let edited = openapi_contract(&edit_json(&document, &pointer, value));
        assert_reports(&edited.breaking_changes_since(&released), expected);
    }
}

#[test]
fn breaking_changes_to_a_tool_are_reported() {
    let tools = &RELEASE.read_json("mcp-tools.json")["agent"];
    let index = tools
        .as_array()
        .unwrap()
        .iter()
        .position(|tool| tool["name"] == "complete_task")
        .unwrap();
    let cases = [
        ("name", json!("finish_task"), "complete_task: is gone"),
        (
            "inputSchema/properties/summary",
            Value::Null,
            "complete_task.summary: is gone",
        ),
        (
            "inputSchema/required",
            json!(["summary"]),
            r#"now requires "summary""#,
        ),
        ("description", json!("Other words"), HARMLESS),
    ];
    for (field, value, expected) in cases {
        let edited = tools_contract(&edit_json(tools, &format!("/{index}/{field}"), value));
        assert_reports(
            &edited.breaking_changes_since(&tools_contract(tools)),
            expected,
        );
    }
}

#[test]
fn breaking_changes_to_a_command_are_reported() {
    let pages = RELEASE.read_json("commands.json");
    let cases = [
        (
            "task create",
            "--assignee",
            "--owner",
            "--assignee: is gone",
        ),
        (
            "task create",
            "-a, ",
            "    ",
            "no longer has the short form -a",
        ),
        (
            "task create",
            "--wait ",
            "--wait <SECONDS>",
            "now requires a value",
        ),
        (
            "task create",
            "urgent, high",
            "high",
            "no longer accepts urgent",
        ),
        (
            "task create",
            "[OPTIONS]",
            "[OPTIONS] --project <PROJECT>",
            "now requires --project",
        ),
        (
            "api",
            "  [OPERATION]  ",
            "  <OPERATION>  ",
            "now requires argument 1",
        ),
        (
            "api",
            "  [FIELD]...  ",
            "  [FIELD]  ",
            "no longer takes several values",
        ),
        (
            "server",
            "127.0.0.1:7420]",
            "127.0.0.1:80]",
            "no longer defaults to 127.0.0.1:7420",
        ),
        (
            "server",
            "BELAY_LISTEN",
            "BELAY_ADDRESS",
            "no longer reads BELAY_LISTEN",
        ),
        ("task create", "<TITLE>", "<NAME>", HARMLESS),
        (
            "task create",
            "Who verifies the result",
            "Other words",
            HARMLESS,
        ),
    ];
    for (command, from, to, expected) in cases {
        let help = text(&pages[command]);
        let edited = command_contract(command, &edit_text(&help, from, to));
        assert_reports(
            &edited.breaking_changes_since(&command_contract(command, &help)),
            expected,
        );
    }
}

#[test]
fn breaking_changes_to_the_protocol_are_reported() {
    let released = protobuf::compile(&RELEASE.path("proto"));
    let cases = [
        (
            "worker.proto",
            "rpc Check(",
            "rpc Ping(",
            "belay.worker.Workers/Check: is gone",
        ),
        (
            "worker.proto",
            "string hostname = 4",
            "string hostname = 9",
            "Link request.1.4: is gone",
        ),
        (
            "worker.proto",
            "int64 now = 3",
            "sint64 now = 3",
            "Check reply.3: no longer is int64",
        ),
        (
            "worker.proto",
            "repeated string jobs",
            "string jobs",
            "no longer is repeated",
        ),
        (
            "worker.proto",
            "PERMISSION_ALL = 2",
            "PERMISSION_ALL = 3",
            "no longer has the enum value 2",
        ),
        (
            "supervisor.proto",
            "bytes stdout = 6",
            "bytes stdout = 16",
            "Record.6: is gone",
        ),
        ("worker.proto", "Offer", "Renamed", HARMLESS),
        (
            "worker.proto",
            "string hostname = 4;",
            "string host = 4; bool added = 9;",
            HARMLESS,
        ),
        (
            "supervisor.proto",
            "message Record",
            "message Renamed",
            HARMLESS,
        ),
    ];
    for (file, from, to, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        for name in ["supervisor.proto", "worker.proto"] {
            let mut source = RELEASE.read(&format!("proto/{name}"));
            if name == file {
                source = edit_text(&source, from, to);
            }
            std::fs::write(folder.path().join(name), source).unwrap();
        }
        assert_reports(
            &protobuf::breaking_changes(&released, &protobuf::compile(folder.path())),
            expected,
        );
    }
}
