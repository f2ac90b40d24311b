//! Anthropic's threads, in which a request brings only its new messages, and no tools.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, also_omitted, omitted, picked};
use crate::client::{Answer, Client};
use crate::json::{remove, text};
use crate::provider::{CACHING, DONE, Part, Step, need_tool, words};
use crate::rig::{APPEND, NOTES, PER_TURN, Rig, assert_trimmed};
use crate::wire::{MESSAGES, SIGNING};

struct Thread {
    client: Client,
    /// The last answer's id, and how many messages the provider holds with it.
    held: Option<(Value, usize)>,
}

impl Thread {
    fn new(mut client: Client) -> Self {
        client.say(QUESTION);
        Self { client, held: None }
    }

    fn body(&self) -> Value {
        let mut body = self.client.body();
        body["thread"] = json!({"type": "create"});
        if let Some((id, count)) = &self.held {
            body["thread"] = json!({"type": "continue", "previous_message_id": id});
            body["messages"].as_array_mut().unwrap().drain(..*count);
            remove(&mut body, "tools");
            remove(&mut body, "system");
        }
        body
    }

    fn send(&mut self) -> Answer {
        let (body, count) = (self.body(), self.client.history.len() + 1);
        let answer = self.client.submit(&body);
        self.held = Some((answer.whole["id"].clone(), count));
        answer
    }

    /// Asserts that the thread cannot go on, and starts a new one as the SDKs do.
    #[track_caller]
    fn replay(&mut self) -> Answer {
        let error = self.client.post(self.body().to_string()).json();
        assert_eq!(text(&error["error"]["details"]["error_code"]), "thread_not_found");
        self.held = None;
        self.send()
    }
}

fn rig(flags: &[&str]) -> Rig {
    Rig::start(CACHING, &[flags, &["--model", "none"]].concat())
}

#[test]
fn a_thread_is_trimmed_and_rerouted_and_can_be_sent_again_whole() {
    for flags in [APPEND, NOTES, PER_TURN] {
        let rig = rig(flags);
        rig.each([MESSAGES, MESSAGES.streamed(), SIGNING, SIGNING.streamed()], |wire| {
            let mut thread = Thread::new(rig.client(wire));
            rig.provider.script([
                Step::Reach(vec![omitted()]),
                Step::Emit(vec![words("One moment."), need_tool(&["translate_text"])]),
                Step::Emit(vec![words("NEED_TOOL:get_recipe")]),
                Step::Emit(vec![need_tool(&["dim_lights", "xyzzy"]), Part::Call(picked())]),
                Step::Reach(vec![also_omitted()]),
            ]);
            for call in [omitted(), picked(), also_omitted()] {
                assert_eq!(thread.send().calls, [call]);
            }
            assert_eq!(thread.send().text, DONE);
            thread.client.say("Now list the workouts.");
            assert_eq!(thread.send().text, DONE);
            thread.held = None;
            thread.client.say("Thanks.");
            assert_eq!((thread.send().text.as_str(), rig.provider.count()), (DONE, 9));
            rig.provider.assert_append_only();
            assert_trimmed(&rig.provider.first().prompt);
        });
    }
}

#[test]
fn a_thread_survives_a_restart_and_is_replayed_once_the_ledger_is_lost() {
    let mut rig = rig(APPEND);
    let mut thread = Thread::new(rig.client(MESSAGES));
    rig.provider.script([Step::Reach(vec![picked()]), Step::Reach(vec![omitted()]), Step::Reach(vec![also_omitted()])]);
    thread.send();
    rig.restart(&mut thread.client);
    assert_eq!(thread.send().calls, [omitted()]);
    rig.restart_without_state(&mut thread.client);
    assert_eq!(thread.replay().calls, [also_omitted()]);
}

#[test]
fn a_trimmed_thread_is_never_continued_without_the_gateway() {
    let rig = rig(APPEND);
    let mut thread = Thread::new(rig.client(MESSAGES));
    thread.send();
    thread.client.base.clone_from(&rig.provider.url);
    thread.client.say("Go on.");
    thread.replay();
    assert_eq!(rig.provider.last().prompt.offered().len(), 124);

    // The thread that has begun there is continued as it is.
    thread.client.base.clone_from(&rig.gateway.url);
    thread.client.say("Thanks.");
    assert_eq!(thread.send().reply.header("x-toolsieve-reason"), "thread");
}

#[test]
fn a_refusal_in_a_thread_has_the_client_start_a_new_one() {
    let rig = rig(APPEND);
    let mut thread = Thread::new(rig.client(MESSAGES));
    thread.send();
    rig.provider.script([Step::Fail(400, "Unexpected content block.")]);
    thread.client.say("Go on.");
    assert_eq!(thread.replay().text, DONE);
}
