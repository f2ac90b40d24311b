//! A client for MCP servers, over standard I/O or streamable HTTP.

mod server;

use std::process::Stdio;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use regex::Regex;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, ErrorCode, Implementation, JsonObject,
    ProtocolVersion, ResourceContents,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, Peer, RunningService, ServiceError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStderr;

pub use server::McpServer;
use server::Transport;

use crate::catalog::Tool;
use crate::error::with_causes;
use crate::json::Json;
use crate::text::head;

/// A launcher such as `npx` may have to download its server first.
const START: Duration = Duration::from_secs(60);
const LAST_WORDS: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, ClientConfig>;

/// A server that is running. Dropping it ends the server.
pub(crate) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    pub tools: Vec<Tool>,
}

impl Connection {
    pub async fn open(server: &McpServer) -> Result<Self, String> {
        let opening = async {
            // Not `ClientLifecycleMode::Auto`: a server that is slow to start would get both openings.
            let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            let service = match start(server, ClientLifecycleMode::Initialize).await {
                Ok(service) => service,
                Err(cause) => start(server, stateless).await.map_err(|_| cause)?,
            };
            let listed = match service.list_all_tools().await {
                // A server may have only prompts or resources.
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Vec::new(),
                listed => listed.map_err(|error| describe(&error))?,
            };
            let tools = listed.iter().map(tool_of).filter(|tool| !server.left_out.contains(&tool.name)).collect();
            Ok(Self { peer: service.peer().clone(), service: Mutex::new(Some(service)), tools })
        };
        let late = |_| Err(format!("it did not list its tools within {} seconds", START.as_secs()));
        tokio::time::timeout(START, opening).await.unwrap_or_else(late)
    }

    /// The result as text, or what the server or the tool complains of.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<String, String> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = self.peer.call_tool(request).await.map_err(|error| describe(&error))?;
        if result.is_error == Some(true) { Err(text_of(&result)) } else { Ok(text_of(&result)) }
    }

    /// Gives the server the time to end by itself.
    pub async fn close(&self) {
        let service = self.service.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(service) = service {
            let _already_gone = service.cancel().await;
        }
    }
}

async fn start(server: &McpServer, lifecycle: ClientLifecycleMode) -> Result<Service, String> {
    let client = ClientConfig::new(Default::default(), Implementation::new("toolsieve", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    match server.transport()? {
        Transport::Http(config) => {
            let transport = StreamableHttpClientTransport::from_config(*config);
            client.serve_with_lifecycle(transport, lifecycle).await.map_err(|error| describe(&error))
        }
        Transport::Child(command) => {
            let program = command.as_std().get_program().to_string_lossy().into_owned();
            let (transport, stderr) = (TokioChildProcess::builder(*command).stderr(Stdio::piped()).spawn())
                .map_err(|error| format!("cannot run `{program}`: {error}"))?;
            let last_words = tokio::spawn(last_line(stderr));
            match client.serve_with_lifecycle(transport, lifecycle).await {
                Ok(service) => Ok(service),
                Err(error) => Err(match tokio::time::timeout(LAST_WORDS, last_words).await {
                    Ok(Ok(line)) if !line.is_empty() => format!("`{program}` ended, saying {line:?}"),
                    _ => describe(&error),
                }),
            }
        }
    }
}

/// Reads a server's log to its end, so that the server never waits for a reader.
async fn last_line(stderr: Option<ChildStderr>) -> String {
    let Some(stderr) = stderr else { return String::new() };
    let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        // Node follows its error with a stack and its own version.
        if line.contains("Error:") || !line.trim().is_empty() && !last.contains("Error:") {
            last = head(line.trim(), 300).to_owned();
        }
    }
    last
}

/// A server's URL often holds its key.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"https?://[^\s)]+").expect("a valid pattern"));
    head(&URL.replace_all(&with_causes(error), "…"), 500).to_owned()
}

fn tool_of(listed: &rmcp::model::Tool) -> Tool {
    let mut tool = Tool::new(&*listed.name, listed.description.as_deref().unwrap_or_default());
    tool.parameters = Some(Json::from(&serde_json::Value::Object((*listed.input_schema).clone())));
    tool.hints.read_only = listed.annotations.as_ref().is_some_and(|notes| notes.read_only_hint == Some(true));
    tool
}

fn text_of(result: &CallToolResult) -> String {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(content) => content.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[a file that is not text]".to_owned(),
        },
        _ => "[an image or a sound]".to_owned(),
    };
    match &result.structured_content {
        Some(value) if result.content.is_empty() => value.to_string(),
        _ => result.content.iter().map(part).collect::<Vec<_>>().join("\n"),
    }
}
