//! Recognizes shell scripts that only read. Anything unknown counts as writing.

use super::shell;

/// Programs that have no option to write a file or to start another program.
const READERS: [&str; 18] = [
    "basename", "cat", "cut", "diff", "dirname", "du", "echo", "grep", "head", "ls", "nl", "pwd",
    "realpath", "stat", "tail", "tr", "true", "wc",
];
const GIT_READERS: [&str; 10] = [
    "blame",
    "cat-file",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "rev-parse",
    "show",
    "status",
];
const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

/// From least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// No path that it names is outside the run's folder.
    ReadsFolder,
    ReadsElsewhere,
    MayWrite,
}

/// `folder` is the name of the run's folder, by which an absolute path into it is recognized.
pub fn classify(script: &str, folder: &str) -> Effect {
    let script = script.replace(" 2>/dev/null", " 2>&1");
    let Some(commands) = shell::split_simple_commands(&script) else {
        return Effect::MayWrite;
    };
    let mut effect = Effect::ReadsFolder;
    let mut is_in_subfolder = false;
    for command in commands {
        let words = shlex::split(&command).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let only_reads = match words[..] {
            ["cd", path] if !path.starts_with('-') => {
                is_in_subfolder |= !path.trim_end_matches('/').ends_with(folder);
                true
            }
            [program, ..] if READERS.contains(&program) => true,
            // A file's name could turn into an option.
            _ if has_unquoted_glob(&command) => false,
            // A subfolder may be a repository whose settings name programs.
            ["git", ..] if is_in_subfolder => false,
            _ => has_only_reading_options(&words),
        };
        if !only_reads {
            return Effect::MayWrite;
        }
        if words.iter().any(|word| may_lead_outside(word, folder)) {
            effect = Effect::ReadsElsewhere;
        }
    }
    effect
}

fn has_only_reading_options(words: &[&str]) -> bool {
    let has_any = |prefixes: &[&str]| {
        let matches = |word: &&str| prefixes.iter().any(|prefix| word.starts_with(prefix));
        words.iter().any(matches)
    };
    match words {
        ["find", ..] => !has_any(&["-delete", "-exec", "-fls", "-fprint", "-ok"]),
        ["rg", ..] => !has_any(&["--pre", "--hostname-bin"]),
        ["sed", "-n", script, files @ ..] => {
            let is_range = |range: &str| {
                range
                    .chars()
                    .all(|c| c.is_ascii_digit() || ",$".contains(c))
            };
            script.strip_suffix('p').is_some_and(is_range)
                && !files.iter().any(|file| file.starts_with('-'))
        }
        ["sort" | "uniq", options @ ..] => options.iter().all(|option| {
            let letters = option.strip_prefix('-').unwrap_or_default();
            !letters.is_empty() && letters.chars().all(|letter| "cdhnru".contains(letter))
        }),
        ["git", "--no-pager", command, ..] | ["git", command, ..] => {
            let opens_pager = |word: &&str| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('O')
            };
            GIT_READERS.contains(command)
                && !has_any(&["--ext", "--op", "--ou"])
                && !words.iter().any(opens_pager)
        }
        _ => false,
    }
}

fn has_unquoted_glob(command: &str) -> bool {
    let mut quote = None;
    let mut characters = command.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if GLOB_CHARACTERS.contains(&character) => return true,
            (Some('"'), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    false
}

fn may_lead_outside(word: &str, folder: &str) -> bool {
    let climbs = |part: &str| {
        part.ends_with("..") || (part.starts_with('.') && part.contains(GLOB_CHARACTERS))
    };
    // An option may have its path attached, as in `-f/etc/passwd`.
    let is_absolute = word.starts_with('/') || (word.starts_with('-') && word.contains('/'));
    word.starts_with('~')
        || word.split('/').any(climbs)
        || (is_absolute && !word.split('/').any(|part| part == folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(expected: Effect, scripts: &[&str]) {
        for script in scripts {
            assert_eq!(classify(script, "T1-abc"), expected, "{script}");
        }
    }

    #[test]
    fn the_usual_ways_to_look_at_a_checkout_only_read_it() {
        check(
            Effect::ReadsFolder,
            &[
                "ls -la && cat src/*.rs",
                "grep -rn 'a\\|b' /data/work/T1-abc/src 2>/dev/null | head -20",
                "cd /data/work/T1-abc && git log --oneline main..HEAD",
                "git --no-pager diff HEAD~1",
                "find . -name '*.rs' | sort -u | uniq -c",
                "rg --files -g \"*.md\"",
                "nl -ba a.txt | sed -n '10,$p'",
            ],
        );
    }

    #[test]
    fn a_path_outside_the_folder_is_noticed() {
        check(
            Effect::ReadsElsewhere,
            &[
                "cat ~/.netrc",
                "cat /etc/hosts",
                "ls src/../..",
                "cat /data/work/T1-abc/../T2-def/a",
                "grep -f/etc/hosts a",
                "cd .. && ls",
            ],
        );
    }

    #[test]
    fn whatever_writes_or_starts_a_program_is_not_reading() {
        check(
            Effect::MayWrite,
            &[
                "",
                "make",
                "./cat a",
                "cd",
                "X=1 cat a",
                "cat a > b",
                "cat a 2>/dev/null2",
                "cat $(touch a)",
                "ls; touch a",
                "find . -delete",
                "find . '-exec' rm a ';'",
                "rg --pre=sh a",
                "rg a *",
                "sed -i s/a/b/ a",
                "sed -n 1p -i a",
                "sed -n 'w b' a",
                "sort -o a",
                "uniq a b",
                "git commit -m a",
                "git -c core.pager=sh log",
                "git diff --output=a",
                "git grep -nOsh a",
                "cd vendor && git status",
            ],
        );
    }
}
