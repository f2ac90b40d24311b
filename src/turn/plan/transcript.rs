//! The history as the provider sees it: the client's, what we added before, and what this request adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{order, prompts};
use crate::conversation::Role;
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
    /// A hidden attempt has left a built-in tool at work.
    takes_only_results: bool,
    /// The provider's id for the latest attempt in a thread.
    stored_as: Option<String>,
    /// A thread's answer is continued only once, so each attempt continues the one before: its id, and how many of
    /// the items the provider then holds.
    held: Option<(String, usize)>,
}

impl Transcript {
    /// For a request with the opening of `epoch`.
    pub(super) fn new(request: &Arc<Request>, epoch: &str, reset: Option<Reset>) -> Self {
        let history = request.context().recall().history(request.format(), request.wire(), epoch, reset);
        let (splice, takes_only_results, stored_as, held) = Default::default();
        Self { request: Arc::clone(request), history, splice, takes_only_results, stored_as, held }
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

    /// Those that the provider does not hold.
    pub(super) fn items(&self) -> Vec<Json> {
        let held = self.held.as_ref().map_or(0, |(_, count)| *count);
        self.history.items.iter().chain(&self.splice.before).skip(held).cloned().collect()
    }

    /// The items to send, with each group of `notes` after so many of them; `None` where they are the client's own.
    pub(super) fn arranged(&self, notes: Vec<(usize, Vec<Json>)>, alternates: bool) -> Option<Vec<Json>> {
        if !self.history.edited && self.splice.before.is_empty() && notes.is_empty() && self.held.is_none() {
            return None;
        }
        let mut items = self.items();
        notes.iter().rev().for_each(|(at, notes)| drop(items.splice(*at..*at, notes.iter().cloned())));
        let recorded = self.request.context().recall().our_items().chain(self.splice.additions());
        let ours: Vec<&Json> = recorded.chain(notes.iter().flat_map(|(_, notes)| notes)).collect();
        let format = self.request.format();
        if self.request.view().repeats_user {
            items.retain(|item| !ours.contains(&item) || format.read_item(item).role != Role::User);
        }
        Some(order::arrange(format, items, &ours, alternates))
    }

    /// The provider's id for the stored answer to continue, where the client's request does not give just that.
    pub(super) fn previous(&self) -> Option<String> {
        let own = self.request.view().previous.as_ref().filter(|_| self.request.context().continues_thread());
        self.held.as_ref().map(|(id, _)| id).or(self.history.previous.as_ref()).or(own).cloned()
    }

    pub(super) fn note_stored(&mut self, id: Option<&str>) {
        self.stored_as = id.filter(|_| self.request.context().continues_thread()).map(str::to_owned);
    }

    /// Whether a note may follow what is there.
    pub(super) fn takes_a_note(&self) -> bool {
        if self.splice.before.is_empty() { !self.request.context().takes_no_note() } else { !self.takes_only_results }
    }

    pub(super) fn append(&mut self, items: Vec<Json>) {
        self.splice.before.extend(items);
    }

    /// Appends what the model said and our replies to it. Where only a call's result can load a tool, and the
    /// model has made no call, one is written for it.
    pub(super) fn exchange(&mut self, blocks: &[Block], mut replies: Vec<Reply>) {
        let request = Arc::clone(&self.request);
        let format = request.format();
        let mut blocks = blocks.to_vec();
        let answered = replies.iter_mut().filter_map(|reply| reply.call.as_mut());
        for (at, (block, call)) in blocks.iter_mut().filter(|block| block.call().is_some()).zip(answered).enumerate() {
            *block = self.replayable(block, at);
            *call = block.call().cloned().unwrap_or_default();
        }
        self.takes_only_results = !format.open_work(&blocks).is_empty();
        if let Some(id) = self.stored_as.take() {
            self.append(format.said(request.wire(), &std::mem::take(&mut blocks)));
            self.held = Some((id, self.len()));
        }
        self.add_loading_calls(&mut blocks, &mut replies);
        self.append(format.said(request.wire(), &blocks));
        self.append(self.as_items(replies, self.takes_only_results));
        if !blocks.is_empty() || self.held.is_some() {
            self.append(self.lapsed_instructions());
        }
    }

    /// Loads tools in a finished turn of their own, before the user's last message.
    pub(super) fn load_before_input(&mut self, reply: Reply) {
        let (format, wire) = (self.request.format(), self.request.wire());
        let order = Reply { text: prompts::LOAD_AHEAD.to_owned(), ..Reply::default() };
        let (mut calls, mut replies) = (Vec::new(), [reply]);
        self.add_loading_calls(&mut calls, &mut replies);
        let ending = format.said(wire, &[format.text_block(None, prompts::LOADED_AHEAD)]);
        let turn = [format.replies(wire, &[order]), format.said(wire, &calls), format.replies(wire, &replies), ending];
        self.surround_input([turn.concat(), Vec::new()]);
    }

    fn add_loading_calls(&self, blocks: &mut Vec<Block>, replies: &mut [Reply]) {
        let (request, format) = (&self.request, self.request.format());
        let lacks_a_call =
            |reply: &&mut Reply| reply.call.is_none() && !reply.load.is_empty() && format.loads_by_result();
        for reply in replies.iter_mut().filter(lacks_a_call) {
            let written = self.splice.around_input[0].len() + self.splice.before.len();
            let id = request.context().recall().id(&format!("call {written} {}", blocks.len()));
            let call = format.new_call(&id, NEED_TOOL, &object! {"tools": request.names(&reply.load)}.into());
            reply.call = call.call().cloned();
            blocks.push(call);
        }
    }

    /// A result that loads tools holds no text, which would have to follow it.
    fn as_items(&self, mut replies: Vec<Reply>, only_results: bool) -> Vec<Json> {
        replies.iter_mut().filter(|reply| only_results && !reply.load.is_empty()).for_each(|reply| reply.text.clear());
        self.request.format().replies(self.request.wire(), &replies)
    }

    /// The client's instructions for this answer alone, which the model stops seeing after a hidden exchange.
    fn lapsed_instructions(&self) -> Vec<Json> {
        let view = self.request.view();
        let trailing = view.messages.iter().rposition(|message| message.role != Role::System).map_or(0, |at| at + 1);
        view.items[trailing..].iter().filter(|item| self.request.format().lapses(item)).cloned().collect()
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

    /// Keeps our `replies` to the calls at `places` among `blocks` for the next request, which brings the client's results.
    pub(super) fn answer_later(&mut self, blocks: &[Block], replies: Vec<Reply>, places: Vec<usize>) {
        self.splice.results = self.as_items(replies, !self.request.format().open_work(blocks).is_empty());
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
