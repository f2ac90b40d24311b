//! Gateways that share their ledger through a real Redis or Valkey server, in health and in trouble.

use std::process::Command;

use crate::catalog::{QUESTION, also_omitted, call, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, DONE, Provider, Step};
use crate::rig::gateway::{Gateway, serve, toolsieve};
use crate::rig::process::{Process, eventually};
use crate::rig::redis::Redis;
use crate::rig::relay::{Link, Relay};
use crate::rig::{APPEND, each, turn};
use crate::wire::{CHAT, SIGNING, WIRES, Wire};

const PASSWORD: &str = "open@sesame";
const PASSWORD_IN_URL: &str = "open%40sesame";

fn replica(provider: &Provider, state: &str) -> Command {
    let mut command = serve(APPEND);
    command.args(["--upstream", &provider.url]).env("TOOLSIEVE_STATE", state);
    command
}

/// Sends each request of one conversation to the other gateway.
pub fn alternate(provider: &Provider, gateways: &[Gateway; 2], wire: Wire) {
    let mut client = Client::new(&gateways[0].url, wire);
    let turns = [(QUESTION, omitted()), ("Find me a recipe.", call("list_recipes")), ("Go on.", also_omitted())];
    for (words, wanted) in turns {
        provider.script([Step::Reach(vec![wanted.clone()])]);
        client.base.clone_from(&gateways[0].url);
        assert_eq!(client.ask(words).calls, [wanted]);
        client.base.clone_from(&gateways[1].url);
        assert_eq!(client.send().text, DONE);
    }
    provider.assert_append_only();
}

#[test]
fn one_conversation_alternates_between_two_replicas() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let gateways = [(); 2].map(|()| Gateway::start(&mut replica(&provider, &redis.url())));
    each(WIRES, |wire| {
        provider.reset();
        alternate(&provider, &gateways, wire);
    });
    let immortal = "local n = 0 for _, k in ipairs(redis.call('keys', '*')) do \
                    if redis.call('ttl', k) < 0 then n = n + 1 end end return n";
    assert_eq!(redis.command(&format!("EVAL \"{immortal}\" 0")), ":0", "some keys never expire");
}

#[test]
fn a_password_is_used_and_never_logged() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&["--requirepass", PASSWORD]));
    let url = format!("redis://:{PASSWORD_IN_URL}@{}/2", redis.address);
    let gateways = [(); 2].map(|()| Gateway::start(&mut replica(&provider, &url)));
    alternate(&provider, &gateways, SIGNING.streamed());
    assert!(!gateways[0].process.log().contains("sesame"));
}

#[test]
fn tls_works_with_a_trusted_authority() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start_tls(PASSWORD));
    let url = format!("rediss://default:{PASSWORD_IN_URL}@{}", redis.address);
    let gateways = [(); 2].map(|()| Gateway::start(replica(&provider, &url).env("SSL_CERT_FILE", redis.authority())));
    alternate(&provider, &gateways, SIGNING);
}

/// Conversations that need the ledger most still get every answer, and the log says what is wrong.
fn assert_survives(provider: &Provider, gateway: &Gateway, clients: &mut [Client]) {
    for client in clients {
        turn(provider, client, "Go on.", &[also_omitted()]);
        turn(provider, client, "And the invoices.", &[picked()]);
    }
    gateway.assert_warned();
}

fn begin(provider: &Provider, gateway: &Gateway) -> [Client; 2] {
    [CHAT.streamed(), SIGNING].map(|wire| {
        let mut client = Client::new(&gateway.url, wire);
        turn(provider, &mut client, QUESTION, &[omitted()]);
        client
    })
}

#[test]
fn a_wrong_password_or_an_untrusted_server_costs_a_warning() {
    let provider = Provider::start(CACHING);
    let (plain, tls) = (Redis::start(&["--requirepass", PASSWORD]), Redis::start_tls(PASSWORD));
    let urls =
        [format!("redis://:not-sesame@{}", plain.address), format!("rediss://:{PASSWORD_IN_URL}@{}", tls.address)];
    each(urls, |url| {
        let gateway = Gateway::start(&mut replica(&provider, &url));
        assert_survives(&provider, &gateway, &mut begin(&provider, &gateway));
        assert!(!gateway.process.log().contains("sesame"));
    });
}

#[test]
fn a_store_that_goes_down_or_stalls_costs_a_warning_and_is_used_again() {
    each([Link::Down, Link::Stalled], |trouble| {
        let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
        let relay = Relay::start(Link::To(redis.address));
        let gateway = Gateway::start(&mut replica(&provider, &format!("redis://{}", relay.address)));
        let mut clients = begin(&provider, &gateway);
        relay.set(trouble);
        assert_survives(&provider, &gateway, &mut clients);
        redis.command("FLUSHALL");
        relay.set(Link::To(redis.address));
        eventually("the gateway to reconnect", || {
            turn(&provider, &mut Client::new(&gateway.url, CHAT), QUESTION, &[omitted()]);
            redis.key_count() > 0
        });
    });
}

#[test]
fn a_store_that_is_down_or_stalled_from_the_start_costs_a_warning() {
    each([Link::Down, Link::Stalled], |trouble| {
        let (provider, relay) = (Provider::start(CACHING), Relay::start(trouble));
        let gateway = Gateway::start(&mut replica(&provider, &format!("redis://{}", relay.address)));
        assert_survives(&provider, &gateway, &mut begin(&provider, &gateway));
    });
}

#[test]
fn a_full_store_costs_a_warning() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let gateway = Gateway::start(&mut replica(&provider, &redis.url()));
    let mut clients = begin(&provider, &gateway);
    redis.command("CONFIG SET maxmemory 1");
    assert_survives(&provider, &gateway, &mut clients);
}

#[test]
fn corrupt_entries_cost_a_warning() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let [writer, reader] = [(); 2].map(|()| Gateway::start(&mut replica(&provider, &redis.url())));
    let mut clients = begin(&provider, &writer);
    redis.command("EVAL \"for _, k in ipairs(redis.call('keys', '*')) do redis.call('set', k, 'garbage') end\" 0");
    for client in &mut clients {
        client.base.clone_from(&reader.url);
    }
    assert_survives(&provider, &reader, &mut clients);
}

#[test]
fn purge_removes_our_keys_and_no_others() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    redis.command("SET neighbour 1");
    begin(&provider, &Gateway::start(&mut replica(&provider, &redis.url())));
    assert!(redis.key_count() > 1);
    assert!(Process::spawn(toolsieve().args(["ledger", "purge", "--state", &redis.url()])).unwrap().succeeds());
    assert_eq!((redis.key_count(), redis.command("EXISTS neighbour").as_str()), (1, ":1"));
}
