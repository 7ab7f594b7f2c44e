//! Sub-agents whose lines stand in their parent's file, as they did until Claude Code 2.0.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::interop::fields::Fields;
use crate::interop::origin::id;
use crate::interop::read::source::{Records, Source};
use crate::lines;

/// Some of the lines of a file.
struct Share {
    file: Arc<dyn Source>,
    numbers: Arc<HashSet<u64>>,
    /// Whose lines those are. With none, it is all the other lines.
    agent: Option<String>,
    /// That of the file's last line. A resumed or forked session starts with copies of another's.
    session: Option<String>,
}

/// The session, and then each of its sub-agents. A sub-agent's own file is one source too.
pub(in crate::interop::read) fn split(file: Arc<dyn Source>) -> Result<Vec<Arc<dyn Source>>> {
    let mut agents = BTreeMap::<String, HashSet<u64>>::new();
    let (mut owners, mut has_own, mut session) = (HashMap::<String, String>::new(), false, None);
    for record in file.records()?.map_while(Result::ok) {
        let json = record.bytes.as_deref().ok().and_then(|it| lines::text(it).ok());
        let line = json.and_then(|it| Fields::parse(it).ok()).unwrap_or_default();
        let Some(uuid) = id(&line, "uuid") else { continue };
        if !line.is_true("isSidechain") {
            (has_own, session) = (true, id(&line, "sessionId").or(session));
            continue;
        }
        // The oldest have no id, and are known by their first line.
        let inherited = || owners.get(&id(&line, "parentUuid")?).cloned();
        let agent = id(&line, "agentId").or_else(inherited).unwrap_or_else(|| uuid.clone());
        agents.entry(agent.clone()).or_default().insert(record.number);
        owners.insert(uuid, agent);
    }
    if !has_own {
        return Ok(vec![file]);
    }
    let all = agents.values().flatten().copied().collect();
    let shares =
        [(None, all)].into_iter().chain(agents.into_iter().map(|(id, its)| (Some(id), its)));
    let share = |(agent, numbers)| {
        Arc::new(Share {
            file: file.clone(),
            numbers: Arc::new(numbers),
            agent,
            session: session.clone(),
        }) as _
    };
    Ok(shares.map(share).collect())
}

impl Source for Share {
    fn records(&self) -> Result<Records> {
        let (numbers, is_agent) = (self.numbers.clone(), self.agent.is_some());
        let last = numbers.iter().copied().max().filter(|_| is_agent).unwrap_or(u64::MAX);
        let records = self
            .file
            .records()?
            .take_while(move |it| !it.as_ref().is_ok_and(|it| it.number > last));
        Ok(Box::new(records.filter(move |it| {
            !it.as_ref().is_ok_and(|it| numbers.contains(&it.number) != is_agent)
        })))
    }

    fn name(&self) -> String {
        let file = self.file.name();
        self.agent
            .as_ref()
            .map_or_else(|| file.clone(), |agent| format!("{file}, sub-agent {agent}"))
    }

    fn place(&self, number: u64) -> String {
        self.file.place(number)
    }

    fn bytes(&self) -> u64 {
        if self.agent.is_some() { 0 } else { self.file.bytes() }
    }

    fn session(&self) -> Option<&str> {
        self.session.as_deref().filter(|_| self.agent.is_none())
    }

    fn path(&self) -> Option<&Path> {
        self.file.path()
    }
}
