//! Why a request failed. Callers act on the code; the detail is for people and models to read.

string_enum! {
    Code {
        /// The request is malformed, or a value in it is wrong.
        InvalidInput = "invalid_input",
        /// The token is missing, unknown, expired or revoked.
        Unauthenticated = "unauthenticated",
        WrongPassword = "wrong_password",
        /// A page of another site tried to use or open a browser session.
        CrossSite = "cross_site",
        /// The operation is for another kind of caller.
        WrongCaller = "wrong_caller",
        Forbidden = "forbidden",
        /// The completer of a task tried to verify it.
        SelfVerification = "self_verification",
        /// Plain HTTP from another machine.
        TlsRequired = "tls_required",
        /// There is no such thing, or the caller may not know of it.
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        NameTaken = "name_taken",
        /// The thing's lifecycle has no such move from where it is.
        IllegalTransition = "illegal_transition",
        /// The organization would be left with no owner.
        LastOwner = "last_owner",
        MustStopFirst = "must_stop_first",
        /// The request cannot be done while things are as they are.
        Conflict = "conflict",
        /// Tasks would wait for each other.
        Cycle = "cycle",
        /// A one-use token was used already, or has expired.
        TokenUsed = "token_spent",
        LimitExceeded = "limit_exceeded",
        RangeNotSatisfiable = "range_not_satisfiable",
        /// The bytes do not have the SHA-256 that was announced.
        ChecksumMismatch = "checksum_mismatch",
        /// The `Idempotency-Key` was used before, for a different request.
        IdempotencyMismatch = "idempotency_mismatch",
        /// A worker speaks another version of the worker protocol than the server.
        ProtocolMismatch = "protocol_mismatch",
        Throttled = "throttled",
        Internal = "internal",
        /// The server is stopping or cannot write just now. Trying again may work.
        Unavailable = "unavailable",
        StorageFull = "storage_full",
    }
}

impl Code {
    pub const fn status(self) -> u16 {
        use Code::*;
        match self {
            InvalidInput => 400,
            Unauthenticated => 401,
            WrongPassword | CrossSite | WrongCaller | Forbidden | SelfVerification
            | TlsRequired => 403,
            NotFound => 404,
            MethodNotAllowed => 405,
            NameTaken | LastOwner | IllegalTransition | MustStopFirst | Conflict | Cycle
            | ProtocolMismatch => 409,
            TokenUsed => 410,
            LimitExceeded => 413,
            RangeNotSatisfiable => 416,
            ChecksumMismatch | IdempotencyMismatch => 422,
            Throttled => 429,
            Internal => 500,
            Unavailable => 503,
            StorageFull => 507,
        }
    }

    /// Whether the fault lies with the server's storage or state, so that the same request may work later.
    pub const fn is_transient(self) -> bool {
        matches!(self, Self::Unavailable | Self::StorageFull)
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Problem {
        Problem {
            kind: format!("urn:belay:problem:{self}"),
            title: self.as_str().replace('_', " "),
            status: self.status(),
            code: self,
            detail: detail.into(),
            pointer: None,
        }
    }
}

/// An RFC 9457 problem document.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    pub code: Code,
    /// What happened, and what to try next.
    pub detail: String,
    /// The part of the request that it is about, as a JSON pointer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
