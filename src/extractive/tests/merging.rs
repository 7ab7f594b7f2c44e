use super::*;

#[test]
fn early_rules_and_decisions_outlast_fifty_merges_while_detail_gives_way() {
    let start = [
        user(
            "Port the billing service from Python to Go, one module at a time. Never change the public API.",
        ),
        reply("I chose integer cents because floats lose money."),
    ];
    let mut merged = summarise(&start.concat(), 100);
    for n in 0..50 {
        let turn = [
            user(&format!("Port module m{n} along with helper h{n} and fixture f{n}.")),
            reply(&format!("Ported m{n} with helper h{n}, fixture f{n} and benchmark b{n}.")),
        ];
        merged = merge(&[&merged, &summarise(&turn.concat(), 100)], 250);
    }
    for kept in ["billing service", "Never change the public API.", "integer cents", "Ported m49"] {
        assert!(merged.contains(kept), "{kept} is missing from {merged}");
    }
    assert!(!merged.contains("m20"), "{merged}");
}

#[test]
fn a_summary_that_fits_is_unchanged() {
    let summary =
        "User: Add refunds.\nDecided: Refunds are rows of their own.\nCommitted: Add a table";
    assert_eq!(merge(&[summary], 250), summary);
}

#[test]
fn a_rule_that_is_given_again_comes_after_the_one_it_overrules() {
    let [tabs, spaces] =
        ["User rule: Always tabs, not spaces.", "User rule: Always spaces, not tabs."];
    assert_eq!(merge(&[tabs, spaces, tabs], 250), format!("{spaces}\n{tabs}"));
}

#[test]
fn a_later_segment_settles_whether_a_check_passes() {
    let failed = summarise(&bash("cargo test", "error: no method `len`", true), 100);
    let passed = summarise(&bash("cargo test", "", false), 100);
    assert_eq!(
        merge(&[&failed, &passed], 250),
        "Error (fixed): bash `cargo test`: error: no method `len`\nPassed: bash `cargo test`"
    );
    assert_eq!(merge(&[&passed, &failed], 250), failed);
}

#[test]
fn a_models_summary_is_read_by_its_headings_and_its_words() {
    let markdown = "## Goal\nShip refunds.\n\n## Constraints\n- **No** ORM\n\n## Key decisions\n\
                    1. Refunds are rows\n\n## Next steps\n- Write the migration";
    let prose = "The user prefers short commits. We decided on Postgres. The schema has 4 tables.";
    assert_eq!(
        merge(&[markdown, prose], 250),
        "User: Ship refunds.\nUser rule: No ORM\nDecided: Refunds are rows\n\
         Noted: Next steps: Write the migration\nUser rule: The user prefers short commits.\n\
         Decided: We decided on Postgres.\nNoted: The schema has 4 tables."
    );
}

#[test]
fn having_nothing_to_say_is_said_once_and_not_carried_on() {
    let nothing = summarise(&[], 100);
    assert_eq!(merge(&[&nothing, &nothing], 100), "Nothing of note.");
    assert_eq!(merge(&[&nothing, "User: Add refunds."], 100), "User: Add refunds.");
}

#[test]
fn an_error_that_is_not_seen_again_lapses_and_then_goes() {
    let (failed, other) =
        (summarise(&bash("make", "error: no type", true), 100), "User: Add refunds.");
    let lapsed = merge(&[&failed, other], 250);
    assert_eq!(lapsed, format!("Error (not seen since): bash `make`: error: no type\n{other}"));
    assert_eq!(merge(&[&lapsed], 250), other);
    assert_eq!(merge(&[&lapsed, &failed], 250), format!("{other}\n{failed}"));
}
