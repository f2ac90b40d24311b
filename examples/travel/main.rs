//! Runs `registry/travel.toml` with handlers over sample data. Without arguments, a scripted model stands in.
//! Each argument after a real model is one message.
//!
//!     cargo run --release --example travel
//!     cargo run --release --example travel -- http://localhost:8080 my-model "从深圳飞成都，住3晚，预算5000"
//!
//! The provider speaks Chat Completions. Its key, if it needs one, is read from `TOOLSIEVE_API_KEY`.

mod handlers;
mod scripted;

use toolsieve::Provider;
use toolsieve::agents::{Conversation, Event, Merge, Options, Supervisor};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let is_scripted = arguments.is_empty();
    if is_scripted {
        arguments = vec![scripted::start().await?, "scripted".to_owned()];
    }
    if arguments.len() == 2 {
        arguments.extend(scripted::MESSAGES.map(str::to_owned));
    }
    let [url, model, messages @ ..] = &arguments[..] else {
        return Err("usage: travel [URL MODEL [MESSAGE...]]".into());
    };
    let mut provider = Provider::new("chat", url, model)?;
    if let Ok(key) = std::env::var("TOOLSIEVE_API_KEY") {
        provider = provider.with_key(&key)?;
    }
    let merge = if is_scripted { Merge::Join } else { Merge::Model };
    let supervisor = Supervisor::builder(handlers::registry()?, provider).merge(merge).build().await?;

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
