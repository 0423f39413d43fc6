//! Fuzzes list cursors. The input is used both as a sort key and as a cursor from a client.

#[path = "../../../server/src/db/paging/cursor.rs"]
mod parser;

use fastrand::Rng;

use self::parser::{decode, encode};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();

    let cursor = encode(&text);
    assert!(
        cursor
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
        "a cursor must be URL-safe"
    );
    assert_eq!(decode::<i64>(&cursor), text.parse().ok());
    assert_eq!(decode::<String>(&cursor).as_ref(), Some(&text));

    if let Some(key) = decode::<String>(&text) {
        assert_eq!(encode(&key), text, "a key must have only one cursor");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let keys = ["12", "-9223372036854775808", "général"];
    keys.into_iter()
        .flat_map(|key| [key.into(), encode(&key).into()])
        .collect()
}

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    crate::mutate::bytes(input, &["=", "-", "+", "_", "0", "9", "MTIz"], rng);
}
