//! How to reach a server, as `mcpServers` files say it.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use http::{HeaderName, HeaderValue};
use regex::Regex;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use tokio::process::Command;

/// An MCP server. `${NAME}` and `${NAME:-default}` in its texts are read from the environment when it starts.
#[derive(Clone, Default)]
pub struct McpServer {
    url: Option<String>,
    program: String,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    pub(crate) folder: Option<PathBuf>,
    /// The tools that the user has switched off.
    pub(crate) left_out: Vec<String>,
    /// The file asks for a transport that we do not speak.
    pub(crate) unsupported: Option<String>,
}

pub(super) enum Transport {
    Child(Box<Command>),
    Http(Box<HttpConfig>),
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

    pub(super) fn transport(&self) -> Result<Transport, String> {
        if let Some(kind) = &self.unsupported {
            return Err(format!("toolsieve speaks stdio and streamable HTTP, and not {kind:?}"));
        }
        if let Some(url) = &self.url {
            let header = |(name, value): &(String, String)| {
                let invalid = || format!("the header {name:?} holds a character that a header cannot");
                let mut value = HeaderValue::try_from(expand(value)?.trim()).map_err(|_| invalid())?;
                value.set_sensitive(true);
                Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
            };
            let headers = self.headers.iter().map(header).collect::<Result<_, String>>()?;
            return Ok(Transport::Http(Box::new(HttpConfig::with_uri(expand(url)?).custom_headers(headers))));
        }
        let mut command = Command::new(expand(&self.program)?);
        // Our own settings hold the provider's key, which is none of a server's business.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TOOLSIEVE_")) {
            command.env_remove(name);
        }
        for argument in &self.arguments {
            command.arg(expand(argument)?);
        }
        for (name, value) in &self.environment {
            command.env(name, expand(value)?);
        }
        if let Some(folder) = &self.folder {
            if !folder.is_dir() {
                return Err(format!("its `cwd`, {}, is no folder", folder.display()));
            }
            command.current_dir(folder);
        }
        Ok(Transport::Child(Box::new(command)))
    }
}

/// Arguments, variables, headers and the URL may all hold a key.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "McpServer({})", if self.url.is_some() { "a URL" } else { &self.program })
    }
}

fn expand(text: &str) -> Result<String, String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}").expect("a valid pattern"));
    if text.contains("${input:") {
        return Err("only an editor can ask for `${input:…}`; use `${NAME}` and set that variable".to_owned());
    }
    let mut unset = None;
    let expanded = VARIABLE.replace_all(text, |found: &regex::Captures| {
        let default = found.get(2).map(|default| default.as_str().to_owned());
        let value = std::env::var(&found[1]).ok().filter(|value| !value.is_empty() || default.is_none());
        value.or(default).unwrap_or_else(|| {
            unset = Some(format!("the variable {} is not set", &found[1]));
            String::new()
        })
    });
    unset.map_or(Ok(expanded.into_owned()), Err)
}
