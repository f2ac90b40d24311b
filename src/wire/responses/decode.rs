//! Response events as pieces.

use super::item;
use crate::json::Object;
use crate::wire::{Answer, Decoder, Kind, Piece, Step};

struct Partial {
    index: Option<u64>,
    item: Object,
    /// Its opening was seen. Otherwise it is delivered whole, at the end.
    streamed: bool,
    has_deltas: bool,
}

#[derive(Default)]
pub(super) struct ResponseDecoder {
    items: Vec<Partial>,
    last: Option<Object>,
}

impl Decoder for ResponseDecoder {
    fn event(&mut self, event: Object) -> Vec<Piece> {
        let kind = event.text("type");
        let step = match kind.strip_prefix("response.").unwrap_or(&kind) {
            "created" | "in_progress" | "queued" => Step::Start,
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
                self.items[at].item = event.open("item");
                if !self.items[at].streamed {
                    return Vec::new();
                }
                Step::Close(at)
            }
            _ if event.has("error") => Step::Error,
            other => match self.find(&event) {
                None => Step::Aside,
                Some(at) => return self.within(at, other, event),
            },
        };
        vec![Piece { step, event }]
    }

    fn finish(&mut self) -> Option<Answer> {
        let last = self.last.take()?;
        let response = last.open("response");
        let mut items: Vec<Object> = std::mem::take(&mut self.items).into_iter().map(|partial| partial.item).collect();
        // The last event has the final form of each item, though some servers leave it empty.
        let output = response.objects("output");
        if items.is_empty()
            || output.len() == items.len() && output.iter().zip(&items).all(|(a, b)| a.get("type") == b.get("type"))
        {
            items = output;
        }
        Some(Answer {
            blocks: items.into_iter().map(item::block).collect(),
            usage: response.open("usage"),
            continuation: Some(response.text("id").into()),
            envelope: vec![last],
            ..Answer::default()
        })
    }
}

impl ResponseDecoder {
    fn add(&mut self, event: &Object, streamed: bool) -> usize {
        self.items.push(Partial {
            index: event.count("output_index"),
            item: event.open("item"),
            streamed,
            has_deltas: false,
        });
        self.items.len() - 1
    }

    /// llama.cpp gives no index, only ids.
    fn find(&self, event: &Object) -> Option<usize> {
        if let Some(index) = event.count("output_index") {
            return self.items.iter().rposition(|partial| partial.index == Some(index));
        }
        let item = event.open("item");
        let id = event.get("item_id").or(item.get("call_id")).or(item.get("id"))?;
        self.items
            .iter()
            .rposition(|partial| partial.item.get("id") == Some(id) || partial.item.get("call_id") == Some(id))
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
            _ if kind.ends_with(".delta") => Step::Progress(at),
            _ => Step::Quiet(at),
        };
        vec![Piece { step, event }]
    }
}
