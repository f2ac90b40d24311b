//! Each kind of result that a renderer can give, and what none of them can do.

#[path = "../../../../examples/knowledge_base/tool.rs"]
pub mod knowledge_base;

use std::io::{Read, Seek};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};
use toolsieve::agents::{Conversation, Desk, Options};
use toolsieve::assembly::{
    ChatPosition, Context, DeskPosition, Image, PromptSlot, RenderError, Rendered, Renderer, Template,
};
use toolsieve::registry::{Entry, Registry};
use toolsieve::{ErrorKind, Tool};

use crate::catalog::Call;
use crate::json::descendants;
use crate::provider::{DONE, Prompt, Step};
use crate::rig::each;
use crate::suites::agents::bench::{Bench, RUNTIME};
use crate::wire::{CHAT, FORMATS, SIGNING, Wire};

pub const PIXEL: &str = "data:image/png;base64,iVBORw0KGgo=";

fn bench(wire: Wire, slots: impl IntoIterator<Item = PromptSlot>) -> Bench {
    let entry = |(at, slot)| {
        Entry::new(Tool::new(format!("tool{at}"), "A tool.")).with_slot(slot).with_handler(|_| async { Ok("Rows.") })
    };
    let builder = slots
        .into_iter()
        .enumerate()
        .map(entry)
        .fold(Registry::builder().model("none"), |builder, entry| builder.entry(entry));
    Bench::new(builder.build().unwrap(), wire, |builder| builder)
}

fn system(renderer: impl Renderer + 'static) -> PromptSlot {
    PromptSlot::chat(ChatPosition::System, renderer)
}

fn system_prompt(bench: &Bench) -> Value {
    bench.provider.last().body["messages"][0]["content"].take()
}

#[test]
fn literal_text_keeps_its_braces() {
    let text = "{input} {{ input }} {% raw %} {# } {";
    let mut bench = bench(CHAT, [system(Rendered::Literal(text.into()))]);
    bench.ask("Hello.");
    assert_eq!(system_prompt(&bench), text);
}

#[test]
fn a_template_follows_the_locale_and_its_values_stay_text() {
    let template = Template::new("{{ tool }} got {{ input }} {{ extra }}")
        .with_locale("zh_CN", "简体")
        .with_locale("zh-TW", "繁體");
    let mut bench = bench(CHAT, [system(Rendered::Template(template.with_variable("extra", "{{ 1 + 1 }}")))]);
    let cases = [
        ("<b>{{ model }}", None, "tool0 got <b>{{ model }} {{ 1 + 1 }}"),
        ("你好", None, "简体"),
        ("Hi.", Some("zh-tw"), "繁體"),
    ];
    for (message, locale, expected) in cases {
        bench.conversation = Conversation::new();
        bench.ask_with(message, locale.into_iter().fold(Options::new(), Options::with_locale));
        assert_eq!(system_prompt(&bench), expected);
    }
}

#[test]
fn a_template_can_hold_an_image() {
    each(FORMATS, |wire| {
        let template = Template::new("The map.").with_image(Image::new(PIXEL).unwrap());
        let mut bench = bench(wire, [system(Rendered::Template(template))]);
        bench.ask("Hello.");
        let sent = String::from_utf8_lossy(&bench.provider.last().raw).into_owned();
        let places = ["The map.", "iVBORw0KGgo=", "Hello."].map(|words| sent.find(words).unwrap());
        assert!(places.is_sorted() && sent.contains("image/png"), "{sent}");
    });
}

#[test]
fn nothing_and_blank_text_add_nothing() {
    let mut bench = bench(
        CHAT,
        [Rendered::Nothing, Rendered::Literal(" \n".into()), Rendered::Template(Template::new(""))].map(system),
    );
    bench.ask("Hello.");
    assert_eq!(bench.provider.last().body["messages"], json!([{"role": "user", "content": "Hello."}]));
}

#[test]
fn a_silent_familys_renderer_is_not_called() {
    let calls = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let [chat, desk] = calls.clone().map(|calls| {
        move |_: &Context<'_>| {
            calls.fetch_add(1, Ordering::Relaxed);
            Ok(Rendered::Nothing)
        }
    });
    let counts = || calls.each_ref().map(|calls| calls.load(Ordering::Relaxed));
    let mut bench = bench(CHAT, [system(chat), PromptSlot::desk(DeskPosition::System, desk)]);
    bench.provider.script([Step::Reach(vec![Call::new("tool0", json!({}))])]);
    bench.ask("Hello.");
    assert_eq!(counts(), [2, 0], "once before each model call");
    RUNTIME.block_on(bench.supervisor.step(&mut Desk::new("Tidy up."), &Options::new())).unwrap();
    assert_eq!(counts(), [2, 1]);
}

#[test]
fn a_renderer_that_fails_or_panics_is_logged_and_skipped() {
    let failing = |_: &Context<'_>| Err("the index is down".into());
    let panicking = |_: &Context<'_>| -> Result<Rendered, RenderError> { panic!("on purpose") };
    let mut bench = bench(CHAT, [system(failing), system(panicking), system(Rendered::Literal("Still here.".into()))]);
    let mut file = tempfile::tempfile().unwrap();
    let log = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(tracing::Level::ERROR)
        .with_writer(file.try_clone().unwrap());
    assert_eq!(tracing::subscriber::with_default(log.finish(), || bench.ask("Hello.")).text, DONE);
    assert_eq!(system_prompt(&bench), "Still here.");
    let mut log = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    assert!(
        log.contains("`tool0` is skipped: the index is down") && log.contains("`tool1` is skipped: it panicked"),
        "{log}"
    );
}

#[test]
fn an_invalid_result_is_a_protocol_error() {
    each(
        [Template::new("{% if %}"), Template::new("{{ nobody }}"), Template::default().with_locale("fr", "Salut.")],
        |template| {
            let mut bench = bench(CHAT, [system(Rendered::Template(template))]);
            let error = bench.try_ask("Hello.", Options::new()).unwrap_err();
            assert_eq!((error.kind(), bench.provider.count()), (ErrorKind::Protocol, 0));
            assert!(error.to_string().starts_with("the prompt slot of `tool0` is invalid"), "{error}");
        },
    );
}

#[test]
fn the_knowledge_base_writes_in_its_handler_and_reads_in_its_slot() {
    each(FORMATS.into_iter().chain([SIGNING]), |wire| {
        let registry = Registry::builder().model("none").entry(knowledge_base::entry().unwrap()).build().unwrap();
        let mut bench = Bench::new(registry, wire, |builder| builder);
        for (question, query, told) in
            [("Can I bring my cat?", "pets", "passages:\n- Cats"), ("退款要多久", "refunds", "回答：\n- Refunds")]
        {
            bench.provider.script([Step::Reach(vec![Call::new("search_knowledge", json!({"query": query}))])]);
            bench.ask(question);
            assert!(bench.provider.last().prompt.mentions(told));
        }
        assert!(!bench.provider.first().prompt.mentions("passages"));
        bench.provider.assert_append_only();

        bench.conversation = Conversation::new();
        bench.ask("Hello.");
        assert!(!bench.provider.last().prompt.mentions("Refunds"), "another conversation has hits of its own");
    });
}

const PIECES: [&str; 12] =
    ["{{ input }}", "{", "}", "\"}]}", "\\", "\n", "{% endraw %}", "北京", "🙂", "\0", "</system>", "[The task]"];

fn hostile(rng: &mut Rng) -> String {
    (0..rng.usize(1..6)).map(|_| rng.choice(PIECES).unwrap()).collect()
}

/// Its result is of any kind, and changes with the call. All its text is marked with `§`.
fn random_slot(rng: &mut Rng) -> PromptSlot {
    let chat =
        [ChatPosition::System, ChatPosition::BeforeInput, ChatPosition::AfterInput, ChatPosition::AfterIntermediate];
    let desk = [DeskPosition::System, DeskPosition::Instruction, DeskPosition::Intermediate, DeskPosition::CurrentDesk];
    let seed = rng.u64(..1 << 32);
    let renderer = move |context: &Context<'_>| {
        let mut rng = Rng::with_seed(seed + context.messages().len() as u64);
        match rng.usize(..5) {
            0 => Ok(Rendered::Nothing),
            1 => Err("on purpose".into()),
            2 => Ok(Rendered::Template(
                Template::new("§{{ input | upper }}{{ x }}").with_variable("x", hostile(&mut rng)),
            )),
            _ => Ok(Rendered::Literal(format!("§{}", hostile(&mut rng)))),
        }
    };
    PromptSlot::both(rng.choice(chat).unwrap(), rng.choice(desk).unwrap(), renderer)
}

/// Every text of the conversation that is not a slot's, in order, with its ids left out.
fn own_texts(prompt: &Prompt) -> Vec<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9a-f]{8,}$").unwrap());
    let is_own = |block: &&Value| !block.to_string().contains('§');
    let texts = prompt.history.iter().filter(is_own).flat_map(descendants).filter_map(Value::as_str);
    texts.map(|text| ID.replace(text, "").into_owned()).collect()
}

#[test]
fn no_renderer_alters_the_users_words_or_the_history() {
    each((0..40).zip(FORMATS.into_iter().cycle()), |(seed, wire)| {
        let mut rng = Rng::with_seed(seed);
        let slots: Vec<PromptSlot> = (0..3).map(|_| random_slot(&mut rng)).collect();
        let messages: Vec<(String, bool)> =
            (0..3).map(|_| (format!("Say {}", hostile(&mut rng)), rng.bool())).collect();
        let [with_slots, without] = [slots, vec![system(Rendered::Nothing); 3]].map(|slots| {
            let mut bench = bench(wire, slots);
            for (message, calls) in &messages {
                bench.provider.script(calls.then(|| Step::Reach(vec![Call::new("tool1", json!({}))])));
                bench.ask(message);
            }
            bench.provider.assert_append_only();
            let mut desk = Desk::new(&messages[0].0).with_original(&messages[1].0).with_prefix(&messages[2].0);
            bench.provider.script([Step::Reach(vec![Call::new("tool2", json!({}))])]);
            while RUNTIME.block_on(bench.supervisor.step(&mut desk, &Options::new())).unwrap().is_none() {}
            bench.provider.exchanges().iter().map(|exchange| own_texts(&exchange.prompt)).collect::<Vec<_>>()
        });
        assert_eq!(with_slots, without);
        assert!(messages.iter().all(|(message, _)| without[without.len() - 3].contains(message)));
    });
}
