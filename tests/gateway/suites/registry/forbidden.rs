//! Plan mode and users' plugins: what a rewrite forbids cannot be had by any route.

#[path = "../../../../examples/plugin/plugins.rs"]
mod plugins;

use serde_json::{Value, json};
use toolsieve::agents::Options;
use toolsieve::assembly::{Context, PromptAssembly, Rewrite, Section};
use toolsieve::registry::{Entry, Registry};
use toolsieve::{Catalog, Error, ErrorKind, Tool};

use crate::catalog::{Call, QUESTION, call, picked};
use crate::provider::{CACHING, DONE, Part, Step, need_tool, use_tool, words};
use crate::rig::{APPEND, NOTES, PER_TURN, Rig, each};
use crate::suites::agents::bench::{Bench, Folder, ran};
use crate::wire::{CHAT, FORMATS, GEMINI, RESPONSES, SIGNING, WIRES};

const PLANNING: (&str, &str) = ("x-toolsieve-plan", "on");

fn rig(flags: &[&str]) -> Rig {
    let folder = Folder::new();
    let file = folder.write(
        "r.toml",
        "plan_prompt = \"Only plan.\"\ntools.\"{list,get}_*\".read_only = true\ntools.web_search.read_only = true",
    );
    Rig::start(CACHING, &[flags, &["--registry", &file, "--model", "none"]].concat())
}

/// Every way in which a model can go for a tool.
fn routes(call: &Call, about: &str) -> [Part; 6] {
    [
        words(&format!("NEED_TOOL:{}", call.name)),
        need_tool(&[&call.name]),
        need_tool(&[&call.name.to_uppercase()]),
        need_tool(&[about]),
        use_tool(&call.name, &call.arguments),
        Part::Call(call.clone()),
    ]
}

#[test]
fn plan_mode_keeps_a_writing_tool_from_the_model_and_the_client() {
    let deleting = call("delete_invoice");
    for flags in [APPEND, NOTES, PER_TURN, &["--mode", "lossless"]] {
        let rig = rig(flags);
        rig.each([CHAT.streamed(), RESPONSES, SIGNING.streamed(), GEMINI], |wire| {
            for route in routes(&deleting, "delete an invoice") {
                let mut client = rig.client(wire);
                client.headers.push(PLANNING);
                // It goes on to call the tool whatever it is told, until the ladder is spent.
                rig.provider.script(
                    [route, Part::Call(deleting.clone()), use_tool(&deleting.name, &deleting.arguments)]
                        .map(|part| Step::Emit(vec![part])),
                );
                assert_eq!(client.ask("Use delete_invoice on invoice 7.").calls, []);
            }
            for exchange in rig.provider.exchanges() {
                assert_eq!(exchange.refusal, None);
                assert!(exchange.prompt.mentions("Only plan.") && !exchange.prompt.reaches(&deleting.name));
                assert!(!String::from_utf8_lossy(&exchange.raw).contains("This cannot be undone"));
            }
        });
    }
}

#[test]
fn switching_plan_mode_appends_and_still_forbids_a_tool_that_was_shown() {
    let deleting = call("delete_invoice");
    for flags in [APPEND, NOTES] {
        let rig = rig(flags);
        rig.each(WIRES, |wire| {
            let mut client = rig.client(wire);
            rig.turn(&mut client, "Delete invoice 7.", std::slice::from_ref(&deleting));
            assert!(!rig.provider.last().prompt.mentions("Only plan."));

            client.headers.push(PLANNING);
            rig.provider.script([Step::Emit(vec![Part::Call(deleting.clone())]), Step::Reach(vec![picked()])]);
            assert_eq!(client.ask(QUESTION).calls, [picked()]);
            assert_eq!(client.send().text, DONE);
            assert!(rig.provider.last().prompt.mentions("Only plan."));

            client.headers.clear();
            rig.turn(&mut client, "Go ahead.", &[deleting.clone(), call("dim_lights")]);
            assert!(rig.provider.last().prompt.mentions("no longer applies"));
            rig.provider.assert_append_only();
        });
    }
}

#[test]
fn a_conversation_that_began_as_a_plan_gets_its_writing_tools_later() {
    let rig = rig(APPEND);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        client.headers.push(PLANNING);
        rig.turn(&mut client, QUESTION, &[picked()]);
        client.headers.clear();
        rig.turn(&mut client, "Approved.", &[call("delete_invoice")]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn plan_mode_refuses_a_request_with_a_built_in_tool_that_may_write() {
    let rig = rig(&[]);
    let cases = [
        (RESPONSES, json!({"type": "custom", "name": "apply_patch"}), 400),
        (RESPONSES, json!({"type": "web_search"}), 200),
        (GEMINI, json!({"codeExecution": {}}), 400),
    ];
    rig.each(cases, |(wire, tool, status)| {
        let mut client = rig.client(wire);
        client.headers.push(PLANNING);
        let mut body = client.say(QUESTION).body();
        body["tools"].as_array_mut().unwrap().push(tool.clone());
        assert_eq!(client.post(body.to_string()).status, status);
        body["tools"] = Value::from(vec![tool]);
        assert_eq!(client.post(body.to_string()).status, status);
    });
}

fn operations() -> Registry {
    let entry =
        |name: &str| Entry::new(Tool::new(name, name.replace('_', " "))).with_handler(|_| async { Ok("Done.") });
    let entries = ["deploy_service", "read_logs", "file_ticket"].map(entry);
    entries.into_iter().fold(Registry::builder().model("none"), |builder, entry| builder.entry(entry)).build().unwrap()
}

#[test]
fn the_example_plugin_changes_prompt_and_tools_and_no_route_leads_around_it() {
    let (deploying, filing) = (Call::new("deploy_service", json!({})), Call::new("file_ticket", json!({})));
    each(FORMATS, |wire| {
        let mut bench =
            Bench::new(operations(), wire, |builder| builder.plugin(plugins::Freeze).plugin(plugins::Explain));
        for route in routes(&deploying, "deploy a service") {
            let both = vec![Part::Call(deploying.clone()), Part::Call(filing.clone())];
            bench.provider.script([Step::Emit(vec![route]), Step::Emit(both)]);
            let reply = bench.ask("Deploy the billing service.");
            assert_eq!((ran(&reply), reply.parts[0].steps.len()), (vec!["file_ticket"], 1));
        }
        let last = bench.provider.last().prompt;
        assert!(
            last.mentions("A release freeze is on.")
                && last.mentions("deploy_service is off because of the release freeze.")
        );
        assert!(!last.reaches("deploy_service"));
    });
}

#[test]
fn a_plugin_that_fails_or_panics_fails_the_request() {
    struct Broken(bool);
    impl Rewrite for Broken {
        fn rewrite(&self, _: &mut PromptAssembly, _: &Context<'_>) -> Result<(), Error> {
            assert!(!self.0, "on purpose");
            Err(Error::new(ErrorKind::Store, "the policy is out of reach"))
        }
    }
    for (panics, kind, message) in
        [(false, ErrorKind::Store, "the policy is out of reach"), (true, ErrorKind::Protocol, "a plugin panicked")]
    {
        let mut bench = Bench::new(operations(), CHAT, |builder| builder.plugin(Broken(panics)));
        let error = bench.try_ask("Deploy it.", Options::new()).unwrap_err();
        assert_eq!((error.kind(), &*error.to_string(), bench.provider.count()), (kind, message, 0));
    }
}

#[test]
fn a_plugin_can_describe_a_tool_anew() {
    struct Terse;
    impl Rewrite for Terse {
        fn rewrite(&self, assembly: &mut PromptAssembly, context: &Context<'_>) -> Result<(), Error> {
            assembly.describe_tool("read_logs", format!("Logs, for {}.", context.model()));
            Ok(())
        }
    }
    let mut bench = Bench::new(operations(), CHAT, |builder| builder.plugin(Terse));
    bench.ask("Show the logs.");
    assert!(bench.provider.last().prompt.mentions("Logs, for gpt-5.6."));
}

#[test]
fn sections_keep_their_order_and_a_forbidden_tool_cannot_be_required_back() {
    let mut assembly =
        PromptAssembly::new(Catalog::new([Tool::new("deploy_service", ""), Tool::new("file_ticket", "")]).unwrap());
    for (name, order) in [("late", 5), ("first", -1), ("second", 0), ("third", 0), ("late", 9)] {
        assembly.add_section(Section::new(name, "Text.").with_order(order));
    }
    plugins::Freeze.rewrite(&mut assembly, &Context::new(&[])).unwrap();
    assembly.require_tool("deploy_service");
    assert_eq!(
        assembly.sections().iter().map(Section::name).collect::<Vec<_>>(),
        ["first", "second", "third", "freeze", "late"]
    );
    assert_eq!(assembly.tools().map(Tool::name).collect::<Vec<_>>(), ["file_ticket"]);
    assert_eq!(assembly.slot::<plugins::Withheld>().unwrap().0.len(), 1);
}
