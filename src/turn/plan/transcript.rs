//! The history as the provider sees it: the client's, what we added before, and what this request adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::prompts;
use crate::helpers::NEED_TOOL;
use crate::json::{Json, object};
use crate::ledger::{Given, History, Reset, SectionMark, Splice};
use crate::turn::request::Request;
use crate::wire::{Block, Kind, Reply};

pub(in crate::turn) struct Transcript {
    request: Arc<Request>,
    history: History,
    /// What this request adds to the history.
    splice: Splice,
}

impl Transcript {
    /// For a request with the opening of `epoch`.
    pub(super) fn new(request: &Arc<Request>, epoch: &str, reset: Option<Reset>) -> Self {
        let history = request.context().recall().history(request.format(), request.wire(), epoch, reset);
        Self { request: Arc::clone(request), history, splice: Splice::default() }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// What this request has given the model so far.
    pub fn given_now(&self) -> &Given {
        &self.splice.given
    }

    pub(super) fn len(&self) -> usize {
        self.history.items.len() + self.splice.before.len()
    }

    pub(super) fn is_edited(&self) -> bool {
        self.history.edited || !self.splice.before.is_empty()
    }

    pub(super) fn items(&self) -> Vec<Json> {
        [&self.history.items[..], &self.splice.before].concat()
    }

    pub(super) fn append(&mut self, items: Vec<Json>) {
        self.splice.before.extend(items);
    }

    /// Appends what the model said and our replies to it. Where only a call's result can load a tool, and the
    /// model has made no call, one is written for it.
    pub(super) fn exchange(&mut self, blocks: &[Block], replies: Vec<Reply>) {
        self.append(self.exchanged(blocks, replies));
    }

    /// Loads tools in a finished turn of their own, before the user's last message.
    pub(super) fn load_before_input(&mut self, reply: Reply) {
        let (format, wire) = (self.request.format(), self.request.wire());
        let order = Reply { text: prompts::LOAD_AHEAD.to_owned(), ..Reply::default() };
        let ending = format.said(wire, &[format.text_block(None, prompts::LOADED_AHEAD)]);
        let turn = [format.replies(wire, &[order]), self.exchanged(&[], vec![reply]), ending].concat();
        self.surround_input([turn, Vec::new()]);
    }

    fn exchanged(&self, blocks: &[Block], mut replies: Vec<Reply>) -> Vec<Json> {
        let request = &self.request;
        let format = request.format();
        let mut blocks = blocks.to_vec();
        let answered = replies.iter_mut().filter_map(|reply| reply.call.as_mut());
        for (at, (block, call)) in blocks.iter_mut().filter(|block| block.call().is_some()).zip(answered).enumerate() {
            *block = self.replayable(block, at);
            *call = block.call().cloned().unwrap_or_default();
        }
        let lacks_a_call =
            |reply: &&mut Reply| reply.call.is_none() && !reply.load.is_empty() && format.loads_by_result();
        for reply in replies.iter_mut().filter(lacks_a_call) {
            let written = self.splice.around_input[0].len() + self.splice.before.len();
            let id = request.context().recall().id(&format!("call {written} {}", blocks.len()));
            let call = format.new_call(&id, NEED_TOOL, &object! {"tools": request.names(&reply.load)}.into());
            reply.call = call.call().cloned();
            blocks.push(call);
        }
        [format.said(request.wire(), &blocks), format.replies(request.wire(), &replies)].concat()
    }

    /// The hidden call at `place` with an id, and with arguments that are JSON: chat templates parse them.
    fn replayable(&self, block: &Block, place: usize) -> Block {
        let (format, mut block) = (self.request.format(), block.clone());
        let Some(call) = block.call().cloned() else { return block };
        if call.id.is_empty() {
            let id = self.request.context().recall().id(&format!("hidden {} {place}", self.splice.before.len()));
            block = format.identified(&block, &id);
        }
        if Json::parse(call.arguments.as_str()).is_ok_and(|arguments| arguments.is_object()) {
            return block;
        }
        let quoted = if call.arguments.trim().is_empty() {
            object! {}
        } else {
            object! {"unreadable": call.arguments}
        };
        format.with_arguments(&block, &quoted.into())
    }

    /// Keeps our `replies` to the calls at `places` for the next request, which brings the client's results.
    pub(super) fn answer_later(&mut self, replies: &[Reply], places: Vec<usize>) {
        self.splice.results = self.request.format().replies(self.request.wire(), replies);
        self.splice.hidden_calls = places;
    }

    /// Puts notes on either side of the user's last message.
    pub(super) fn surround_input(&mut self, notes: [Vec<Json>; 2]) {
        self.history.surround_input(&notes);
        // The newer notes stand nearer to it.
        let [before, after] = notes;
        self.splice.around_input[0].extend(before);
        self.splice.around_input[1].splice(..0, after);
    }

    /// `called` are the tools that the conversation has used so far.
    pub(super) fn compact(&mut self, called: Vec<String>) {
        (self.history.given, self.splice.given) = Default::default();
        self.splice.compacted = Some(called);
    }

    pub(super) fn mark_tools(&mut self, names: &BTreeSet<String>) {
        self.history.given.tools.extend(names.iter().cloned());
        self.splice.given.tools.extend(names.iter().cloned());
    }

    /// Notes that the section stands in what this request adds; `None` if it was taken back there.
    pub(super) fn mark_section(&mut self, name: &str, mark: Option<SectionMark>) {
        self.mark_placed_section(name, mark.clone());
        self.splice.given.sections.insert(name.to_owned(), mark);
    }

    /// Notes that the section stands in its own place, and says whether it is new.
    pub(super) fn mark_placed_section(&mut self, name: &str, mark: Option<SectionMark>) -> bool {
        self.history.given.sections.insert(name.to_owned(), mark).is_none()
    }

    /// How the provider's history differs from the client's, once the client has got `shown`. `truth` is the
    /// last attempt, where it is not all of that.
    pub fn splice(&self, shown: &[Block], truth: Option<&[Block]>) -> Splice {
        let (format, wire) = (self.request.format(), self.request.wire());
        let mut splice = self.splice.clone();
        splice.answer = truth.map(|truth| format.said(wire, truth));
        let signs = self.request.context().signs();
        let is_bound = |block: &Block| block.kind == Kind::Reasoning && signs || format.is_bound_reasoning(block);
        let has_additions = !splice.before.is_empty() || !splice.around_input[0].is_empty();
        splice.signed = (splice.answer.is_some() || has_additions) && shown.iter().any(is_bound);
        if let Some((start, earlier)) = &self.history.unfinished {
            splice.before.splice(..0, self.history.items[*start..].iter().cloned());
            splice.answer.get_or_insert_with(|| format.said(wire, shown));
            splice.around_input.clone_from(&earlier.around_input);
            if splice.compacted.is_none() {
                splice.compacted.clone_from(&earlier.compacted);
                splice.given.clone_from(&earlier.given);
                splice.given.extend(&self.splice.given);
            }
        }
        splice
    }
}
