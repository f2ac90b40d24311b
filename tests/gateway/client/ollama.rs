//! A client's side of Ollama's `/api/chat`.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::Call;
use crate::json::{append, list, push, text};

/// Without the key `stream`, the answer is streamed.
pub fn body(client: &Client, tools: Vec<Value>) -> Value {
    let system = (!client.system.is_empty()).then(|| json!({"role": "system", "content": client.system}));
    let messages: Value = system.into_iter().chain(client.history.clone()).collect();
    let mut body = json!({"model": client.wire.model, "messages": messages, "tools": tools});
    if !client.wire.streams() {
        body["stream"] = false.into();
    }
    body
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    calls.iter().map(|(_, call)| json!({"role": "tool", "tool_name": call.name, "content": result})).collect()
}

/// Takes nothing but the figures from the last line.
pub fn assemble(lines: &[Value]) -> Value {
    let (last, earlier) = lines.split_last().expect("a line");
    assert_eq!(last["done"], true);
    let mut message = json!({"role": "assistant", "content": ""});
    for line in earlier {
        assert_eq!((&line["done"], &line["model"]), (&json!(false), &last["model"]));
        append(&mut message["content"], &line["message"]["content"]);
        for call in list(&line["message"]["tool_calls"]) {
            assert_eq!(call["function"]["index"], list(&message["tool_calls"]).len());
            push(&mut message["tool_calls"], call.clone());
        }
    }
    let mut whole = last.clone();
    whole["message"] = message;
    whole
}

pub fn read(whole: &Value) -> Content {
    let message = &whole["message"];
    let call = |call: &Value| {
        (call["id"].clone(), Call::new(text(&call["function"]["name"]), call["function"]["arguments"].clone()))
    };
    Content {
        text: text(&message["content"]).into(),
        calls: list(&message["tool_calls"]).iter().map(call).collect(),
        usage: super::usage(whole, &["prompt_eval_count"], "eval_count", ""),
        echo: vec![message.clone()],
    }
}
