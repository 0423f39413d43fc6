//! Checks that one JSON value contains another.

use crate::support::*;

/// Describes each part of `released` that `today` lacks or has changed. Objects may gain fields and
/// arrays may gain items. A field is skipped if its location ends with one of `ignored`; a location
/// is `root` followed by `.field` and `[]` steps.
pub fn missing_parts(root: &str, released: &Value, today: &Value, ignored: &[&str]) -> Vec<String> {
    let mut missing = Vec::new();
    match (released, today) {
        (Value::Object(released_fields), Value::Object(fields)) => {
            for (name, released_field) in released_fields {
                let location = format!("{root}.{name}");
                match fields.get(name) {
                    None => missing.push(format!("{location} is gone")),
                    Some(_) if ignored.iter().any(|suffix| location.ends_with(suffix)) => {}
                    Some(field) => {
                        missing.extend(missing_parts(&location, released_field, field, ignored))
                    }
                }
            }
        }
        (Value::Array(released_items), Value::Array(items)) => {
            let location = format!("{root}[]");
            let mut remaining = items.as_slice();
            for released_item in released_items {
                let compare = |item| missing_parts(&location, released_item, item, ignored);
                if let Some(index) = remaining.iter().position(|item| compare(item).is_empty()) {
                    remaining = &remaining[index + 1..];
                } else if let Some(closest) = remaining.iter().map(compare).min_by_key(Vec::len) {
                    missing.extend(closest);
                } else {
                    missing.push(format!("{location} lacks {released_item}"));
                }
            }
        }
        _ if released == today => {}
        _ => missing.push(format!("{root} was {released}, and is {today}")),
    }
    missing
}

#[test]
fn additions_pass_and_losses_are_reported() {
    let released = json!({ "items": [{ "key": "T1" }, { "key": "T2" }], "hint": "Old words" });
    let check = |today: Value| missing_parts("reply", &released, &today, &[".hint"]);

    let grown = json!([{ "key": "T0" }, { "key": "T1", "new": true }, { "key": "T2" }]);
    assert_eq!(
        check(json!({ "items": grown, "hint": "New words" })),
        [""; 0]
    );
    assert_eq!(
        check(json!({ "items": [{ "key": "T1" }] })),
        [r#"reply.items[] lacks {"key":"T2"}"#, "reply.hint is gone"]
    );
    assert_eq!(
        check(json!({ "items": [{ "key": "T1" }, { "key": 2 }], "hint": "" })),
        [r#"reply.items[].key was "T2", and is 2"#]
    );
}
