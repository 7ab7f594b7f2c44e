//! Printing, for people or as JSON. Stored text never reaches a terminal as it is.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tracing::field::Field;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use unicode_width::UnicodeWidthStr;

use crate::failure::Outcome;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const PRIVATE: Style = AnsiColor::Magenta.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

pub struct Output {
    pub is_json: bool,
    stream: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        // JSON has no styles to strip, and stripping would also take characters that it may hold.
        let stream: Box<dyn Write> =
            if is_json { Box::new(io::stdout()) } else { Box::new(AutoStream::auto(io::stdout())) };
        Self { is_json, stream: BufWriter::with_capacity(64 << 10, stream) }
    }

    /// A line for people. Whatever it quotes must have been made [`harmless`].
    pub fn line(&mut self, line: impl Display) -> Outcome {
        if !self.is_json {
            writeln!(self.stream, "{line}")?;
        }
        Ok(())
    }

    /// A line for programs.
    pub fn json(&mut self, value: &impl Serialize) -> Outcome {
        if self.is_json {
            turnstore::protocol::write_json(&mut self.stream, value).map_err(io::Error::from)?;
            self.stream.write_all(b"\n")?;
        }
        Ok(())
    }

    /// Stored text for people, indented so that none of its lines can pass for one of ours.
    pub fn quote(&mut self, indent: &str, text: &str) -> Outcome {
        text.trim_end()
            .lines()
            .try_for_each(|line| self.line(format_args!("{indent}{}", harmless_lines(line))))
    }

    /// One object a line, or a table. A heading that starts with `>` aligns its column to the right.
    pub fn table<T: Serialize, const N: usize>(
        &mut self,
        headings: [&str; N],
        items: &[T],
        cells: impl Fn(&T) -> [String; N],
    ) -> Outcome {
        if self.is_json {
            return items.iter().try_for_each(|item| self.json(item));
        }
        let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
        let rows: Vec<_> = std::iter::once(titles)
            .chain(items.iter().map(|it| cells(it).map(|cell| harmless(&cell))))
            .collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        for (index, row) in rows.iter().enumerate() {
            let pad = |(column, cell): (usize, &String)| {
                let space = " ".repeat(widths[column] - cell.width());
                if headings[column].starts_with('>') { space + cell } else { cell.clone() + &space }
            };
            let style = if index == 0 { BOLD } else { Style::new() };
            let line = row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ");
            self.line(format_args!("{style}{}{style:#}", line.trim_end()))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Outcome {
        Ok(self.stream.flush()?)
    }
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        // The second group reorders the text around it.
        if (c.is_control() && !keep(c))
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `text` on one line, with nothing that a terminal would act on.
pub fn harmless(text: &str) -> String {
    escape(text, |_| false)
}

/// The same, but with its line feeds and tabs.
pub fn harmless_lines(text: &str) -> String {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// The start of `text`, harmless and on one line.
pub fn preview(text: &str, most: usize) -> String {
    let mut words =
        text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = words.by_ref().take(most).collect();
    harmless(&start) + if words.next().is_some() { "…" } else { "" }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:@=+,".contains(c);
    match harmless(text) {
        word if !word.is_empty() && word.chars().all(is_plain) => word,
        word => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// With commas between the thousands.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// "1 flush", "2 flushes".
pub fn count(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(value), if value == 1 { one } else { many })
}

/// The name that a value has in JSON, with spaces for underscores. Empty for `None`.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().replace('_', " ")
}

/// A bar on standard error, drawn only on a terminal. `unit` is `bytes` or a plural noun.
pub fn progress_bar(doing: &'static str, unit: &str) -> ProgressBar {
    let amount = match unit {
        "bytes" => "{bytes}/{total_bytes}".to_owned(),
        unit => format!("{{human_pos}}/{{human_len}} {unit}"),
    };
    let style =
        ProgressStyle::with_template(&format!("{{msg}} {{bar:30}} {amount} ({{eta}} left)"));
    let bar = ProgressBar::no_length().with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn warn(message: impl Display) {
    let _ =
        writeln!(anstream::stderr(), "{NOTE}warning:{NOTE:#} {}", harmless(&message.to_string()));
}

/// Sends the library's warnings to standard error.
pub fn show_warnings() {
    struct Warnings;

    impl<S: tracing::Subscriber> Layer<S> for Warnings {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
            event.record(&mut |_: &Field, value: &dyn fmt::Debug| warn(format_args!("{value:?}")));
        }
    }

    // What the pool says of a dead connection, the request that meets the failure says better.
    let wanted =
        Targets::new().with_default(LevelFilter::WARN).with_target("deadpool", LevelFilter::OFF);
    tracing_subscriber::registry().with(wanted).with(Warnings).init();
}
