//! The gateway as a value in another program.

#[expect(dead_code, reason = "its `main` takes a fixed port")]
#[path = "../../../examples/axum_app.rs"]
mod axum_app;

use std::error::Error as _;

use http::Request;
use http_body_util::BodyExt;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolsieve::gateway::{Mode, Server, Vendor};
use toolsieve::registry::{Entry, Registry};
use toolsieve::{ErrorKind, Gateway, Party};
use tower_service::Service;

use super::operations::logged;
use crate::catalog::{QUESTION, call, omitted};
use crate::client::{Client, Reply};
use crate::provider::{CACHING, Provider, Step, need_tool};
use crate::rig::{assert_trimmed, each, turn};
use crate::wire::{CHAT, FORMATS, MESSAGES, WIRES};

/// Sends the client's history to the service itself.
fn call_directly(runtime: &Runtime, gateway: &mut Gateway, client: &Client) -> Reply {
    let request = Request::post(&client.path).header("authorization", &client.key);
    runtime.block_on(async {
        let (head, body) = gateway.call(request.body(client.body().to_string()).unwrap()).await.unwrap().into_parts();
        let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    })
}

#[test]
fn with_the_defaults_it_trims_and_reroutes_without_a_socket() {
    let (runtime, provider) = (Runtime::new().unwrap(), Provider::start(CACHING));
    let mut gateway = runtime.block_on(Gateway::new(&provider.url)).unwrap();
    each(WIRES, |wire| {
        provider.reset();
        provider.script([Step::Emit(vec![need_tool(&[&omitted().name])]), Step::Reach(vec![omitted()])]);
        let mut client = Client::new("", wire);
        let reply = call_directly(&runtime, &mut gateway, client.say(QUESTION));
        assert_eq!(client.accept(&client.body(), reply).calls, [omitted()]);
        assert_eq!(provider.count(), 2);
        assert_trimmed(&provider.first().prompt);
    });
}

#[test]
fn in_an_axum_application_its_plugin_binds_every_client() {
    let (runtime, provider) = (Runtime::new().unwrap(), Provider::start(CACHING));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/llm", listener.local_addr().unwrap());
    let application = runtime.block_on(axum_app::application(&provider.url)).unwrap();
    runtime.spawn(async { axum::serve(listener, application).await });
    each(FORMATS.map(|wire| wire.streamed()), |wire| {
        let mut client = Client::new(&url, wire);
        turn(&provider, &mut client, QUESTION, &[omitted()]);
        provider.script([Step::Reach(vec![call("delete_invoice")])]);
        assert_eq!(client.ask("Delete invoice 7.").calls, []);
        assert!(provider.last().prompt.mentions("Nothing may be deleted"));
    });
}

#[test]
fn the_builders_settings_take_effect_and_closing_writes_the_log() {
    let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
    let (general, anthropic) = (Provider::start(CACHING), Provider::start(CACHING));
    let registry =
        Registry::builder().entry(Entry::matching("dim_lights").with_keywords(["invoices"])).build().unwrap();
    let builder = Gateway::builder()
        .upstream(&general.url)
        .vendor_upstream(Vendor::Anthropic, &anthropic.url)
        .mode(Mode::PerTurn)
        .lexical_only()
        .registry(registry)
        .pin("get_recipe")
        .client_key("sesame")
        .usage_log(folder.path());
    let gateway = runtime.block_on(builder.build()).unwrap();
    let server = runtime.block_on(Server::bind(([127, 0, 0, 1], 0).into(), gateway)).unwrap();
    let url = format!("http://{}", server.address());
    let (stopping, stop) = tokio::sync::oneshot::channel::<()>();
    let serving = runtime.spawn(server.serve(async { drop(stop.await) }));

    assert_eq!(Client::new(&url, CHAT).post("{}").status, 401);
    for (wire, provider) in [(CHAT, &general), (MESSAGES, &anthropic)] {
        let mut client = Client::new(&url, wire);
        client.headers = vec![("x-toolsieve-key", "sesame")];
        client.ask(QUESTION);
        let prompt = provider.last().prompt;
        assert!(provider.count() == 1 && prompt.offers("dim_lights") && prompt.offers("get_recipe"));
    }
    drop(stopping);
    runtime.block_on(serving).unwrap();
    let modes: Vec<_> = logged(folder.path()).iter().map(|record| record["mode"].clone()).collect();
    assert_eq!(modes, ["per-turn"; 3]);
}

#[test]
fn a_wrong_setting_is_the_callers_fault_and_keeps_its_cause() {
    let runtime = Runtime::new().unwrap();
    let error = runtime.block_on(Gateway::new("api.example")).unwrap_err();
    assert_eq!((error.kind(), error.party()), (ErrorKind::Setting, Party::Client));
    assert!(error.source().unwrap().to_string().contains("http://"), "{error}");
    assert!(runtime.block_on(Gateway::builder().build()).unwrap_err().to_string().contains("upstream"));
}
