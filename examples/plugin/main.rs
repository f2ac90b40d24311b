//! A plugin that changes prompt and tools in one rewrite, and adds a typed slot of its own.
//! It prints the request that the model would get, and calls no provider.
//!
//!     cargo run --example plugin

mod plugins;

use toolsieve::agents::{Desk, Options, Supervisor};
use toolsieve::registry::{Entry, Registry};
use toolsieve::{Error, Provider, Tool};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let registry = Registry::builder()
        .model("none")
        .entry(Entry::new(Tool::new("deploy_service", "Deploys a service to production.")))
        .entry(Entry::new(Tool::new("read_logs", "Reads a service's latest logs.")))
        .entry(Entry::new(Tool::new("file_ticket", "Files a ticket for later work.")))
        .build()?;
    let provider = Provider::new("chat", "http://localhost:8080", "my-model")?;
    let supervisor =
        Supervisor::builder(registry, provider).plugin(plugins::Freeze).plugin(plugins::Explain).build().await?;

    println!("{}", supervisor.render(&Desk::new("Deploy the billing service."), &Options::new()).await?);
    Ok(())
}
