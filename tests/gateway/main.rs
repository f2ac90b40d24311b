//! Black-box tests: the built binary stands between a strict client and a strict scripted provider.
//!
//! `sdks` needs the Python environment of `tests/sdk/requirements.txt`, and `replicas` needs
//! `valkey-server` or `redis-server` on PATH. `scripts/test` sets up the first.

mod catalog;
mod client;
mod eventstream;
mod json;
mod provider;
mod rig;
mod wire;

mod suites {
    mod acceptable;
    mod agents;
    mod anthropic;
    mod append_only;
    mod bill;
    mod changing_clients;
    mod chooser;
    mod clouds;
    mod embedded;
    mod eval;
    mod faults;
    mod gemini;
    mod late_tools;
    mod learning;
    mod ledger;
    mod limits;
    mod load;
    mod manual;
    mod mcp;
    mod models;
    mod oddities;
    mod operations;
    mod proxy;
    mod refusals;
    mod registry;
    mod replicas;
    mod report;
    mod responses;
    mod scenarios;
    mod sdks;
    mod selection;
    mod signatures;
    mod soak;
    mod stored;
    mod strangers;
    mod streaming;
    mod strictness;
    mod threads;
    mod verification;
    mod waits;
    mod written_calls;
}
