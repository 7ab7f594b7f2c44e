//! Reading the settings from JSON5. Keys that belong to other programs are passed over.

use std::time::Duration;

use chrono_tz::TZ_VARIANTS;
use serde_json::Value;

use super::document::Layers;
use super::model_names::ModelNames;
use super::node::{MAX_NUMBER, Node, whole};
use super::providers::{Providers, split};
use super::{FlushSettings, Policy, Settings, SummarySettings, byte_size};
use crate::error::Result;

const SIZE: &str = "a number of bytes or a size such as \"2mb\"";

impl Settings {
    /// Reads settings from a JSON5 document, such as a whole `openclaw.json`. Keys that belong to
    /// other programs are ignored. The error for a wrong value names its key.
    pub fn parse(json5: &str) -> Result<Self> {
        Self::parse_all([(None, json5)])
    }

    /// Reads documents that lie over each other, each with the name of its file.
    pub(crate) fn parse_all<'a>(
        documents: impl IntoIterator<Item = (Option<&'a str>, &'a str)>,
    ) -> Result<Self> {
        let mut layers = Layers::default();
        documents.into_iter().try_for_each(|(file, json5)| layers.add(file, json5))?;
        let root = Node::root(&layers);
        root.warn_of_include();
        let defaults = root.section("agents")?.section("defaults")?;
        let compaction = defaults.section("compaction")?;

        let mut it = Self { providers: Providers::read(&layers), ..Self::default() };
        let zone = |value: &Value| match value.as_str()?.trim() {
            "" => Some(None),
            name => {
                TZ_VARIANTS.into_iter().find(|it| it.name().eq_ignore_ascii_case(name)).map(Some)
            }
        };
        defaults.set(
            "userTimezone",
            &mut it.timezone,
            "a time zone such as \"Asia/Shanghai\"",
            zone,
        )?;
        let policies = [("reserve", Policy::Reserve), ("percent", Policy::Percent)];
        compaction.either("policy", &mut it.policy, policies)?;
        compaction.count("reserveTokens", &mut it.reserve_tokens)?;

        let context = compaction.section("context")?;
        context.set("compactAtBytes", &mut it.byte_limit, SIZE, byte_size::parse)?;
        context.flag("dropStaleThinking", &mut it.repair.drop_stale_thinking)?;
        context.flag("alternateRoles", &mut it.repair.alternate_roles)?;
        context.within("cacheMarks", &mut it.repair.cache_marks, 0..=4)?;

        let percent = compaction.section("percent")?;
        percent.within("flush", &mut it.percent.flush, 1..=100)?;
        percent.within("compact", &mut it.percent.compact, 1..=100)?;
        percent.count("minMessages", &mut it.percent.min_messages)?;
        percent.count("cooldownSeconds", &mut it.percent.cooldown_seconds)?;

        let trim = compaction.section("trim")?;
        trim.count("keepNewest", &mut it.trim.keep_newest)?;
        trim.count("shortenAfter", &mut it.trim.shorten_after)?;
        trim.count("shortenOverTokens", &mut it.trim.shorten_over_tokens)?;
        trim.within("shortenToTokens", &mut it.trim.shorten_to_tokens, 20..=1_000_000)?;
        trim.count("emptyAfter", &mut it.trim.empty_after)?;
        trim.set("exemptTools", &mut it.trim.exempt_tools, "a list of tool names", |value| {
            value.as_array()?.iter().map(|name| Some(name.as_str()?.to_owned())).collect()
        })?;

        read_flush(&compaction.section("memoryFlush")?, &mut it.flush)?;
        read_summary(&compaction.section("summary")?, &mut it.summary)?;
        let names = ModelNames::read(&root);
        it.flush.model = it.flush.model.map(|name| names.resolve_for_flush(&name));
        // These two are OpenClaw's, and what it has there is no reason to refuse the file.
        let host_model = compaction.find("model").word().filter(|name| !name.contains("${"));
        it.summary.host_model = host_model.map(|name| names.resolve(&name));
        if let Err(error) = compaction.flag("enabled", &mut it.compacts_early) {
            tracing::warn!("{error}, so it does not apply");
        }
        let protections =
            |it: &Self| (it.trim.keep_newest, it.summary.keep_always, it.summary.counts_turns);
        it.summary.has_own_protections = protections(&it) != protections(&Self::default());
        Ok(it)
    }
}

fn read_model(node: &Node<'_>, model: &mut Option<String>, may_be_bare: bool) -> Result<()> {
    node.set("model", model, "an exact provider/model such as \"ollama/qwen3:8b\"", |value| {
        match value.as_str()?.trim() {
            "" => Some(None),
            name => {
                let is_bare = !name.contains('/') && !name.contains("${");
                (split(name).is_some() || (may_be_bare && is_bare)).then(|| Some(name.to_owned()))
            }
        }
    })
}

fn read_flush(node: &Node<'_>, it: &mut FlushSettings) -> Result<()> {
    node.flag("enabled", &mut it.enabled)?;
    read_model(node, &mut it.model, true)?;
    node.count("softThresholdTokens", &mut it.soft_threshold_tokens)?;
    node.set("forceFlushTranscriptBytes", &mut it.byte_guard, SIZE, byte_size::parse)?;
    node.either("file", &mut it.single_file, [("daily", false), ("MEMORY.md", true)])?;
    node.flag("runtimeReadsNotes", &mut it.runtime_reads_notes)?;
    node.prompt("prompt", &mut it.prompt)?;
    node.prompt("systemPrompt", &mut it.system_prompt)?;
    let mut seconds = it.timeout.as_secs();
    node.within("timeoutSeconds", &mut seconds, 1..=86_400)?;
    it.timeout = Duration::from_secs(seconds);
    node.within("maxRounds", &mut it.max_rounds, 1..=1000)
}

fn read_summary(node: &Node<'_>, it: &mut SummarySettings) -> Result<()> {
    read_model(node, &mut it.model, false)?;
    node.within("targetPercent", &mut it.target_percent, 1..=100)?;
    node.within("minProgressPercent", &mut it.min_progress_percent, 0..=100)?;
    node.either("unit", &mut it.counts_turns, [("rounds", false), ("turns", true)])?;
    node.within("keepFirst", &mut it.keep_first, 1..=MAX_NUMBER)?;
    node.within("keepAlways", &mut it.keep_always, 1..=MAX_NUMBER)?;
    node.within("segmentTokens", &mut it.segment_tokens, 100..=MAX_NUMBER)?;
    node.within("sizePercent", &mut it.size_percent, 1..=100)?;
    node.within("mergePercent", &mut it.merge_percent, 1..=100)?;
    node.count("quoteTokens", &mut it.quote_tokens)?;
    node.within("namesPercent", &mut it.names_percent, 0..=50)?;
    node.flag("lastResort", &mut it.last_resort)?;
    node.set(
        "lastResortRounds",
        &mut it.last_resort_rounds,
        "a list of whole numbers from 1",
        |value| {
            value
                .as_array()?
                .iter()
                .map(|rounds| whole(rounds).filter(|rounds| *rounds > 0))
                .collect()
        },
    )
}
