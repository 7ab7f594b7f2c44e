//! The parts of a message, and what a repair can change in one.

/// The smallest piece of a message that can be left out: a block, a call, or a whole item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Part {
    pub kind: Kind,
    /// The id that the provider gave it. That ties it to the thought before it.
    pub name: Option<String>,
    /// It cannot be sent without its name.
    pub needs_name: bool,
    /// The hosted call that made it.
    pub host: Option<String>,
    /// What later parts can cite.
    pub sources: Vec<Source>,
    /// What it cites, each with its number among the list's sources of that kind if it has one.
    pub citations: Vec<(Source, Option<usize>)>,
    /// How often it marks the end of a prompt that is to be cached.
    pub cache_marks: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Anything that can stand alone.
    #[default]
    Content,
    /// Reasoning, which needs what the model made after it.
    Thought {
        is_signed: bool,
    },
    /// Blank text that stays only so that the thought after it keeps its place.
    Spacing,
    Call(Call),
    Result(Outcome),
    /// A call that the provider runs itself, with its id.
    HostedCall(String),
    HostedResult(String),
    /// Asks the user to approve a call of the same message.
    Request {
        id: String,
        call_id: String,
    },
    /// The user's answer to the request with this id. A denial has its reason, which may be empty.
    Verdict {
        id: String,
        denial: Option<String>,
    },
    /// The provider's own summary of what came before. The newest is the only copy of that.
    Recap {
        stands_first: bool,
    },
    /// A request to the provider that holds only at the very end of the list.
    Trigger,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Call {
    pub id: String,
    /// Its index among its message's calls.
    pub position: usize,
    /// What else its result must match: the name of its toolset, or the kind of call.
    pub label: String,
    /// Its result may come after later responses.
    pub may_wait: bool,
    /// It is in a reply that the runtime may drop, so no result may depend on it.
    pub is_void: bool,
    /// Its id is the tool's name, and cannot be changed.
    pub is_by_name: bool,
}

/// A tool's result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub call_id: String,
    pub label: String,
    /// The tool is still running, and more results may follow.
    pub is_interim: bool,
}

/// A kind of thing that can be cited, and its address or title.
pub(crate) type Source = (&'static str, String);

impl Part {
    pub(super) fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let (id, label) = match &self.kind {
            Kind::Call(Call { id, label, .. }) => (Some(id), Some(label)),
            Kind::Result(Outcome { call_id, label, .. }) => (Some(call_id), Some(label)),
            Kind::Request { id, call_id } => (Some(id), Some(call_id)),
            Kind::Verdict { id, denial } => (Some(id), denial.as_ref()),
            Kind::HostedCall(id) | Kind::HostedResult(id) => (Some(id), None),
            _ => (None, None),
        };
        let own = [id, label, self.name.as_ref(), self.host.as_ref()].into_iter().flatten();
        let sources = self.sources.iter().chain(self.citations.iter().map(|(source, _)| source));
        let texts = own.chain(sources.map(|(_, name)| name));
        size_of::<Self>() + texts.map(|text| 64 + text.len()).sum::<usize>()
    }

    pub(crate) fn is_thought(&self) -> bool {
        matches!(self.kind, Kind::Thought { .. } | Kind::Spacing)
    }

    pub(crate) fn is_first_of_all(&self) -> bool {
        self.kind == Kind::Recap { stands_first: true }
    }

    /// Whether it must stand before the other parts of its message.
    pub(crate) fn leads(&self) -> bool {
        self.is_result() || self.is_first_of_all() || matches!(self.kind, Kind::Verdict { .. })
    }

    pub(crate) fn is_result(&self) -> bool {
        matches!(self.kind, Kind::Result(_))
    }

    pub(crate) fn is_void(&self) -> bool {
        self.call().is_some_and(|call| call.is_void)
    }

    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.kind {
            Kind::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// What a repair changes in one part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mend {
    /// For a call or a result.
    pub call_id: Option<String>,
    /// For a result.
    pub label: Option<String>,
    pub loses_name: bool,
    pub loses_host: bool,
    pub loses_cache_marks: bool,
    /// By their index in [`Part::citations`], in order.
    pub lost_citations: Vec<usize>,
}

pub(super) fn numbered(mut parts: Vec<Part>) -> Vec<Part> {
    let calls = parts.iter_mut().filter_map(|part| match &mut part.kind {
        Kind::Call(call) => Some(call),
        _ => None,
    });
    calls.enumerate().for_each(|(position, call)| call.position = position);
    parts
}
