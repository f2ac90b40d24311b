//! The manual's blocks of Rust, word for word but for the provider's address and the registry's path.

use serde_json::{Value, json};
use tempfile::TempDir;
use toolsieve::agents::{Conversation, Desk, Options, Supervisor};
use toolsieve::assembly::{Context, PromptAssembly, Rewrite, Section};
use toolsieve::gateway::Mode;
use toolsieve::registry::{Entry, Invocation, McpServer, Registry};
use toolsieve::{Catalog, Gateway, Provider, Selector};

use crate::client::Client;
use crate::provider::{self, DONE, PLAIN};
use crate::suites::sdks::python;
use crate::wire::CHAT;

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Freeze;

impl Rewrite for Freeze {
    fn rewrite(&self, assembly: &mut PromptAssembly, _: &Context<'_>) -> Result<(), toolsieve::Error> {
        assembly.add_section(Section::new("freeze", "A release freeze is on."));
        assembly.retain_tools(|tool| !tool.name().starts_with("deploy_"));
        Ok(())
    }
}

#[test]
fn routing() -> Outcome {
    let selector = Selector::new(Catalog::load("examples/tools.json")?)?;
    let selection = selector.select("Do I need an umbrella tomorrow?");
    assert!(selection.contains("get_forecast"));
    Ok(())
}

#[test]
fn the_registry_builder() -> Outcome {
    let weather = Entry::matching("get_weather").with_handler(|call: Invocation| async move {
        let arguments: Value = call.arguments()?;
        Ok(json!({"city": arguments["city"], "forecast": "sunny"}))
    });
    let registry = Registry::builder()
        .file("registry/travel.toml")
        .entry(weather)
        .server("time", McpServer::command("uvx", ["mcp-server-time"]))
        .build()?;
    assert_eq!((registry.catalog().len(), registry.agents().count()), (12, 5));
    Ok(())
}

#[test]
fn a_supervisor_and_a_desk_with_a_plugin() -> Outcome {
    let (scripted, folder) = (provider::Provider::start(PLAIN), TempDir::new()?);
    let (url, file) = (scripted.url.clone(), folder.path().join("mcp.json"));
    let time = json!({"command": python().with_file_name("mcp-server-time")});
    std::fs::write(&file, json!({"mcpServers": {"time": time}}).to_string())?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let provider = Provider::new("chat", &url, "my-model")?;
        let supervisor = Supervisor::builder(Registry::load(&file)?, provider).build().await?;

        let mut conversation = Conversation::new();
        let reply = supervisor.ask(&mut conversation, "What time is it in Chengdu?").await?;
        println!("{}", reply.text);

        let options = Options::new().with_agent("time").with_observer(|event| eprintln!("{event:?}"));
        supervisor.ask_with(&mut conversation, "And in Oslo?", &options).await?;
        assert!(reply.text == DONE && scripted.last().prompt.offers("get_current_time"));

        let provider = Provider::new("chat", &url, "my-model")?;
        let supervisor = Supervisor::builder(Registry::load(&file)?, provider).plugin(Freeze).build().await?;
        let read_file = || "assert 1 == 2";
        let mut desk =
            Desk::new("Fix the failing test.").with_original(read_file()).with_prefix("Change one thing at a time.");
        for _ in 0..20 {
            desk.set_current(read_file());
            if let Some(answer) = supervisor.step(&mut desk, &Options::new()).await? {
                println!("{answer}");
                break;
            }
        }
        let prompt = scripted.last().prompt;
        assert!(scripted.count() == 3 && prompt.mentions("release freeze") && prompt.mentions(read_file()));
        Ok(())
    })
}

#[test]
fn an_embedded_gateway() -> Outcome {
    let (scripted, file) = (provider::Provider::start(PLAIN), "registry/travel.toml".to_owned());
    let url = scripted.url.clone();
    let body = Client::new(&url, CHAT).say("Hello.").body().to_string();
    tokio::runtime::Runtime::new()?.block_on(async {
        let gateway = Gateway::new(&url).await?;
        let application: axum::Router = axum::Router::new().nest_service("/llm", gateway);
        assert!(application.has_routes());

        let builder = Gateway::builder().upstream(&url).mode(Mode::PerTurn).pin("git_*");
        let gateway = builder.registry(Registry::load(&file)?).plugin(Freeze).build().await?;

        let request =
            http::Request::post("/v1/chat/completions").header("authorization", "Bearer sk-...").body(body)?;
        let response = gateway.handle(request).await;
        assert!(response.status().is_success());
        gateway.close().await;
        assert!(scripted.last().prompt.mentions("release freeze"));
        Ok(())
    })
}
