//! Versioned JSON for the state that the worker saves: adapter state in launch records and
//! checkpoints, folder records, the workspace helper's spec, and the credential.
//!
//! An upgraded worker reads what the previous one saved, while its agents keep running. So:
//!
//! - To add a field, give it a default. Structs that implement `Default` have `#[serde(default)]`
//!   for this purpose. Unknown fields are ignored, so the version stays the same.
//! - To rename a field or a variant, keep its saved name with `#[serde(rename)]`.
//! - To change what existing data means, raise [`VERSION`] and convert older state in [`decode`].
//!
//! The files in `fixtures/v1` test these rules against state that the first release wrote.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version that this build writes, and the newest that it reads.
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(
        "it was saved by a newer version of Belay (state version {0}, and this worker reads up to \
         {VERSION}); upgrade the worker"
    )]
    NewerVersion(u32),
    #[error(transparent)]
    Damaged(#[from] serde_json::Error),
}

/// `state` must serialize as a JSON object with no field named `version`.
pub fn encode(state: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        state: T,
    }

    serde_json::to_string(&Versioned {
        version: VERSION,
        state,
    })
    .expect("saved state is plain data")
}

/// State without a version is version 1.
pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
    }

    let header: Header = serde_json::from_slice(json)?;
    match header.version.unwrap_or(1) {
        ..=VERSION => Ok(serde_json::from_slice(json)?),
        newer => Err(DecodeError::NewerVersion(newer)),
    }
}

/// Asserts that decoding `saved` and encoding it again keeps every value under its name. Without
/// this check, a renamed field would silently take its default.
#[cfg(test)]
#[track_caller]
pub fn assert_round_trips<T: Serialize + DeserializeOwned>(saved: &[u8]) {
    use serde_json::Value;

    #[track_caller]
    fn assert_contains(actual: &Value, expected: &Value, path: &str) {
        match expected {
            Value::Object(fields) => {
                for (name, field) in fields {
                    let path = format!("{path}/{name}");
                    let found = actual.get(name).unwrap_or_else(|| panic!("{path} is lost"));
                    assert_contains(found, field, &path);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    assert_contains(&actual[index], item, &format!("{path}/{index}"));
                }
            }
            _ => assert_eq!(actual, expected, "{path}"),
        }
    }

    let encoded = encode(&decode::<T>(saved).unwrap());
    assert_contains(
        &serde_json::from_str(&encoded).unwrap(),
        &serde_json::from_slice(saved).unwrap(),
        "",
    );
}
