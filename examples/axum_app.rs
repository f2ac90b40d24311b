//! An axum application with a route of its own, and a gateway with a plugin under `/llm`.
//!
//!     cargo run --example axum_app -- https://api.openai.com
//!
//! Clients then use the base URL `http://127.0.0.1:3000/llm/v1`.

use axum::Router;
use axum::routing::get;
use toolsieve::assembly::{Context, PromptAssembly, Rewrite, Section};
use toolsieve::{Error, Gateway};

/// Keeps every client's model from deleting anything.
struct NoDeleting;

impl Rewrite for NoDeleting {
    fn rewrite(&self, assembly: &mut PromptAssembly, _: &Context<'_>) -> Result<(), Error> {
        assembly.retain_tools(|tool| !tool.name().starts_with("delete_"));
        assembly.add_section(Section::new("no-deleting", "Nothing may be deleted. Say so if you are asked to."));
        Ok(())
    }
}

/// The routes, for the provider at `upstream`.
pub async fn application(upstream: &str) -> Result<Router, Error> {
    let gateway = Gateway::builder().upstream(upstream).plugin(NoDeleting).build().await?;
    Ok(Router::new().route("/", get("The model is at /llm.\n")).nest_service("/llm", gateway))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let upstream = std::env::args().nth(1).ok_or("give the provider's URL")?;
    let application = application(&upstream).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}/llm", listener.local_addr()?);
    Ok(axum::serve(listener, application).await?)
}
