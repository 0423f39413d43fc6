//! The server's error type.
//!
//! An [`Error`] has a code, a message that any caller may read, and a source that only the log
//! shows. The transports turn it into an HTTP problem document or a gRPC status.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;

use belay_protocol::errors::{Code, Problem};

use crate::database_damage;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// `{}` formats the public message. `{:#}` adds the chain of sources, and is for the log.
#[derive(Clone, Debug)]
pub struct Error {
    code: Code,
    message: String,
    /// The part of the request that is wrong, as a JSON pointer.
    pointer: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            pointer: None,
            source: None,
        }
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Code::Conflict, message)
    }

    /// A bug or damaged data. The cause goes to the log, and never to the caller.
    pub fn internal(cause: impl Into<BoxError>) -> Self {
        Self::new(Code::Internal, "Internal server error.").with_source(cause)
    }

    /// This counts as transient, so that a worker keeps its output for the restored database.
    pub fn damaged_database() -> Self {
        Self::new(
            Code::Unavailable,
            "The server's database is damaged. Its operator must restore a backup, as `belay doctor` \
             on the server's machine explains.",
        )
    }

    pub fn with_source(self, source: impl Into<BoxError>) -> Self {
        Self {
            source: Some(source.into().into()),
            ..self
        }
    }

    pub fn with_pointer(self, pointer: String) -> Self {
        Self {
            pointer: Some(pointer),
            ..self
        }
    }

    /// Puts `context` in front of the message.
    pub fn with_context(self, context: &str) -> Self {
        Self {
            message: format!("{context}: {}", self.message),
            ..self
        }
    }

    /// Adds a sentence after the message.
    pub fn with_hint(self, hint: &str) -> Self {
        Self {
            message: format!("{} {hint}", self.message).trim_end().to_owned(),
            ..self
        }
    }

    pub fn code(&self) -> Code {
        self.code
    }

    /// Whether the server failed, as opposed to refusing the request.
    pub fn is_server_fault(&self) -> bool {
        self.code == Code::Internal || self.is_transient()
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.code.is_transient()
    }

    /// The reply for an API client. An internal error names the request, so that an operator can
    /// find its cause in the log.
    pub fn into_problem(self, request_id: Option<&str>) -> Problem {
        let detail = match request_id {
            Some(id) if self.code == Code::Internal => {
                format!("{} (request {id}).", self.message.trim_end_matches('.'))
            }
            _ => self.message,
        };
        Problem {
            pointer: self.pointer,
            ..self.code.with_detail(detail)
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if f.alternate() {
            let mut source = std::error::Error::source(self);
            while let Some(cause) = source {
                write!(f, " Caused by: {cause}")?;
                source = cause.source();
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::*;
        if is_database_damage(&error) {
            database_damage::record(error.to_string());
            return Self::damaged_database().with_source(error);
        }
        match error.sqlite_error_code() {
            Some(DiskFull) => Self::new(
                Code::StorageFull,
                "The server's disk is full, so nothing was changed.",
            )
            .with_source(error),
            Some(
                DatabaseBusy | DatabaseLocked | OutOfMemory | SystemIoFailure | CannotOpen
                | ReadOnly,
            ) => Self::new(
                Code::Unavailable,
                "The server cannot use its database right now. Try again.",
            )
            .with_source(error),
            _ => Self::internal(error),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use ErrorKind::*;
        match error.kind() {
            StorageFull | QuotaExceeded => {
                Self::new(Code::StorageFull, "The server's disk is full.").with_source(error)
            }
            // A file is missing or is not what it should be, which a retry cannot change.
            NotFound | AlreadyExists | InvalidData | InvalidInput | UnexpectedEof
            | IsADirectory | NotADirectory => Self::internal(error),
            _ => Self::new(
                Code::Unavailable,
                "The server cannot use its data folder right now. Try again.",
            )
            .with_source(error),
        }
    }
}

/// Whether SQLite failed because of damage, and not because of a lock, a full disk or the like.
pub fn is_database_damage(error: &rusqlite::Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    matches!(
        error.sqlite_error_code(),
        Some(DatabaseCorrupt | NotADatabase)
    )
}
