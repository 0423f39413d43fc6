//! The limits that users can reach. `docs/reference/limits.md` lists them.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// How many jobs for warm folders a worker runs at once, in addition to its slots.
pub const MAX_WARM_JOBS: u32 = 2;

pub const MAX_JSON_REQUEST_BYTES: usize = MIB;
pub const MAX_JSON_DEPTH: usize = 64;
/// A larger JSON request is read only after its caller is authenticated.
pub const MAX_SMALL_REQUEST_BYTES: usize = 32 * KIB;
/// How many larger requests one caller can have in progress. Additional requests wait.
pub const MAX_LARGE_REQUESTS: usize = 4;
pub const MAX_NAME_CHARS: usize = 64;
pub const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 8..=1024;
pub const MAX_TITLE_CHARS: usize = 500;
/// A message, a description, a summary or an agent's instructions.
pub const MAX_TEXT_BYTES: usize = 256 * KIB;
pub const MAX_LABELS: usize = 20;
pub const MAX_FILE_BYTES: u64 = 2048 * MIB as u64;
pub const MAX_FILE_NAME_BYTES: usize = 255;
/// Files on one message or one new task.
pub const MAX_ATTACHMENTS: usize = 20;
/// The images that a model sees with one prompt, and their total size. In base64, they must fit a
/// message to the supervisor, and one of them alone must fit Anthropic's limit of 5 MiB.
pub const MAX_PROMPT_IMAGES: usize = 8;
pub const MAX_PROMPT_IMAGE_BYTES: u64 = 3 * MIB as u64;
/// Unfinished transfers of one person or agent.
pub const MAX_OPEN_TRANSFERS: usize = 100;
pub const MAX_SECRET_BYTES: usize = 16 * KIB;
pub const MAX_SECRETS_PER_AGENT: usize = 16;
/// An agent's environment variables and additional MCP servers together, as JSON.
pub const MAX_AGENT_CONFIG_BYTES: usize = 32 * KIB;
/// All the files of one skill.
pub const MAX_SKILL_BYTES: usize = 8 * MIB;
/// The request that stores a skill. It allows for base64 and JSON escapes.
pub const MAX_SKILL_REQUEST_BYTES: usize = 2 * MAX_SKILL_BYTES;
pub const MAX_SKILL_DESCRIPTION_CHARS: usize = 8192;
pub const MAX_SKILL_FILES: usize = 500;
pub const MAX_SKILLS_PER_AGENT: usize = 50;
pub const MAX_SKILL_BYTES_PER_AGENT: usize = 16 * MIB;
pub const DEFAULT_PAGE_SIZE: u32 = 50;
pub const MAX_PAGE_SIZE: u32 = 1000;
/// A page ends early when its rows reach this size.
pub const MAX_PAGE_BYTES: usize = 8 * MIB;
pub const MAX_TOOL_REPLY_BYTES: usize = 50_000;
/// Longer output is stored as a blob, with a preview of this size.
pub const MAX_INLINE_OUTPUT_BYTES: usize = 16 * KIB;
/// A longer line is truncated and marked as truncated.
pub const MAX_OUTPUT_LINE_BYTES: usize = 64 * MIB;
/// An agent is paused when it has this much output that the server has not stored.
pub const MAX_JOURNAL_BYTES: u64 = 1024 * MIB as u64;
pub const MAX_TUNNELS_PER_WORKER: usize = 256;
pub const MAX_TUNNELS_PER_PERSON: usize = 128;
/// The program and arguments of a tunnel's command together.
pub const MAX_TUNNEL_COMMAND_BYTES: usize = 128 * KIB;
/// One WebSocket message from a tunnel's client.
pub const MAX_TUNNEL_MESSAGE_BYTES: usize = 256 * KIB;
/// How much either end of a tunnel reads at a time.
pub const TUNNEL_CHUNK_BYTES: usize = 64 * KIB;
/// One frame of the control channel.
pub const MAX_FRAME_BYTES: usize = MIB;
/// A launch frame, which also holds images, and the files of its agent's skills with their paths.
pub const MAX_LAUNCH_FRAME_BYTES: usize = 2 * MAX_SKILL_BYTES_PER_AGENT;

/// Returns the longest prefix of `text` that fits in `max_bytes` and ends on a character boundary.
pub fn truncate(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
