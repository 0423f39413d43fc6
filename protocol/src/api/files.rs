//! Files, and the transfers that bring large ones in.

use super::common::{Done, Page, current};
use super::messages::Message;
use super::stored_file::File;
use crate::ids::{FileId, TransferId};
use crate::time::Time;

operations! {
    /// Stores the request's body as a file. For an upload that can resume, use a transfer.
    CreateFile "create_file": Post "/files" (NewFile) -> File as Upload, for Members;

    /// Lists the files of a task, an issue or a conversation, newest first.
    ListFiles "list_files": Get "/conversations/{conversation}/files" (FileFilter) -> Page<File>, for Members, tool;

    /// Shows a file's name, size and checksum.
    GetFile "get_file": Get "/files/{file}" (FileName) -> File, for Members;

    /// Downloads a file, or the part that a `Range` header names.
    GetFileContent "get_file_content": Get "/files/{file}/content" (FileName) -> () as Download, for Members;

    /// Deletes a file, everywhere that it is attached.
    DeleteFile "delete_file": Delete "/files/{file}" (FileName) -> Done, for Members;

    /// Stores a file in Belay, from a local `path` or from `text`, and returns its id. To show it in a thread, call
    /// `attach_file`. To hand it on with a task, put the id in the `attachments` of `create_task`.
    UploadFile "upload_file": Post "/files/text" (FileUpload) -> File, for Members, tool;

    /// Fetches a file by its id. With `path` it is saved there. Without, a text file's content is returned.
    DownloadFile "download_file": Post "/files/{file}/text" (FileDownload) -> Downloaded, for Members, tool;

    /// Posts an uploaded file in a thread or a conversation. Whoever can read there can then download it.
    AttachFile "attach_file": Post "/files/{file}/attach" (Attachment) -> Message, for Members, tool;

    /// Begins an upload that can resume. If the caller has an unfinished one with the same `sha256`, name and
    /// conversation, that one is returned.
    CreateTransfer "create_transfer": Post "/transfers" (NewTransfer) -> Transfer, for Members;

    /// Says how much of a transfer has arrived.
    GetTransfer "get_transfer": Get "/transfers/{transfer}" (TransferName) -> Transfer, for Members;

    /// Takes the bytes of a transfer from `offset` on, in a piece of any size. With the last byte it becomes a file.
    WriteTransfer "write_transfer": Put "/transfers/{transfer}/content" (TransferPiece) -> Transfer as Upload,
    for Members;

    /// Gives a transfer up.
    CancelTransfer "cancel_transfer": Delete "/transfers/{transfer}" (TransferName) -> Done, for Members;
}

inputs! {
    NewFile {
        name: String,
        /// Whose readers may download it: `#channel`, `@name`, a key such as `T12`, or an id. Without one it is
        /// the caller's alone, and goes after a day unless it is attached somewhere.
        conversation: Option<String>,
        /// If the bytes have another checksum, they are refused.
        sha256: Option<String>,
    }

    FileName {
        file: FileId,
    }

    FileUpload {
        /// A file on the machine where `belay mcp` runs, such as `out/report.pdf`. Not for a remote MCP server.
        path: Option<String>,
        /// The content itself, in place of `path`.
        text: Option<String>,
        /// By default, the last part of `path`.
        name: Option<String>,
        /// Whose readers may download it: `#channel`, `@name`, a key such as `T12`, or an id. For an agent, by
        /// default the conversation that it was woken in.
        conversation: Option<String>,
    }

    FileDownload {
        file: FileId,
        /// A new file or a folder on the machine where `belay mcp` runs. Not for a remote MCP server.
        path: Option<String>,
        /// Without `path`: the byte to read from, which is the `next_offset` of the call before.
        offset: Option<u64>,
    }

    Attachment {
        file: FileId,
        /// `#channel`, `@name`, a key such as `T12` or `I3`, or an id. By default, the conversation that you were
        /// woken in.
        #[serde(default = "current")]
        conversation: String,
        /// What to say with it. `@name` wakes that agent.
        body: Option<String>,
    }

    NewTransfer {
        name: String,
        /// In bytes.
        size: u64,
        /// If the bytes have another checksum, they are refused.
        sha256: Option<String>,
        /// As for `create_file`.
        conversation: Option<String>,
    }

    TransferName {
        transfer: TransferId,
    }

    TransferPiece {
        transfer: TransferId,
        /// At most the transfer's `received`. Bytes that have arrived before are passed over.
        offset: u64,
    }
}

paged_inputs! {
    FileFilter {
        /// `#channel`, `@name`, a key such as `T12` or `I3`, or an id. By default, the conversation that you were
        /// woken in.
        #[serde(default = "current")]
        conversation: String,
    }
}

outputs! {
    Downloaded {
        #[serde(flatten)]
        file: File,
        /// Where it was saved.
        path: Option<String>,
        /// Its content, if it was not saved.
        text: Option<String>,
        /// Set if there is more to read.
        next_offset: Option<u64>,
    }

    Transfer {
        id: TransferId,
        name: String,
        size: u64,
        /// How many bytes are safely stored. Go on from here.
        received: u64,
        /// A day after the last bytes came.
        expires_at: Time,
        /// Set once it is whole and verified.
        file: Option<File>,
    }
}
