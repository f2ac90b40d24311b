//! Runs `registry/travel.toml` with handlers over sample data. Each argument after the model is one message.
//!
//!     cargo run --release --example travel -- http://localhost:8080 my-model "从深圳飞成都，住3晚，预算5000"
//!
//! The provider speaks Chat Completions. Its key, if it needs one, is read from `TOOLSIEVE_API_KEY`.

mod handlers;

use toolsieve::Provider;
use toolsieve::agents::{Conversation, Event, Options, Supervisor};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, model, messages @ ..] = &arguments[..] else { return Err("usage: travel URL MODEL MESSAGE...".into()) };
    let mut provider = Provider::new("chat", url, model)?;
    if let Ok(key) = std::env::var("TOOLSIEVE_API_KEY") {
        provider = provider.with_key(&key)?;
    }
    let supervisor = Supervisor::builder(handlers::registry()?, provider).build().await?;

    let options = Options::new().with_observer(|event| match event {
        Event::Routed { agent: Some(agent), tools, .. } => println!("  {agent} starts with {tools:?}"),
        Event::HandedOff { from, to, tool, .. } => println!("  {from} needs {tool}, and hands off to {to}"),
        Event::Returned { step, .. } => println!("  {} returned {}", step.tool, step.result),
        _ => {}
    });
    let mut conversation = Conversation::new();
    for message in messages {
        println!("> {message}");
        println!("{}\n", supervisor.ask_with(&mut conversation, message, &options).await?.text);
    }
    Ok(())
}
