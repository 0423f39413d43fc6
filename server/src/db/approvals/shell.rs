//! Reads just enough of a shell command to know that it is harmless to judge by its words. It gives up on anything
//! that could run or write more than those words say, and then a person is asked.

/// How models pass a commit message of several lines.
const QUOTED_TEXT_START: &str = "\"$(cat <<'EOF'\n";
const QUOTED_TEXT_END: &str = "\nEOF\n)\"";

/// The commands that `&&`, `||`, `|`, `;` or a new line join, if none of them expands, redirects or forks anything.
pub fn plain_commands(script: &str) -> Option<Vec<String>> {
    let mut commands = vec![String::new()];
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        if let Some(joint) = ["&&", "||", "|", ";", "\n"].into_iter().find(|joint| rest.starts_with(joint)) {
            commands.push(String::new());
            rest = &rest[joint.len()..];
            continue;
        }
        if let Some(after) = rest.strip_prefix(" 2>&1").filter(|after| after.is_empty() || after.starts_with(' ')) {
            rest = after;
            continue;
        }
        let length = match next {
            '\'' => rest[1..].find('\'')? + 2,
            '"' => quoted_text(rest).or_else(|| double_quoted(rest))?,
            '$' | '`' | '\\' | '&' | '<' | '>' | '(' | ')' | '{' | '}' | '#' | '!' => return None,
            _ => next.len_utf8(),
        };
        commands.last_mut()?.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    let commands: Vec<_> = commands.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
    (!commands.is_empty()).then_some(commands)
}

/// The length of the double-quoted word that `text` starts with, if it expands nothing.
fn double_quoted(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => drop(characters.next()?),
            (_, '$' | '`') => return None,
            _ => {}
        }
    }
}

fn quoted_text(text: &str) -> Option<usize> {
    let (body, _) = text.strip_prefix(QUOTED_TEXT_START)?.split_once(QUOTED_TEXT_END)?;
    // Shells disagree on where such a text ends, so it must be inert however it is read.
    let inert = !body.contains(['$', '`', '"', '\\']) && !body.lines().any(|line| line.starts_with("EOF"));
    inert.then_some(QUOTED_TEXT_START.len() + body.len() + QUOTED_TEXT_END.len())
}
