//! Describes and classifies git's failures. Git has no error codes, so this reads its messages.

use belay_protocol::worker::RepositoryFailure;

use super::outcome::{JobError, code_block};
use super::process::{Exit, ProcessOutput};

/// These come first, because git also reports a broken connection when it dies of them.
const DAMAGE_PHRASES: &[&str] = &["corrupt", "bad object", "inflate:", "mismatched algorithms"];

/// These come before the transient phrases, because git follows them with "Could not read from
/// remote repository".
const ACCESS_PHRASES: &[&str] = &[
    "' not found",
    "access denied",
    "authentication failed",
    "authorization error",
    "certificate problem",
    "certificate verification failed",
    "credentials for",
    "does not appear to be a git repository",
    "dubious ownership",
    "host key verification failed",
    "permission denied",
    "permission to ",
    "repository not found",
    "returned error: 401",
    "returned error: 403",
    "terminal prompts disabled",
];

const TRANSIENT_PHRASES: &[&str] = &[
    ".lock': file exists",
    "broken pipe",
    "cannot lock ref",
    "connection closed",
    "connection refused",
    "connection reset",
    "could not read from remote",
    "could not resolve",
    "early eof",
    "empty reply",
    "error processing",
    "error reading section",
    "failed to connect",
    // Such as "expected flush", when a stream ends early.
    "fatal: expected ",
    "failed to update ref",
    "hung up",
    "i/o timeout",
    "internal server error",
    "invalid index-pack output",
    "network is unreachable",
    "no route to host",
    "no space left",
    "no such host",
    "protocol error",
    "read error",
    "recv failure",
    "returned error: 429",
    "returned error: 5",
    "rpc failed",
    "server error",
    "timed out",
    "tls connection",
    "unable to connect",
    "unable to look up",
    "unexpected disconnect",
    "unexpected eof",
    "unpack-objects failed",
    "write error",
];

/// Describes why `git SUBCOMMAND` failed.
pub fn describe(subcommand: &str, output: &ProcessOutput) -> String {
    let failure = output.exit.failure().unwrap_or_default();
    if !matches!(output.exit, Exit::Code(_)) {
        return format!("`git {subcommand}` {failure}.");
    }
    let lines: Vec<_> = output.stderr.lines().filter(is_message).collect();
    let is_cause = |line: &&&str| {
        ["fatal:", "error:", "remote:", " ! "]
            .iter()
            .any(|prefix| line.starts_with(prefix))
    };
    let cause = lines.iter().find(is_cause).or(lines.first());
    let headline = format!(
        "`git {subcommand}` failed: {}",
        cause.map_or(&*failure, |line| line.trim())
    );
    if lines.len() > 1 {
        format!("{headline}\n\n{}", code_block(&lines.join("\n")))
    } else {
        headline
    }
}

/// Whether a line says something about the failure, as opposed to a hint or a progress report.
fn is_message(line: &&str) -> bool {
    let text = line.trim_start_matches("remote: ").trim();
    let is_progress = text.contains('\r')
        || text.ends_with(", done.")
        || ["Total ", "Delta compression"]
            .iter()
            .any(|start| text.starts_with(start));
    !text.is_empty() && !text.starts_with("hint:") && !is_progress
}

/// The error for a failed command that talks to the repository.
pub fn remote_error(subcommand: &str, output: &ProcessOutput) -> JobError {
    let message = describe(subcommand, output);
    match classify(output.exit, &output.stderr) {
        Some(class) => JobError::Unavailable(class, message),
        None => JobError::Unexplained(message),
    }
}

fn classify(exit: Exit, stderr: &str) -> Option<RepositoryFailure> {
    let stderr = stderr.to_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    if !matches!(exit, Exit::Code(_)) {
        Some(RepositoryFailure::Transient)
    } else if has_any(DAMAGE_PHRASES) {
        None
    } else if has_any(ACCESS_PHRASES) {
        Some(RepositoryFailure::Access)
    } else if has_any(TRANSIENT_PHRASES) {
        Some(RepositoryFailure::Transient)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use RepositoryFailure::{Access, Transient};

    use super::*;

    #[test]
    fn each_message_of_git_has_its_class() {
        let unreadable = "\nfatal: Could not read from remote repository.";
        for (stderr, class) in [
            (
                "fatal: unable to connect to host:\nerrno=Connection refused",
                Some(Transient),
            ),
            (
                "fatal: unable to access 'u': The requested URL returned error: 503",
                Some(Transient),
            ),
            (
                "fatal: unable to access 'u': Could not resolve host: h",
                Some(Transient),
            ),
            (
                &format!("ssh: connect to host h port 22: Operation timed out{unreadable}"),
                Some(Transient),
            ),
            (
                "error: RPC failed; curl 56\nfatal: early EOF",
                Some(Transient),
            ),
            (
                &format!("git@h: Permission denied (publickey).{unreadable}"),
                Some(Access),
            ),
            (
                &format!("Host key verification failed.{unreadable}"),
                Some(Access),
            ),
            ("fatal: repository 'https://h/r/' not found", Some(Access)),
            (
                "fatal: could not read Username for 'u': terminal prompts disabled",
                Some(Access),
            ),
            (
                "fatal: loose object 1a is corrupt\nfatal: the remote end hung up unexpectedly",
                None,
            ),
            ("fatal: expected flush after capabilities", Some(Transient)),
            ("fatal: something new", None),
        ] {
            assert_eq!(classify(Exit::Code(128), stderr), class, "{stderr}");
        }
    }
}
