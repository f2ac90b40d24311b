//! The SDKs' base-URL variables: where they pointed, and how they point to the gateway instead.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use reqwest::Url;

use crate::config::ServeArgs;
use crate::upstream::Base;

struct Sdk {
    /// The official SDK's variable, and then those of frameworks, which are replaced only where they are set.
    names: &'static [&'static str],
    home: &'static str,
    /// What the SDK expects at the end of a base URL.
    path: &'static str,
}

const OPENAI: Sdk = Sdk { names: &["OPENAI_BASE_URL", "OPENAI_API_BASE"], home: "https://api.openai.com", path: "/v1" };
const ANTHROPIC: Sdk = Sdk {
    names: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"],
    home: "https://api.anthropic.com",
    path: "",
};
const GEMINI: Sdk = Sdk {
    names: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
    home: "https://generativelanguage.googleapis.com",
    path: "",
};

/// Each variable to set, with the path that is to follow the gateway's address.
pub(super) struct Variables(Vec<(&'static str, String)>);

impl Variables {
    /// Gives `args` an upstream for each provider that it has none for.
    pub fn take_upstreams(args: &mut ServeArgs) -> Result<Self> {
        let mut variables = Vec::new();
        for (sdk, upstream) in [
            (OPENAI, &mut args.openai_upstream),
            (ANTHROPIC, &mut args.anthropic_upstream),
            (GEMINI, &mut args.gemini_upstream),
        ] {
            let earlier: Vec<(&str, String)> =
                sdk.names.iter().filter_map(|name| Some((*name, value(name)?))).collect();
            let is_named = upstream.is_some() || args.upstream.is_some();
            if let (None, Some(general), Some((name, own))) = (&upstream, &args.upstream, earlier.first())
                && own.parse::<Base>().is_ok_and(|own| own != *general)
            {
                tracing::warn!("the setting `upstream` outranks {name}, so those requests go to {general}");
            }
            let Some((first, address)) = earlier.first().filter(|_| !is_named) else {
                let names = [sdk.names[0]].into_iter().chain(earlier.iter().map(|(name, _)| *name));
                variables.extend(names.map(|name| (name, sdk.path.to_owned())));
                if !is_named {
                    *upstream = Some(sdk.home.parse()?);
                }
                continue;
            };
            *upstream = Some(address.parse::<Base>().with_context(|| *first)?);
            // No request may change its destination, or a key would go to a host that it was not meant for.
            for (name, other) in &earlier {
                match Url::parse(other) {
                    Ok(url) if other == address => variables.push((*name, url.path().trim_end_matches('/').to_owned())),
                    _ => tracing::warn!("{name} differs from {first}, so what follows it does not use the gateway"),
                }
            }
        }
        // These have no one address to fall back on, so only a flag sends them through the gateway.
        let clouds = [
            (&args.clouds.bedrock_upstream, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""),
            (&args.clouds.bedrock_upstream, "ANTHROPIC_BEDROCK_BASE_URL", ""),
            (&args.clouds.vertex_upstream, "ANTHROPIC_VERTEX_BASE_URL", "/v1"),
            (&args.clouds.ollama_upstream, "OLLAMA_HOST", ""),
        ];
        let named = clouds.into_iter().filter(|(upstream, ..)| upstream.is_some());
        variables.extend(named.map(|(_, name, path)| (name, path.to_owned())));
        Ok(Self(variables))
    }

    pub fn pointing_to(self, mut gateway: SocketAddr) -> Vec<(&'static str, String)> {
        if gateway.ip().is_unspecified() {
            gateway.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let mut variables: Vec<_> =
            self.0.into_iter().map(|(name, path)| (name, format!("http://{gateway}{path}"))).collect();
        // A company's proxy could not reach this machine's loopback.
        let exempt = value("no_proxy").or_else(|| value("NO_PROXY"));
        if exempt.as_deref() != Some("*") {
            let hosts: Vec<String> = exempt.into_iter().chain([gateway.ip().to_string()]).collect();
            variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, hosts.join(","))));
        }
        variables
    }
}

fn value(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().trim_end_matches('/').to_owned()).filter(|value| !value.is_empty())
}
