//! Reads and unpacks the fixtures of a release.

use std::path::{Path, PathBuf};

use crate::support::*;

pub const RELEASES: [Release; 1] = [Release { name: "v1" }];

#[derive(Clone, Copy)]
pub struct Release {
    /// The name of its folder in `tests/fixtures`.
    pub name: &'static str,
}

/// A path in this checkout.
pub fn source_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

impl Release {
    pub fn path(self, file: &str) -> PathBuf {
        source_path("tests/fixtures").join(self.name).join(file)
    }

    pub fn read(self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn read_json(self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Unpacks an archive into a new folder of `scratch`.
    pub fn unpack(self, archive: &str, scratch: &Scratch, folder: &str) {
        let archive = self.path(archive);
        scratch.bash(&format!(
            "mkdir {folder} && tar -xzof '{}' -C {folder}",
            archive.display()
        ));
    }

    /// Decompresses `<file>.gz` to `file` in `scratch`, and returns that path.
    pub fn decompress(self, file: &str, scratch: &Scratch) -> PathBuf {
        scratch.bash(&format!(
            "gzip -dc '{}.gz' > {file}",
            self.path(file).display()
        ));
        scratch.path(file)
    }
}

#[cfg(target_os = "linux")]
impl Release {
    /// The credentials and the task keys that the recording left.
    pub fn manifest(self) -> Value {
        self.read_json("manifest.json")
    }

    /// When the recording ended.
    pub fn time(self) -> jiff::Timestamp {
        text(&self.manifest()["time"]).parse().unwrap()
    }

    /// Starts today's server on a copy of the release's data folder, at the time of the recording.
    pub async fn open_data_folder(self) -> FakeClockServer {
        let scratch = Scratch::new();
        self.unpack("data-folder.tar.gz", &scratch, "server");
        FakeClockServer::start_in(scratch, self.time()).await
    }
}

/// The tables that Belay made, without those of SQLite and of its full-text index.
pub fn table_names(database: &rusqlite::Connection, schema: &str) -> Vec<String> {
    let sql = "SELECT name FROM pragma_table_list
               WHERE schema = ? AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite_%'";
    query_strings(database, sql, [schema])
}

pub fn query_strings(
    database: &rusqlite::Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
) -> Vec<String> {
    let mut statement = database.prepare(sql).unwrap();
    let rows = statement.query_map(parameters, |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

pub fn count_rows(database: &rusqlite::Connection, source: &str) -> i64 {
    let sql = format!("SELECT count(*) FROM {source}");
    database
        .query_row(&sql, [], |row| row.get(0))
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
}
