//! Anthropic's threads: the provider keeps a conversation with its tools, and each answer is continued once.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::json::{list, push, text};

/// By an answer's id, the whole request through that answer. It is null once it has been continued.
#[derive(Default)]
pub struct Threads(HashMap<String, Value>);

impl Threads {
    /// Gives a request that continues a thread all that the thread holds, or returns the error's code.
    pub fn expand(&mut self, body: &mut Value) -> Result<(), &'static str> {
        if body["thread"]["type"] != "continue" {
            return Ok(());
        }
        if body.get("tools").or(body.get("system")).is_some() {
            return Err("thread_field_repeated");
        }
        let held = self.0.get_mut(text(&body["thread"]["previous_message_id"])).ok_or("thread_not_found")?.take();
        if held.is_null() {
            return Err("thread_already_continued");
        }
        body["messages"] = [list(&held["messages"]), list(&body["messages"])].concat().into();
        (body["tools"], body["system"]) = (held["tools"].clone(), held["system"].clone());
        Ok(())
    }

    pub fn keep(&mut self, body: &Value, answer: &Value) {
        if body["thread"].is_object() {
            let mut held = body.clone();
            // Only the newest request's markers count.
            let blocks = held["messages"].as_array_mut().into_iter().flatten();
            for block in blocks.filter_map(|message| message["content"].as_array_mut()).flatten() {
                crate::json::remove(block, "cache_control");
            }
            push(&mut held["messages"], json!({"role": "assistant", "content": answer["content"]}));
            self.0.insert(text(&answer["id"]).into(), held);
        }
    }
}

pub fn error(code: &str) -> Value {
    json!({"type": "error", "error": {"type": "not_found_error", "message": code, "details": {"error_code": code}}})
}
