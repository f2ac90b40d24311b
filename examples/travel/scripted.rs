//! A stand-in for a model, so that the example runs without one. It knows the calls for two messages, and reads
//! their results back. The routing, the agents and the handlers are the real ones.

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};

pub const MESSAGES: [&str; 2] = ["从深圳飞成都，住3晚，预算5000", "对了那几天天气怎么样"];

/// Serves Chat Completions on a free port, and returns the address.
pub async fn start() -> std::io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let complete = |body: String| async move {
        let message = answer(&serde_json::from_str(&body).unwrap_or_default());
        let reason = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
        json!({"choices": [{"index": 0, "message": message, "finish_reason": reason}]}).to_string()
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(complete))).into_future());
    Ok(url)
}

fn answer(request: &Value) -> Value {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let results = messages.iter().rev().take_while(|message| message["role"] != "assistant");
    let results: Vec<&str> =
        results.filter(|it| it["role"] == "tool").filter_map(|it| it["content"].as_str()).collect();
    let is_offered = |name: &str| {
        request["tools"].as_array().is_some_and(|tools| tools.iter().any(|tool| tool["function"]["name"] == name))
    };
    let calls = [
        ("search_flights", json!({"from": "深圳", "to": "成都", "date": "2027-05-01"})),
        ("search_hotels", json!({"city": "成都", "check_in": "2027-05-01", "nights": 3})),
        ("get_weather", json!({"city": "成都"})),
    ];
    match calls.iter().find(|(name, _)| results.is_empty() && is_offered(name)) {
        Some((name, arguments)) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call =
                json!({"id": format!("call_{name}_{}", messages.len()), "type": "function", "function": function});
            json!({"role": "assistant", "tool_calls": [call]})
        }
        None => json!({"role": "assistant", "content": format!("(scripted) 查到了：{}", results.join(" "))}),
    }
}
