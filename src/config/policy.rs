//! What `auto` pays for fewer waits and more native calls.

use clap::Args;

use super::values;
use crate::gateway::GatewayBuilder;
use crate::turn::Settings;

#[derive(Clone, Args)]
#[command(next_help_heading = "Waits and native calls")]
pub(crate) struct PolicyArgs {
    /// What the wait for a hidden call is worth, as a multiple of the cost of one request with all its tools
    #[arg(long, value_name = "MULTIPLE", default_value_t = Settings::default().wait_price, value_parser = values::share)]
    wait_price: f64,
    /// How many tools a turn may get beyond --max-tools, for being of the same server as its picks; 0 turns families
    /// off [default: 15, or 0 where --max-tools is lowered]
    #[arg(long, value_name = "N")]
    companions: Option<usize>,
    /// How much more than the cheapest a conversation may cost to keep its calls native; 0 only ever appends
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().native_premium, value_parser = values::share)]
    native_premium: f64,
}

impl PolicyArgs {
    pub(super) fn apply(&self, builder: GatewayBuilder) -> GatewayBuilder {
        let builder = self.companions.into_iter().fold(builder, GatewayBuilder::companions);
        builder.wait_price(self.wait_price).native_premium(self.native_premium)
    }

    /// For a command that runs the engine without a gateway.
    pub fn in_settings(&self, settings: Settings) -> Settings {
        let Self { wait_price, companions, native_premium } = *self;
        Settings { wait_price, companions, native_premium, ..settings }
    }
}
