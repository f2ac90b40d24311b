//! Answers one client's requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientRequest, CompleteRequest, CompleteRequestParams, CompleteResult,
    GetPromptRequest, GetPromptRequestParams, GetPromptResponse, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequest, ReadResourceRequestParams,
    ReadResourceResponse, Reference, ServerCapabilities, ServerConfig, ServerResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::hub::Hub;
use super::relay::{Relayed, Work};
use super::resources::Owner;
use super::tools::Tools;
use super::{prompts, resources};
use crate::mcp::{Caller, Exchange, Failure, our_implementation};

const INSTRUCTIONS: &str = "The user's other tools are behind this server. Search for them with find_tools.";

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub(super) struct Front {
    hub: Arc<Hub>,
    client: u64,
}

impl Front {
    pub fn new(hub: &Arc<Hub>) -> Self {
        static CLIENTS: AtomicU64 = AtomicU64::new(0);
        Self { hub: Arc::clone(hub), client: CLIENTS.fetch_add(1, Ordering::Relaxed) }
    }

    async fn send(&self, server: &str, request: ClientRequest) -> Result<Exchange, ErrorData> {
        let registry = self.hub.registry().await;
        let (_, connection) = registry.connections().find(|(name, _)| *name == server).ok_or_else(unexpected)?;
        Ok(connection.send(request, Caller { client: Some(self.client), patience: self.hub.tool_timeout }))
    }

    async fn prompt_named(&self, name: &str) -> Result<prompts::Listed, ErrorData> {
        let listed = prompts::list(&*self.hub.registry().await).await;
        let found = listed.into_iter().find(|listed| listed.prompt.name == name);
        found.ok_or_else(|| ErrorData::invalid_params(format!("no running server has a prompt `{name}`"), None))
    }

    async fn owner_of(&self, uri: &str) -> Result<Owner, ErrorData> {
        let owner = self.hub.owners.of(uri, &*self.hub.registry().await).await;
        owner.ok_or_else(|| ErrorData::resource_not_found(format!("no running server has the resource {uri}"), None))
    }

    async fn relay(&self, work: Work, context: &Context) -> Result<ServerResult, ErrorData> {
        match self.hub.parked.relay(work, context).await {
            Relayed::Asking(question) => Ok(ServerResult::InputRequiredResult(question)),
            Relayed::Done(Ok(result)) => Ok(result),
            Relayed::Done(Err(Failure::Refused(error))) => Err(error),
            Relayed::Done(Err(failure)) => Err(ErrorData::internal_error(failure.to_string(), None)),
        }
    }
}

fn unexpected() -> ErrorData {
    ErrorData::internal_error("the server's answer does not fit the request", None)
}

impl ServerHandler for Front {
    fn get_info(&self) -> ServerConfig {
        // This is asked before the servers have said what they have.
        let capabilities = ServerCapabilities::builder().enable_completions().enable_prompts().enable_resources();
        ServerConfig::new(capabilities.enable_tools().build())
            .with_server_info(our_implementation())
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.hub.list().await.to_vec()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        Tools { hub: &self.hub, client: self.client, context: &context }.answer(call).await
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        let listed = prompts::list(&*self.hub.registry().await).await;
        Ok(ListPromptsResult::with_all_items(listed.into_iter().map(|listed| listed.prompt).collect()))
    }

    async fn get_prompt(&self, get: GetPromptRequestParams, context: Context) -> Result<GetPromptResponse, ErrorData> {
        let work = match &get.request_state {
            Some(state) => self.hub.parked.resume(state, &get.name, get.input_responses.as_ref())?,
            None => {
                let listed = self.prompt_named(&get.name).await?;
                let mut passed = GetPromptRequestParams::new(listed.own);
                passed.arguments = get.arguments;
                let request = ClientRequest::GetPromptRequest(GetPromptRequest::new(passed));
                Work { exchange: self.send(&listed.server, request).await?, subject: get.name }
            }
        };
        match self.relay(work, &context).await? {
            ServerResult::GetPromptResult(prompt) => Ok(prompt.into()),
            ServerResult::InputRequiredResult(question) => Ok(question.into()),
            _ => Err(unexpected()),
        }
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(self.hub.owners.list(&*self.hub.registry().await).await))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates = resources::templates(&*self.hub.registry().await).await;
        Ok(ListResourceTemplatesResult::with_all_items(templates.into_iter().map(|(_, template)| template).collect()))
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let work = match &read.request_state {
            Some(state) => self.hub.parked.resume(state, &read.uri, read.input_responses.as_ref())?,
            None => {
                let Owner { server, uri } = self.owner_of(&read.uri).await?;
                let request = ReadResourceRequest::new(ReadResourceRequestParams::new(uri));
                let exchange = self.send(&server, ClientRequest::ReadResourceRequest(request)).await?;
                Work { exchange, subject: read.uri }
            }
        };
        match self.relay(work, &context).await? {
            ServerResult::ReadResourceResult(contents) => Ok(contents.into()),
            ServerResult::InputRequiredResult(question) => Ok(question.into()),
            _ => Err(unexpected()),
        }
    }

    async fn complete(&self, mut wanted: CompleteRequestParams, context: Context) -> Result<CompleteResult, ErrorData> {
        let (server, reference) = match wanted.r#ref.as_prompt_name() {
            Some(name) => self.prompt_named(name).await.map(|it| (it.server, Reference::for_prompt(it.own)))?,
            None => {
                let owner = self.owner_of(wanted.r#ref.as_resource_uri().unwrap_or_default()).await?;
                (owner.server, Reference::for_resource(owner.uri))
            }
        };
        (wanted.r#ref, wanted.meta) = (reference, None);
        let exchange = self.send(&server, ClientRequest::CompleteRequest(CompleteRequest::new(wanted))).await?;
        match context.ct.run_until_cancelled(exchange.result()).await {
            Some(Ok(ServerResult::CompleteResult(completions))) => Ok(completions),
            // Most servers complete nothing.
            _ => Ok(CompleteResult::default()),
        }
    }
}
