//! Response events as pieces.

use super::item;
use crate::json::Object;
use crate::wire::arguments::{Arguments, object_in};
use crate::wire::openai::read_arguments;
use crate::wire::{Answer, Block, Decoder, End, Kind, Piece, Step};

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    item: Object,
    /// Its opening was seen. Otherwise it is delivered whole, at the end.
    streamed: bool,
    has_deltas: bool,
    is_done: bool,
    arguments: Arguments,
    /// The latest delta of the arguments, as a model for one of our own.
    delta: Object,
}

#[derive(Default)]
pub(super) struct ResponseDecoder {
    items: Vec<Partial>,
    last: Option<Object>,
    id: String,
}

impl Decoder for ResponseDecoder {
    fn event(&mut self, event: Object) -> Vec<Piece> {
        let kind = event.text("type");
        let step = match kind.strip_prefix("response.").unwrap_or(&kind) {
            "created" | "in_progress" | "queued" => {
                self.id = event.open("response").text("id").into();
                Step::Start
            }
            "completed" | "incomplete" => {
                self.last = Some(event);
                return Vec::new();
            }
            "failed" | "error" => Step::Error,
            "output_item.added" => {
                let at = self.add(&event, true);
                match item::block(event.open("item")).kind {
                    Kind::Call(call) => Step::Call(at, call.name),
                    Kind::Custom | Kind::Other => Step::Progress(at),
                    Kind::Text(_) | Kind::Reasoning => Step::Quiet(at),
                }
            }
            "output_item.done" => {
                let at = self.find(&event).unwrap_or_else(|| self.add(&event, false));
                return self.items[at].close(at, event);
            }
            _ if event.has("error") => Step::Error,
            other => match self.find(&event) {
                None => Step::Aside,
                Some(at) => return self.within(at, other, event),
            },
        };
        vec![Piece { step, event }]
    }

    fn flush(&mut self) -> Vec<Piece> {
        self.items.iter_mut().enumerate().filter_map(|(at, partial)| partial.settle(at)).collect()
    }

    fn finish(&mut self) -> Answer {
        let last = self.last.take();
        let response = last.as_ref().map(|last| last.open("response")).unwrap_or_default();
        let is_cut = last.is_none() && self.items.iter().any(|partial| !partial.is_done);
        let mut partials = std::mem::take(&mut self.items);
        // The last event has the final form of each item, though some servers leave it empty.
        let output = response.objects("output");
        let is_alike = |(item, partial): (&Object, &Partial)| item.get("type") == partial.item.get("type");
        if output.len() >= partials.len() && output.iter().zip(&partials).all(is_alike) {
            partials.resize_with(output.len(), Partial::default);
            partials.iter_mut().zip(output).for_each(|(partial, item)| partial.item = item);
        }
        let blocks: Vec<Block> = partials.iter_mut().map(|partial| item::block(partial.completed())).collect();
        Answer {
            end: if is_cut { End::Cut } else { End::of(last.is_some(), &blocks) },
            blocks,
            usage: response.open("usage"),
            continuation: Some(response.get("id").map_or_else(|| self.id.clone(), |id| id.text().into())),
            envelope: last.into_iter().collect(),
            ..Answer::default()
        }
    }
}

impl ResponseDecoder {
    fn add(&mut self, event: &Object, streamed: bool) -> usize {
        self.items.push(Partial {
            index: event.count("output_index"),
            item: event.open("item"),
            streamed,
            ..Partial::default()
        });
        self.items.len() - 1
    }

    /// llama.cpp gives no index, only ids, and some servers change an item's id with each event.
    fn find(&self, event: &Object) -> Option<usize> {
        if let Some(index) = event.count("output_index") {
            return self.items.iter().rposition(|partial| partial.index == Some(index));
        }
        let item = event.open("item");
        let id = event.get("item_id").or(item.get("call_id")).or(item.get("id"));
        let has_id =
            |partial: &Partial| id.is_some() && [partial.item.get("id"), partial.item.get("call_id")].contains(&id);
        let is_of_an_item = id.is_some() || event.has("delta") || event.has("arguments");
        let is_open = |partial: &Partial| {
            is_of_an_item && !partial.is_done && (item.is_empty() || item.get("type") == partial.item.get("type"))
        };
        self.items.iter().rposition(has_id).or_else(|| self.items.iter().rposition(is_open))
    }

    fn within(&mut self, at: usize, kind: &str, event: Object) -> Vec<Piece> {
        let had_deltas = self.items[at].has_deltas;
        let step = match kind {
            "output_text.delta" => {
                self.items[at].has_deltas = true;
                Step::Text(at, event.text("delta").into())
            }
            "output_text.done" if !had_deltas => {
                let delta = event.clone().with("type", "response.output_text.delta").without("text");
                return vec![
                    Piece { step: Step::Text(at, event.text("text").into()), event: delta },
                    Piece { step: Step::Close(at), event },
                ];
            }
            "output_text.done" => Step::Close(at),
            "function_call_arguments.delta" => {
                let partial = &mut self.items[at];
                partial.delta.clone_from(&event);
                if !partial.arguments.push(&event.text("delta")) {
                    return Vec::new();
                }
                Step::Progress(at)
            }
            "function_call_arguments.done" => {
                let partial = &mut self.items[at];
                let rest = partial.settle(at);
                if partial.arguments.is_empty() {
                    partial.arguments.push_text(&event.text("arguments"));
                }
                let event = partial.with_arguments(event);
                return rest.into_iter().chain([Piece { step: Step::Quiet(at), event }]).collect();
            }
            _ if kind.ends_with(".delta") => Step::Progress(at),
            _ => Step::Quiet(at),
        };
        vec![Piece { step, event }]
    }
}

impl Partial {
    fn close(&mut self, at: usize, event: Object) -> Vec<Piece> {
        let rest = self.settle(at);
        (self.item, self.is_done) = (event.open("item"), true);
        if !self.streamed {
            return Vec::new();
        }
        rest.into_iter().chain([Piece { step: Step::Close(at), event: event.with("item", self.completed()) }]).collect()
    }

    /// The rest of the arguments, if they were in doubt.
    fn settle(&mut self, at: usize) -> Option<Piece> {
        let rest = Some(self.arguments.settle()).filter(|rest| !rest.is_empty())?;
        Some(Piece { step: Step::Progress(at), event: self.delta.clone().with("delta", rest) })
    }

    fn completed(&mut self) -> Object {
        self.arguments.settle();
        self.with_arguments(self.item.clone())
    }

    /// `holder` with the arguments that were streamed, where its own are missing or are all fragments in a row.
    fn with_arguments(&self, holder: Object) -> Object {
        match self.arguments.whole() {
            Some(_) if object_in(&read_arguments(&holder)).is_none() => {
                holder.with("arguments", self.arguments.certain())
            }
            _ => holder,
        }
    }
}
