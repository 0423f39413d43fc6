//! Commands: a person's message such as `/status`, which the server answers itself. `post_message` takes one, and
//! returns the answer.

use super::common::Page;
use super::conversations::ConversationName;

operations! {
    /// Lists the commands that suit a conversation, for a composer to offer.
    ListCommands "list_commands": Get "/conversations/{conversation}/commands" (ConversationName)
    -> Page<ThreadCommand>, for People;
}

words! {
    /// Written with a `/` before it, at the start of a message.
    CommandName {
        Status = "status",
        Stop = "stop",
        New = "new",
        Compact = "compact",
        Retry = "retry",
        Assign = "assign",
        Reflect = "reflect",
        Help = "help",
    }
}

outputs! {
    ThreadCommand {
        name: CommandName,
        /// What may follow it, such as `[@agent]`.
        argument: String,
        description: String,
    }
}
