//! Splits a shell script into simple commands that rules can match as text. To allow a script,
//! the split must be certain. To deny one, it must find a command in any syntax.

const SEPARATORS: [&str; 5] = ["&&", "||", "|", ";", "\n"];

/// Once this many commands are found in a script, no more prefixes are skipped.
const MAX_COMMANDS: usize = 500;

/// The here-document in which models pass a commit message of several lines.
const HEREDOC_START: &str = "\"$(cat <<'EOF'\n";
const HEREDOC_END: &str = "\nEOF\n)\"";

/// Returns the commands between the separators. Returns `None` if there are no commands, or if any
/// of them uses expansion, redirection (except `2>&1`), a subshell or a background job.
pub fn split_simple_commands(script: &str) -> Option<Vec<String>> {
    let mut commands = vec![String::new()];
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        if let Some(after) = SEPARATORS
            .into_iter()
            .find_map(|separator| rest.strip_prefix(separator))
        {
            commands.push(String::new());
            rest = after;
            continue;
        }
        if let Some(after) = rest.strip_prefix(" 2>&1")
            && (after.is_empty() || after.starts_with(' '))
        {
            rest = after;
            continue;
        }
        let length = match next {
            '\'' => rest[1..].find('\'')? + 2,
            '"' => heredoc_length(rest).or_else(|| double_quoted_length(rest))?,
            '$' | '`' | '\\' | '&' | '<' | '>' | '(' | ')' | '{' | '}' | '#' | '!' => return None,
            _ => next.len_utf8(),
        };
        commands.last_mut()?.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    let commands: Vec<_> = commands
        .iter()
        .map(|command| command.trim().to_owned())
        .filter(|command| !command.is_empty())
        .collect();
    if commands.is_empty() {
        None
    } else {
        Some(commands)
    }
}

/// Words that are followed by the command that really runs.
const COMMAND_PREFIXES: [&str; 19] = [
    "!", "if", "then", "elif", "else", "while", "until", "do", "time", "exec", "eval", "command",
    "env", "sudo", "nohup", "xargs", "sh", "bash", "zsh",
];

/// The text without quotes, and with one space between its words.
pub fn unquote(text: &str) -> String {
    let text = text.replace(['\'', '"', '\\'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Everything in a script that may be a command, unquoted. Separators count even inside quotes, so
/// this can find more than the shell would run.
pub fn find_commands(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", " ");
    let mut commands = Vec::new();
    for part in script.split([';', '&', '|', '\n', '(', ')', '{', '}', '`']) {
        let part = unquote(part);
        let mut rest = part.as_str();
        while !rest.is_empty() {
            let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
            let program = word.rsplit('/').next().unwrap_or(word);
            commands.push(rest.to_owned());
            commands.push(format!("{program} {after}").trim_end().to_owned());
            let is_prefix =
                COMMAND_PREFIXES.contains(&program) || word.starts_with('-') || word.contains('=');
            if !is_prefix || commands.len() > MAX_COMMANDS {
                break;
            }
            rest = after;
        }
    }
    commands
}

/// The length of the double-quoted string at the start of `text`, if it expands nothing.
fn double_quoted_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        let (index, character) = characters.next()?;
        match character {
            '"' => return Some(index + 1),
            '\\' => {
                characters.next()?;
            }
            '$' | '`' => return None,
            _ => {}
        }
    }
}

/// The length of the here-document at the start of `text`, if its body is harmless.
fn heredoc_length(text: &str) -> Option<usize> {
    let (body, _) = text.strip_prefix(HEREDOC_START)?.split_once(HEREDOC_END)?;
    // Shells disagree about where such a here-document ends, so the body must be harmless however
    // it is parsed.
    if body.contains(['$', '`', '"', '\\']) || body.lines().any(|line| line.starts_with("EOF")) {
        return None;
    }
    Some(HEREDOC_START.len() + body.len() + HEREDOC_END.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_split_at_separators_outside_quotes() {
        let heredoc = "git commit -m \"$(cat <<'EOF'\nOne; two\nEOF\n)\"";
        let cases: [(&str, &[&str]); 8] = [
            ("ls -l", &["ls -l"]),
            ("a && b || c | d; e\nf", &["a", "b", "c", "d", "e", "f"]),
            (" a ;; b ;", &["a", "b"]),
            ("make 2>&1 | tail", &["make", "tail"]),
            ("echo 'a; $b' && c", &["echo 'a; $b'", "c"]),
            (r#"echo "a \" | b""#, &[r#"echo "a \" | b""#]),
            ("echo größe", &["echo größe"]),
            (heredoc, &[heredoc]),
        ];
        for (script, commands) in cases {
            assert_eq!(split_simple_commands(script).expect(script), commands);
        }
    }

    #[test]
    fn syntax_that_could_do_more_than_it_shows_is_rejected() {
        let scripts = [
            "",
            " ; ",
            "echo $HOME",
            "echo \"$HOME\"",
            "echo `id`",
            "a > file",
            "a < file",
            "a 2>&1x",
            "a & b",
            "(a)",
            "a {b,c}",
            "a # comment",
            "! a",
            "a \\; b",
            "a 'unclosed",
            "a \"unclosed",
            "a \"$(cat <<'EOF'\n$HOME\nEOF\n)\"",
            "a \"$(cat <<'EOF'\nx\nEOF\nb\nEOF\n)\"",
        ];
        for script in scripts {
            assert_eq!(split_simple_commands(script), None, "{script}");
        }
    }
}
