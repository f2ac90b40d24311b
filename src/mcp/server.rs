//! How to reach a server, as `mcpServers` files say it.

use std::fmt;
use std::time::Duration;

use super::filter::ToolFilter;
use super::variables::Place;

/// An MCP server. `${NAME}` and `${NAME:-default}` in its texts are read from the environment when it starts.
#[derive(Clone, Default)]
pub struct McpServer {
    pub(super) url: Option<String>,
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    pub(super) environment: Vec<(String, String)>,
    pub(super) headers: Vec<(String, String)>,
    /// Headers, each with the variable that holds its value. One that is not set sends none.
    pub(crate) header_variables: Vec<(String, String)>,
    pub(crate) folder: Option<String>,
    pub(crate) env_files: Vec<String>,
    pub(crate) place: Place,
    /// A tool must pass them all.
    pub(crate) filters: Vec<ToolFilter>,
    pub(crate) start_timeout: Option<Duration>,
    pub(crate) call_timeout: Option<Duration>,
    /// Why it cannot be run as its file asks.
    pub(crate) refusal: Option<String>,
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output. No shell is involved.
    pub fn command(program: impl Into<String>, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { program: program.into(), arguments: arguments.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A server on streamable HTTP.
    pub fn url(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Sets a variable for a program.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Sends a header to a URL.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Whether it runs `toolsieve mcp`, by itself or through a launcher such as `uvx`.
    pub(crate) fn is_toolsieve(&self) -> bool {
        let is_ours = |word: &str| {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
            ["toolsieve", "toolsieve.exe", "toolsieve-gateway"].contains(&file.split(['@', '=']).next().unwrap_or(""))
        };
        let words: Vec<&str> = [&self.program].into_iter().chain(&self.arguments).map(String::as_str).collect();
        is_ours(&self.program) && words.contains(&"mcp")
            || words.windows(2).any(|pair| is_ours(pair[0]) && pair[1] == "mcp")
    }
}

/// Arguments, variables, headers and the URL may all hold a key.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "McpServer({})", if self.url.is_some() { "a URL" } else { &self.program })
    }
}
