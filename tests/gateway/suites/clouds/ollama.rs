//! What Ollama does that other servers do not.

use serde_json::json;

use crate::catalog::{QUESTION, omitted};
use crate::client::Reply;
use crate::json::{list, text};
use crate::provider::{DONE, PLAIN, Step};
use crate::rig::{Rig, assert_trimmed};
use crate::suites::operations::assert_holds;
use crate::wire::OLLAMA;

#[test]
fn its_silences_are_noticed() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each([OLLAMA, OLLAMA.streamed()], |wire| {
        // An answer without words or calls gets more tools, once.
        rig.provider.script([Step::Emit(vec![])]);
        assert_eq!(rig.client(wire).ask(QUESTION).text, DONE);
        let [first, second] = [rig.provider.first(), rig.provider.last()].map(|sent| sent.prompt);
        assert!(first.offered().is_subset(&second.offered()) && first.offered().len() < second.offered().len());
        rig.provider.reset();
        rig.provider.script([Step::Always(|_| vec![])]);
        assert_eq!((&*rig.client(wire).ask(QUESTION).text, rig.provider.count()), ("", 2));

        // A system message of ours would replace the Modelfile's.
        rig.provider.reset();
        let mut client = rig.client(wire);
        client.system.clear();
        rig.turn(&mut client, QUESTION, &[omitted()]);
        for sent in rig.provider.exchanges() {
            assert_trimmed(&sent.prompt);
            assert!(list(&sent.body["messages"]).iter().all(|message| message["role"] != "system"));
            assert!(sent.prompt.mentions("NEED_TOOL") && !sent.prompt.offers("use_tool"));
        }
    });

    rig.provider.script([Step::BreakOff("Some words, and then some more of them.")]);
    let last = Reply::read(rig.client(OLLAMA.streamed()).say(QUESTION).open()).lines().pop().unwrap();
    assert_eq!(last, json!({"error": "overloaded"}));

    assert!(!rig.gateway.process.log().contains("num_ctx"));
    let message = json!({"role": "assistant", "content": "Hm."});
    rig.provider.script([Step::Verbatim(
        json!({"message": message, "done": true, "prompt_eval_count": 2050, "eval_count": 3}),
    )]);
    let answer = rig.client(OLLAMA).ask(&format!("{QUESTION} {}", "Take your time. ".repeat(2000)));
    assert_eq!(text(&answer.whole["message"]["content"]), "Hm.");
    assert_holds(&rig.gateway.process.log(), &["read 2050 of about", "num_ctx"]);
}
