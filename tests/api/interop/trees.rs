//! Branches, leaves, compactions and resets.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use turnstore::Revision;

use super::*;

#[test]
fn a_chain_that_breaks_at_60_keeps_all_100_entries_and_reports_the_gap() {
    let bench = Bench::new();
    let ids: Vec<_> = (1..=100).map(|number| format!("e{number}")).collect();
    let whole = chain("t", &ids.iter().map(String::as_str).collect::<Vec<_>>());
    let report = bench.load(whole.replace(r#""parentId":"e59""#, r#""parentId":"gone""#));
    assert_one(&report.warnings, "t.jsonl:61: the chain has a gap");
    assert_eq!(bench.context("s"), ids);
}

#[test]
fn version_1_keeps_from_an_index() {
    let bench = Bench::new();
    let message = |text| format!("{{\"type\":\"message\",\"message\":{}}}\n", user(text));
    let compaction = r#"{"type":"compaction","summary":"sum","firstKeptEntryIndex":2}"#;
    bench.load(format!(
        "{{\"type\":\"session\"}}\n{}{compaction}",
        ["a", "b", "c"].map(message).concat()
    ));
    assert_eq!(bench.context("s"), ["sum", "b", "c"]);
}

#[test]
fn a_branch_leaves_the_row_that_a_rewind_would() {
    let bench = Bench::new();
    let ids: Vec<_> = (0..700).map(|number| format!("e{number}")).collect();
    let trunk = chain("t", &ids.iter().map(String::as_str).collect::<Vec<_>>());
    bench.import(&bench.write("trunk.jsonl", &trunk), Some("by hand"));
    let (mut file, by_hand) = (trunk, bench.session("by hand"));
    for target in [650, 300, 600, 5] {
        file += &said("x", &ids[target]);
        by_hand.rewind(Revision(target as u64 + 2)).unwrap();
        by_hand.append(&[json!({"role": "user", "content": "x"}).to_string()]).unwrap();
        bench.load(&file);
        let numbers = |key| {
            let row = bench.session(key).row().unwrap();
            (row.revision, row.messages, row.projected_tokens, row.active_bytes, bench.context(key))
        };
        assert_eq!(numbers("s"), numbers("by hand"));
    }
}

/// An entry of a random tree: its kind, and the two entries that it names.
type Shape = (u8, usize, usize);

/// The file's lines, and its context by the format's own rule.
fn tree(shapes: &[Shape]) -> (Vec<String>, Vec<String>) {
    let (mut lines, mut parents, mut tip) = (vec![header("t")], vec![0], 0);
    let name = |index: usize| if index == 0 { String::new() } else { format!("e{index}") };
    let has_leaves = shapes.iter().any(|shape| shape.0 == 1);
    for (index, &(kind, parent, named)) in (1..).zip(shapes) {
        let parent = if parent % 3 == 0 { parent / 3 % index } else { tip };
        let (id, from, other) = (name(index), name(parent), name(named % index));
        lines.push(match kind {
            0 => entry("compaction", &id, &from, json!({"summary": id, "firstKeptEntryId": other})),
            1 => {
                entry("leaf", &id, &from, json!({"targetId": (!other.is_empty()).then_some(other)}))
            }
            2 => entry("future", &id, &from, json!({})),
            3 => said(&id, &from).replacen('{', r#"{"appendMode":"side","#, 1),
            _ => said(&id, &from),
        });
        let goes_on = has_leaves && kind != 3 && parent > 0 && parent == index - 1;
        parents.push(match kind {
            1 => named % index,
            _ if goes_on => tip,
            _ => parent,
        });
        tip = if kind == 3 { tip } else { index };
    }
    let mut path: Vec<_> = std::iter::successors(Some(tip), |&at| Some(parents[at]))
        .take_while(|&at| at > 0)
        .collect();
    path.reverse();
    let mut context = Vec::new();
    if let Some(cut) = path.iter().rposition(|&at| shapes[at - 1].0 == 0) {
        let kept = shapes[path[cut] - 1].2 % path[cut];
        context.push(name(path[cut]));
        path.drain(..path.iter().position(|&at| at == kept).unwrap_or(cut));
    }
    context.extend(path.into_iter().filter(|&at| shapes[at - 1].0 >= 3).map(name));
    (lines, context)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_tree_gives_its_context_in_two_steps_and_through_an_export(
        shapes in prop::collection::vec((0..8u8, 0..900usize, 0..900usize), 1..24),
        split in 0..24usize,
    ) {
        let (bench, (lines, context)) = (Bench::new(), tree(&shapes));
        // The first leaf changes how the entries before it are read, and those are not redone.
        let first_leaf = shapes.iter().position(|shape| shape.0 == 1).map_or(0, |at| at + 1);
        let first = bench.load(lines[..=first_leaf.max(split % lines.len())].concat());
        prop_assert_eq!(first.added + bench.load(lines.concat()).added, shapes.len() as u64);
        prop_assert_eq!(&bench.context("s"), &context);

        let before = bench.revisions();
        bench.load(lines.concat());
        prop_assert_eq!(bench.revisions(), before);

        bench.import(&bench.write("out.jsonl", exported(&bench.session("s"))), Some("copy"));
        prop_assert_eq!(bench.context("copy"), context);
    }
}

#[test]
fn with_leaf_entries_nothing_goes_back_behind_a_reset() {
    let start = chain("t", &["a"]) + &entry("reset", "r", "a", json!({})) + &said("b", "r");
    let leaf = |target| entry("leaf", "l", "b", json!({"targetId": target}));
    let cases = [
        (leaf("a"), &["b"][..]),
        (leaf("b") + &said("c", "a"), &["b", "c"]),
        (said("c", "a"), &["a", "c"]),
    ];
    for (rest, context) in cases {
        let bench = Bench::new();
        bench.load(start.clone() + &rest);
        assert_eq!(bench.context("s"), context, "{rest}");
    }
}

#[test]
fn a_side_entry_stays_out_when_the_next_entry_is_chained_to_it() {
    let message = json!({"role": "user", "content": "side"});
    let side = entry("message", "x", "a", json!({"appendMode": "side", "message": message}));
    let leaf = entry("leaf", "l", "a", json!({"targetId": "a", "appendParentId": "x"}));
    let bench = Bench::new();
    bench.load([chain("t", &["a"]), side, leaf, said("b", "x")].concat());
    assert_eq!(bench.context("s"), ["a", "b"]);
}
