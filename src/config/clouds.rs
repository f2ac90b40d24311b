//! The settings that say where requests go.

use clap::Args;

use crate::gateway::{ByModel, GatewayBuilder, Vendor};
use crate::upstream::Base;

#[derive(Clone, Args)]
#[command(next_help_heading = "Clouds and routes")]
pub(crate) struct CloudArgs {
    /// Another address for Bedrock's Converse and InvokeModel
    #[arg(long, value_name = "URL")]
    pub bedrock_upstream: Option<Base>,
    /// Another address for Claude and Gemini on Vertex
    #[arg(long, value_name = "URL")]
    pub vertex_upstream: Option<Base>,
    /// Another address for Ollama's own API
    #[arg(long, value_name = "URL")]
    pub ollama_upstream: Option<Base>,
    /// Send these models' requests to this address, with the client's key; may be repeated, and the first match wins
    #[arg(long, value_name = "MODEL_GLOB=URL", value_delimiter = ';')]
    route: Vec<ByModel<Base>>,
    /// The model behind a name that says nothing, such as an inference profile's ARN; may be repeated
    #[arg(long, value_name = "MODEL_GLOB=NAME", value_delimiter = ';')]
    model_alias: Vec<ByModel<String>>,
    /// Sign SigV4 requests to Bedrock anew with the gateway's own AWS keys, so that they can be trimmed
    #[arg(long)]
    aws_sign: bool,
}

impl CloudArgs {
    pub(super) fn apply(&self, mut builder: GatewayBuilder) -> GatewayBuilder {
        let upstreams = [
            (Vendor::Bedrock, &self.bedrock_upstream),
            (Vendor::Vertex, &self.vertex_upstream),
            (Vendor::Ollama, &self.ollama_upstream),
        ];
        for (vendor, base) in upstreams {
            builder = base.iter().fold(builder, |builder, base| builder.vendor_upstream(vendor, base.url()));
        }
        builder = self.route.iter().fold(builder, |builder, route| builder.route(route.models(), route.value.url()));
        builder =
            self.model_alias.iter().fold(builder, |builder, alias| builder.model_alias(alias.models(), &alias.value));
        builder.aws_sign(self.aws_sign)
    }
}
