//! Variants are stored by position, and many of their enums are public, where they are easily moved.

use std::fmt::Debug;

use serde::de::DeserializeOwned;

use super::codec::from_bytes;
use super::snapshot::SummaryKind;
use crate::message::Role;
use crate::silence::Shown;
use crate::*;

fn variants<T: DeserializeOwned + Debug>() -> String {
    let decoded = (0..).map_while(|position| from_bytes::<T>(&[position]));
    decoded.map(|variant| format!("{variant:?}")).collect::<Vec<_>>().join(" | ")
}

#[test]
fn each_variant_has_the_position_that_the_format_gives_it() {
    let format = include_str!("../../docs/format.md").replace("\n             |", " |");
    for (name, variants) in [
        ("Dialect", variants::<Dialect>()),
        ("Role", variants::<Role>()),
        ("Disposition", variants::<Disposition>()),
        ("Shown", variants::<Shown>()),
        ("Expects", variants::<Expects>()),
        ("Trigger", variants::<CompactionTrigger>()),
        ("Skip", variants::<FlushSkip>()),
        ("SummaryKind", variants::<SummaryKind>()),
        ("Phase", variants::<FlushPhase>()),
        ("FlushTrigger", variants::<FlushTrigger>()),
        ("Outcome", variants::<FlushOutcome>()),
        ("EndedBy", variants::<EndedBy>()),
        ("MarkerOutcome", variants::<MarkerOutcome>()),
    ] {
        let line = format!("\n{name:<10} = {variants}\n");
        assert!(format.contains(&line), "docs/format.md lacks{line}");
    }
}
