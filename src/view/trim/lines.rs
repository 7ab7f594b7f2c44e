//! Which lines of a tool's output tell the most.

use super::excerpt::one_line;
use super::marks::is_trimmed;
use crate::message::clip;

/// A line is judged by this many tokens of its start.
const JUDGED_TOKENS: u64 = 250;

/// What a line of output is, most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Says what went wrong: `TypeError: ...`, `error[E0308]: ...`.
    Diagnosis,
    /// Counts of tests or problems.
    Total,
    /// Only says that something went wrong.
    Failure,
    Warning,
    /// A declaration at the left margin, a heading, or the start of a file's diff.
    Outline,
    /// An indented declaration.
    Member,
    Plain,
}

const DIAGNOSES: &[&str] = &[
    "error:",
    "error[",
    "error ts",
    "exception:",
    "fatal:",
    "panic:",
    "panicked at",
    "not found",
    "no such file",
    "permission denied",
    "segmentation fault",
    "timed out",
    "错误：",
    "エラー:",
    "エラー：",
    "ошибка:",
    "fehler:",
    "erreur :",
];
const FAILURES: &[&str] =
    &["ERROR", "FAIL", "FATAL", "ERR!", "npm error", "✗", "✖", "失败", "失敗", "오류", "실패"];
const COUNTED: &[&str] = &[
    "passed",
    "failed",
    "passing",
    "failing",
    "error",
    "errors",
    "warnings",
    "tests",
    "insertions",
];
const DECLARATIONS: &[&str] = &[
    "fn",
    "def",
    "class",
    "struct",
    "enum",
    "trait",
    "impl",
    "interface",
    "function",
    "func",
    "export",
    "pub",
    "pub(crate)",
    "public",
    "async",
    "module",
    "CREATE",
];
const STATEMENTS: &[&str] = &["if", "for", "while", "switch", "catch", "else", "match", "return"];

/// A line that has something to read on it, made fit for quoting.
#[derive(Clone)]
pub(super) struct Line {
    pub number: usize,
    pub text: String,
    indented: bool,
}

/// The lines of `text` that hold a letter or digit, but for the header of an earlier trim.
pub(super) fn read(text: &str) -> impl Iterator<Item = Line> {
    let skip = usize::from(is_trimmed(text));
    text.split(['\n', '\r']).enumerate().skip(skip).filter_map(|(number, raw)| {
        // Some runtimes number the lines of a file that they show.
        let unnumbered = raw.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
        let raw = unnumbered.strip_prefix('→').unwrap_or(raw);
        let text = one_line(clip(raw.trim_start(), JUDGED_TOKENS));
        // A banner's underscores go, but not those of `__init__`.
        let text = if text.starts_with("___") { text.trim_matches('_') } else { &text };
        let text = text.trim_matches(['=', '━', '─', ' ']).trim_end_matches(" {");
        text.contains(char::is_alphanumeric).then(|| Line {
            number,
            text: text.to_owned(),
            indented: raw.starts_with([' ', '\t']),
        })
    })
}

impl Line {
    /// A source file is full of the word "error" without having failed, so in one only the
    /// declarations count.
    pub(super) fn class(&self, is_source: bool) -> Class {
        let symptom = if is_source { None } else { self.symptom() };
        symptom.unwrap_or_else(|| self.declaration())
    }

    /// The same for lines that differ only in their numbers, as most lines of a log do.
    pub(super) fn shape(&self) -> String {
        if self.text.contains("PASSED")
            || self.text.ends_with("... ok")
            || self.text.starts_with(['✓', '✔'])
        {
            return "a test that passed".into();
        }
        // One error is often reported for each place that it reaches.
        let said = self.text.rsplit_once("Error: ").map_or(&*self.text, |(_, said)| said);
        let words = said.split(|c: char| !c.is_alphanumeric() && c != '_');
        let shape: String = words.filter(|word| !word.contains(char::is_numeric)).collect();
        if shape.is_empty() { self.text.clone() } else { shape }
    }

    /// A long declaration without its parameters, so that more of an outline fits.
    pub(super) fn abridge(&mut self) {
        let is_parameters = |at: &usize| *at > "pub(crate)".len() && self.text.len() > at + 20;
        if let Some(at) =
            self.text.find('(').filter(is_parameters).filter(|_| !self.text.starts_with('#'))
        {
            self.text.replace_range(at.., "(…)");
        }
    }

    /// The runtime's own last line, which says nothing of the cause.
    fn is_exit_status(&self) -> bool {
        ["Command exited with", "Command aborted", "Exit code", "(no output)"]
            .iter()
            .any(|start| self.text.starts_with(start))
    }

    fn symptom(&self) -> Option<Class> {
        let text = self.text.as_str();
        let lower = text.to_lowercase();
        // Code that is quoted in a trace, a diff or a search handles errors; it does not have one.
        if text.ends_with([';', '{', ',', '(']) && !text.contains("error ")
            || text.contains("PASSED")
        {
            None
        } else if text.starts_with("× ")
            || is_located(text)
            || DIAGNOSES.iter().any(|cue| lower.contains(cue))
        {
            Some(Class::Diagnosis)
        } else if is_total(&lower) {
            Some(Class::Total)
        } else if FAILURES.iter().any(|cue| text.contains(cue)) || lower.starts_with("not ok") {
            Some(Class::Failure)
        } else {
            (text.contains("WARN") || lower.contains("warning:")).then_some(Class::Warning)
        }
    }

    fn declaration(&self) -> Class {
        let text = self.text.as_str();
        let first = text.split([' ', '(']).next().unwrap_or(text);
        let keyword = text.split_once(' ').is_some_and(|(word, _)| DECLARATIONS.contains(&word));
        let keyword = keyword && !text.ends_with("=>");
        let heading = ["# ", "## ", "diff --git "].iter().any(|start| text.starts_with(start));
        let method = text.contains("): ")
            && !text.ends_with([';', ','])
            && first.chars().all(char::is_alphanumeric)
            && !STATEMENTS.contains(&first);
        match (keyword, self.indented) {
            (_, false) if keyword || heading => Class::Outline,
            (_, true) if keyword || method => Class::Member,
            _ => Class::Plain,
        }
    }
}

/// `src/a.py:3:14: ...`, as compilers and linters write.
fn is_located(text: &str) -> bool {
    let Some((place, _)) = text.split_once(": ") else { return false };
    let numbers = place.rsplit(':').take_while(|part| part.parse::<u32>().is_ok());
    numbers.count() == 2 && place.contains('.') && !place.contains(' ')
}

/// `3 failed, 12 passed`, `Found 2 errors`, or TAP's `# pass 12`.
fn is_total(lower: &str) -> bool {
    let words: Vec<&str> = lower.split([' ', ',', ';', '.', '(']).collect();
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    words.windows(2).any(|pair| is_number(pair[0]) && COUNTED.contains(&pair[1]))
        || matches!(words[..], [_, "tests" | "pass" | "fail", count] if is_number(count))
}

/// The line that best says why a call failed. `None` if it printed nothing of its own.
pub(crate) fn cause(text: &str) -> Option<String> {
    let lines = read(text).filter(|line| !line.is_exit_status());
    let best = lines.min_by_key(|line| match line.symptom() {
        Some(Class::Total | Class::Warning) | None => (Class::Plain, usize::MAX - line.number),
        Some(class) => (class, line.number),
    });
    // pytest marks its explanations with an `E`.
    best.map(|line| line.text.trim_start_matches("E ").trim_start_matches("× ").to_owned())
}

/// Whether a line is a program's error or warning, and not a person's words about one.
pub(crate) fn is_complaint(line: &str) -> bool {
    let marks = [
        "Error:",
        "Exception:",
        "error:",
        "error[",
        "error TS",
        "\"error\"",
        "ERROR",
        "WARN",
        "Warning:",
        "warning:",
        "fatal:",
        "Traceback (",
        "panicked at",
    ];
    marks.iter().any(|mark| line.contains(mark)) || is_located(line.trim())
}

/// The last count of tests or problems in `text`.
pub(crate) fn total(text: &str) -> Option<String> {
    read(text).filter(|line| is_total(&line.text.to_lowercase())).last().map(|line| line.text)
}

/// Whether output reports a failure by itself. Some dialects have no error flag, and a pipe into
/// `head` hides a command's exit status.
pub(crate) fn reports_failure(text: &str) -> bool {
    read(text).any(|line| {
        let exit = line.is_exit_status() && line.text.ends_with(|c| matches!(c, '1'..='9'));
        let starts =
            ["Error: ", "error: ", "error[", "fatal: ", "Traceback (", "FAILED ", "npm error"];
        exit || line.text.contains(": error ") || starts.iter().any(|s| line.text.starts_with(s))
    })
}
