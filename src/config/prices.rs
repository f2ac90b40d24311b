//! The settings of prices, which several commands share.

use std::path::PathBuf;

use clap::Args;

use crate::cost::{PriceRule, Prices};
use crate::error::Result;
use crate::gateway::GatewayBuilder;

#[derive(Clone, Args)]
pub(crate) struct PriceArgs {
    /// A model's prices, such as "my-model* read=0.1 write=1.25"; with input=, reports give money; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ';')]
    price: Vec<PriceRule>,
    /// A file of prices, in place of the built-in one
    #[arg(long, value_name = "FILE")]
    pub(super) price_file: Option<PathBuf>,
}

impl PriceArgs {
    pub fn load(&self) -> Result<Prices> {
        Prices::new(self.price_file.as_deref(), self.price.clone())
    }

    pub(super) fn apply(&self, builder: GatewayBuilder) -> GatewayBuilder {
        let builder = self.price.iter().fold(builder, |builder, rule| builder.price(rule.text()));
        self.price_file.iter().fold(builder, GatewayBuilder::price_file)
    }
}
