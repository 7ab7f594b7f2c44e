//! Printing to standard output, for people or as JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anstyle::Style;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::failure::Outcome;
use crate::terminal::BOLD;
use crate::words::{harmless, harmless_lines};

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
            turnstore::private::write_json(&mut self.stream, value).map_err(io::Error::from)?;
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
