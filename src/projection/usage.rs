//! What a session has spent, by purpose and model. Nothing ever takes from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact};
use crate::limits::MAX_USAGE_TOTALS;
use crate::message::Tokens;

/// What a model was called for. Usage is totalled separately for each purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// To reply in the conversation itself.
    Reply,
    /// To save notes in a flush.
    Flush,
    /// To write the summaries of a compaction.
    Summary,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Total {
    pub purpose: Purpose,
    pub model: Option<String>,
    pub calls: u64,
    pub tokens: Tokens,
}

/// It is shared, since a session's state is copied for every request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Totals(pub Arc<Vec<Total>>);

impl Totals {
    pub(super) fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Public(PublicFact::Message(it)) => self.add_message(Purpose::Reply, it),
            Fact::Private(_, PrivateFact::Message(it)) => self.add_message(Purpose::Flush, it),
            Fact::Public(PublicFact::Compacted(it))
            | Fact::Private(_, PrivateFact::Compacted(it)) => {
                it.spent.iter().for_each(|it| self.add(Purpose::Summary, &it.model, &it.tokens));
            }
            _ => {}
        }
    }

    fn add_message(&mut self, purpose: Purpose, message: &MessageFacts) {
        message.spent.iter().for_each(|it| self.add(purpose, &it.model, &it.tokens));
        // The first release recorded no more than the report.
        if message.spent.is_empty() {
            self.add(purpose, &None, &Tokens::unsplit(message.reported_tokens));
        }
    }

    fn add(&mut self, purpose: Purpose, model: &Option<String>, tokens: &Tokens) {
        if tokens.total() == 0 {
            return;
        }
        let totals = Arc::make_mut(&mut self.0);
        match totals.iter().position(|it| it.purpose == purpose && it.model == *model) {
            Some(index) => {
                // Every call has input. Output alone is the rest of a reply that was imported half written.
                totals[index].calls += u64::from(tokens.total() > tokens.output);
                totals[index].tokens.add(tokens);
            }
            None if model.is_some() && totals.len() >= MAX_USAGE_TOTALS => {
                self.add(purpose, &None, tokens);
            }
            None => totals.push(Total { purpose, model: model.clone(), calls: 1, tokens: *tokens }),
        }
    }
}
