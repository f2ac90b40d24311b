//! Signs requests to Bedrock with the gateway's own keys.

mod keys;
mod profile;
mod scope;
mod signer;

pub(crate) use keys::Keys;
pub(crate) use scope::Scope;
pub(crate) use signer::Signer;
