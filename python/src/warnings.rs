//! Keeps the crate's warnings for Python's `logging`. They are fetched after each call, because a
//! handler that ran under the store's locks could deadlock.

use std::cell::RefCell;
use std::fmt::Debug;

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

thread_local! {
    // The crate warns on its caller's thread, and a lock here could be held across a fork.
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

struct Collector;

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, text: &dyn Debug| {
            WARNINGS.with_borrow_mut(|warnings| warnings.push(format!("{text:?}")));
        });
    }
}

pub fn collect() {
    let wanted = Targets::new().with_target("turnstore", LevelFilter::WARN);
    let subscriber = tracing_subscriber::registry().with(wanted).with(Collector);
    // It is set already if the module is imported a second time.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

#[pyfunction]
pub fn take_warnings() -> Vec<String> {
    WARNINGS.take()
}
