//! Labelled cases: a conversation so far, and the tools that its next answer needs.

use std::collections::HashMap;

use crate::catalog::Catalog;
use crate::conversation::{Message, Role, called};

#[derive(Clone, Default)]
pub(crate) struct Suite {
    pub(super) name: String,
    pub(super) catalogs: Vec<Catalog>,
    pub(super) cases: Vec<Case>,
}

#[derive(Clone)]
pub(super) struct Case {
    pub id: String,
    /// The same for all the cases of one conversation.
    pub conversation: String,
    /// Which of the suite's catalogs it is offered.
    pub catalog: usize,
    pub messages: Vec<Message>,
    pub expected: Vec<String>,
    /// The answers and results that followed, where they were recorded.
    pub sequel: Vec<Message>,
}

impl Case {
    /// What the user said last.
    pub fn request(&self) -> &str {
        self.messages.iter().rfind(|message| message.role == Role::User).map_or("", Message::text)
    }
}

impl Suite {
    /// The cases of each conversation, in the order in which the conversations first appear.
    fn groups(&self) -> Vec<Vec<&Case>> {
        let (mut groups, mut places) = (Vec::<Vec<&Case>>::new(), HashMap::new());
        for case in &self.cases {
            let place = *places.entry(&case.conversation).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(case);
        }
        groups
    }

    /// The longest case of each conversation, which holds the others.
    pub(super) fn conversations(&self) -> Vec<&Case> {
        self.groups().into_iter().filter_map(|cases| cases.into_iter().max_by_key(|case| case.messages.len())).collect()
    }

    fn with_cases(&self, cases: Vec<Case>) -> Self {
        Self { name: self.name.clone(), catalogs: self.catalogs.clone(), cases }
    }

    /// Every other conversation, and the rest.
    pub(super) fn halves(&self) -> (Self, Self) {
        let groups = self.groups();
        let half = |first| groups.iter().skip(first).step_by(2).flatten().copied().cloned().collect();
        (self.with_cases(half(0)), self.with_cases(half(1)))
    }

    /// The first `count` cases.
    pub fn limited(mut self, count: usize) -> Self {
        self.cases.truncate(count);
        self
    }

    /// The cases in the middle of a tool loop: where a result led the model to a tool that it had not called yet.
    pub fn steps(&self) -> Self {
        let mut steps = Vec::new();
        for case in self.conversations() {
            let ending = (case.messages.len(), case.expected.iter().map(String::as_str).collect::<Vec<_>>());
            let calls = (0..case.messages.len()).map(|at| (at, called(&case.messages[at..=at]).collect()));
            for (at, mut tools) in calls.chain([ending]) {
                let before = &case.messages[..at];
                let is_known = |tool: &str| self.catalogs[case.catalog].get(tool).is_some();
                tools.retain(|tool| is_known(tool) && !called(before).any(|earlier| earlier == *tool));
                if !tools.is_empty() && before.last().is_some_and(|last| last.role == Role::Tool) {
                    steps.push(Case {
                        id: format!("{}@{at}", case.id),
                        conversation: case.conversation.clone(),
                        catalog: case.catalog,
                        messages: before.to_vec(),
                        expected: tools.into_iter().map(str::to_owned).collect(),
                        sequel: Vec::new(),
                    });
                }
            }
        }
        self.with_cases(steps)
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }
}
