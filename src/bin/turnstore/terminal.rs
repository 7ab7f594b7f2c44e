//! The styles of text, and the warnings and progress bars that go to standard error.

use std::fmt::{self, Display};
use std::io::Write;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracing::field::Field;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::words::harmless;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const PRIVATE: Style = AnsiColor::Magenta.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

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

    // The pool's warnings of a dead connection are left out: the request that fails says it better.
    let wanted =
        Targets::new().with_default(LevelFilter::WARN).with_target("deadpool", LevelFilter::OFF);
    tracing_subscriber::registry().with(wanted).with(Warnings).init();
}
