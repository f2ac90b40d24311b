//! Cases from recorded requests. The calls that followed a user's message are its labels.

use std::collections::{BTreeMap, HashMap};

use blake3::Hash;
use http::Uri;

use super::cases::{Case, Suite};
use crate::catalog::Catalog;
use crate::conversation::{Message, Role, called};
use crate::json::{Json, Object};
use crate::usage::LoggedTools;
use crate::wire::{FORMATS, Format, Toolset, View, detect};

#[derive(Default)]
pub(super) struct Recording {
    catalogs: Vec<Catalog>,
    /// Each list of tools is read once; `None` where it is not in the format that was tried.
    read: HashMap<(&'static str, Vec<Json>), Option<usize>>,
    cases: Vec<Case>,
    /// The cases with each history. A conversation's requests repeat its earlier turns, which count once.
    turns: HashMap<Hash, Vec<usize>>,
    /// The lists of tools that the usage log holds apart from its requests, by digest.
    logged_tools: HashMap<String, LoggedTools>,
}

impl Recording {
    /// For conversations that all have one catalog, which is number 0.
    pub fn over(catalog: Catalog) -> Self {
        Self { catalogs: vec![catalog], ..Self::default() }
    }

    /// `entry` is a request's body, a holder of `body` and `path`, or a line of the usage log.
    /// One without tools is passed over.
    pub fn add(&mut self, place: &str, entry: &Object) {
        if entry.has("digest")
            && let Ok(tools) = serde_json::from_str::<LoggedTools>(Json::from(entry).as_str())
        {
            self.logged_tools.insert(tools.digest.clone(), tools);
            return;
        }
        let (path, body) = match &entry.items("request")[..] {
            [path, body] => {
                let digests = entry.items("request_tools");
                let lists = digests.iter().filter_map(|digest| self.logged_tools.get(&*digest.text()));
                (path.text(), lists.fold(body.clone(), |body, tools| tools.put_back(&body)).open())
            }
            _ if entry.has("body") => (entry.text("path"), entry.open("body")),
            _ => (Default::default(), entry.clone()),
        };
        let uri: Uri = path.parse().unwrap_or_default();
        let formats = detect(uri.path()).map_or(FORMATS.to_vec(), |(format, _)| vec![format]);
        let Some((catalog, view)) = formats.into_iter().find_map(|format| {
            let view = format.read(&body, &uri)?;
            Some((self.catalog(format, &view)?, view))
        }) else {
            return;
        };
        let mut messages: Vec<Message> = Some(&view.system)
            .filter(|text| !text.is_empty())
            .map(|text| Message::new(Role::System, &**text))
            .into_iter()
            .collect();
        messages.extend(view.messages);
        // The usage log also knows how the request was answered.
        messages.push(
            entry.items("called").iter().fold(Message::assistant(""), |answer, name| answer.calling(name.text())),
        );
        self.add_turns(place, catalog, &messages);
    }

    fn catalog(&mut self, format: &'static dyn Format, view: &View) -> Option<usize> {
        *self.read.entry((format.name(), view.tool_lists.clone())).or_insert_with(|| {
            let toolset = Toolset::new(&|entry| format.shape(entry), &view.tool_lists, &BTreeMap::new()).ok()?;
            self.catalogs.push(Some(toolset.catalog).filter(|catalog| !catalog.is_empty())?);
            Some(self.catalogs.len() - 1)
        })
    }

    pub fn add_turns(&mut self, place: &str, catalog: usize, messages: &[Message]) {
        let (mut history, mut turns) = (blake3::Hasher::new(), Vec::new());
        history.update(&catalog.to_le_bytes());
        for (at, message) in messages.iter().enumerate() {
            // Clients put clocks into system prompts, and prune results.
            if matches!(message.role, Role::User | Role::Assistant) {
                history.update(message.text.as_bytes()).update(b"\0");
                for name in called(&messages[at..=at]) {
                    history.update(name.as_bytes());
                }
            }
            turns.extend((message.role == Role::User).then(|| (at, history.finalize())));
        }
        let conversation = turns.last().map(|(_, key)| key.to_string()).unwrap_or_default();
        for (turn, (at, key)) in turns.into_iter().enumerate() {
            let answer = messages[at + 1..].split(|message| message.role == Role::User).next().unwrap_or_default();
            let mut expected: Vec<String> = Vec::new();
            for name in called(answer).filter(|name| self.catalogs[catalog].get(name).is_some()) {
                if !expected.iter().any(|known| known == name) {
                    expected.push(name.to_owned());
                }
            }
            // The same words with other calls after them are another conversation's.
            let agrees = |case: &&usize| self.cases[**case].expected.iter().zip(&expected).all(|(a, b)| a == b);
            let alike = self.turns.entry(key).or_default();
            let (id, conversation) = (format!("{place}, turn {}", turn + 1), conversation.clone());
            match alike.iter().find(agrees) {
                Some(&case) => {
                    let case = &mut self.cases[case];
                    case.expected.extend(expected.into_iter().skip(case.expected.len()));
                    case.conversation = conversation;
                    if answer.len() > case.sequel.len() {
                        case.sequel = answer.to_vec();
                    }
                }
                None => {
                    alike.push(self.cases.len());
                    let (messages, sequel) = (messages[..=at].to_vec(), answer.to_vec());
                    self.cases.push(Case { id, conversation, catalog, messages, expected, sequel });
                }
            }
        }
    }

    pub fn into_suite(self, name: String) -> Suite {
        Suite { name, catalogs: self.catalogs, cases: self.cases }
    }
}
