//! Answers one question with a knowledge-base tool that has a prompt slot.
//!
//!     cargo run --example knowledge_base -- http://localhost:8080 my-model "Can I bring my pet?"
//!
//! The provider speaks Chat Completions. Its key, if it needs one, is read from `TOOLSIEVE_API_KEY`.

mod tool;

use toolsieve::Provider;
use toolsieve::agents::{Conversation, Supervisor};
use toolsieve::registry::Registry;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, model, question] = &arguments[..] else { return Err("usage: knowledge_base URL MODEL QUESTION".into()) };
    let key = std::env::var("TOOLSIEVE_API_KEY").unwrap_or_else(|_| "none".to_owned());
    let registry = Registry::builder().model("none").entry(tool::entry()?).build()?;
    let supervisor = Supervisor::builder(registry, Provider::new("chat", url, model)?.with_key(&key)?).build().await?;

    println!("{}", supervisor.ask(&mut Conversation::new(), question).await?.text);
    Ok(())
}
