//! Files, and resumable uploads (transfers) for large files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Message, Page, current};
use crate::ids::{FileId, TransferId};
use crate::time::Time;

operations! {
    /// Stores the request body as a file. For a resumable upload, use `create_transfer`.
    CreateFile "create_file": Post "/files" (NewFile) -> File as Upload, for Members;

    /// Lists the files of a task, an issue or a conversation, newest first.
    ListFiles "list_files": Get "/conversations/{conversation}/files"
        (FileFilter) -> Page<File>, for Members, tool;

    /// Shows a file's name, size and checksum.
    GetFile "get_file": Get "/files/{file}" (FileName) -> File, for Members;

    /// Downloads a file. Supports the `Range` header.
    GetFileContent "get_file_content": Get "/files/{file}/content"
        (FileName) -> () as Download, for Members;

    /// Deletes a file and removes it from everywhere that it is attached.
    DeleteFile "delete_file": Delete "/files/{file}" (FileName) -> Done, for Members;

    /// Stores a file in Belay, from a local `path` or from `text`, and returns its id. To post it
    /// in a thread, call `attach_file`. To attach it to a new task, put the id in the `attachments`
    /// of `create_task`.
    UploadFile "upload_file": Post "/files/text" (FileUpload) -> File, for Members, tool;

    /// Downloads a file by id. With `path`, saves it there. Without `path`, returns a text file's
    /// content.
    DownloadFile "download_file": Post "/files/{file}/text"
        (FileDownload) -> DownloadedFile, for Members, tool;

    /// Posts an uploaded file in a thread or a conversation. All its readers can then download the
    /// file.
    AttachFile "attach_file": Post "/files/{file}/attach"
        (Attachment) -> Message, for Members, tool;

    /// Starts a resumable upload. If the caller has an unfinished upload with the same `sha256`,
    /// name and conversation, returns that one.
    CreateTransfer "create_transfer": Post "/transfers" (NewTransfer) -> Transfer, for Members;

    /// Returns the progress of a resumable upload.
    GetTransfer "get_transfer": Get "/transfers/{transfer}" (TransferName) -> Transfer, for Members;

    /// Writes a chunk of any size to a resumable upload, starting at `offset`. The last byte
    /// completes the file.
    WriteTransfer "write_transfer": Put "/transfers/{transfer}/content"
        (TransferChunk) -> Transfer as Upload, for Members;

    /// Cancels a resumable upload.
    CancelTransfer "cancel_transfer": Delete "/transfers/{transfer}"
        (TransferName) -> Done, for Members;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFile {
    pub name: String,
    /// The conversation whose readers may download the file: `#channel`, `@name`, a key such as
    /// `T12`, or an id. If omitted, the file is private to the caller and is deleted after a day
    /// unless it is attached somewhere.
    pub conversation: Option<String>,
    /// The expected checksum. The upload is rejected if it does not match.
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileName {
    pub file: FileId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileUpload {
    /// A file on the machine where `belay mcp` runs, such as `out/report.pdf`. Not supported by a
    /// remote MCP server.
    pub path: Option<String>,
    /// The content, instead of `path`.
    pub text: Option<String>,
    /// Defaults to the file name in `path`.
    pub name: Option<String>,
    /// The conversation whose readers may download the file: `#channel`, `@name`, a key such as
    /// `T12`, or an id. For an agent, defaults to its current conversation.
    pub conversation: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileDownload {
    pub file: FileId,
    /// A new file or a folder on the machine where `belay mcp` runs. Not supported by a remote MCP
    /// server. The download is not committed with a task's work, but a copy of it is.
    pub path: Option<String>,
    /// Without `path`: the byte offset to read from. Pass the previous call's `next_offset`.
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub file: FileId,
    /// `#channel`, `@name`, a key such as `T12` or `I3`, or an id. Defaults to your current
    /// conversation.
    #[serde(default = "current")]
    pub conversation: String,
    /// A message to post with the file. `@name` wakes that agent.
    pub body: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTransfer {
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// The expected checksum. The upload is rejected if it does not match.
    pub sha256: Option<String>,
    /// As for `create_file`.
    pub conversation: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferName {
    pub transfer: TransferId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferChunk {
    pub transfer: TransferId,
    /// At most the transfer's `received`. Bytes that were already received are skipped.
    pub offset: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileFilter {
    /// `#channel`, `@name`, a key such as `T12` or `I3`, or an id. Defaults to your current
    /// conversation.
    #[serde(default = "current")]
    pub conversation: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Downloaded")]
pub struct DownloadedFile {
    #[serde(flatten)]
    pub file: File,
    /// Where the file was saved.
    pub path: Option<String>,
    /// The file's content, if it was not saved.
    pub text: Option<String>,
    /// Set if there is more to read.
    pub next_offset: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    pub id: TransferId,
    pub name: String,
    pub size: u64,
    /// The number of bytes stored durably. Resume from this offset.
    pub received: u64,
    /// One day after the last write.
    pub expires_at: Time,
    /// Set when the upload is complete and verified.
    pub file: Option<File>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct File {
    pub id: FileId,
    pub name: String,
    /// In bytes.
    pub size: u64,
    pub sha256: String,
    /// The served content type: the image type for PNG, JPEG, GIF or WebP, otherwise
    /// `application/octet-stream`.
    pub media_type: String,
    pub uploader: String,
    pub created_at: Time,
    /// Whether the caller may delete the file.
    pub can_delete: bool,
}
