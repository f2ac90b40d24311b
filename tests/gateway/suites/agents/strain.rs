//! An embedding model that panics or cannot keep up costs picks, and no answer.

use std::sync::{Arc, RwLock};

use futures_util::future::select_all;
use toolsieve::agents::Conversation;
use toolsieve::{Embedder, Embedding, Error, Model};

use super::bench::{Bench, RUNTIME, to, travel};
use crate::provider::DONE;
use crate::wire::CHAT;

const TROUBLE: &str = "somewhere quiet to sleep";

/// The English model, which runs `trouble` before each message that holds [`TROUBLE`].
struct Troubled<F> {
    model: Arc<dyn Embedder>,
    trouble: F,
}

impl<F: Fn() + Send + Sync> Embedder for Troubled<F> {
    fn id(&self) -> &str {
        self.model.id()
    }

    fn embed(&self, text: &str) -> Result<Embedding, Error> {
        if text.contains(TROUBLE) {
            (self.trouble)();
        }
        self.model.embed(text)
    }
}

fn bench(trouble: impl Fn() + Send + Sync + 'static) -> Bench {
    let embedder = Arc::new(Troubled { model: Model::default().load().unwrap(), trouble });
    Bench::new(travel::registry().unwrap(), CHAT, |builder| builder.embedder(embedder))
}

#[test]
fn after_a_panic_of_the_model_words_choose() {
    let mut bench = bench(|| panic!("the model is broken"));
    assert_eq!(bench.ask(&format!("Search hotels: {TROUBLE}")).text, DONE);
    assert!(bench.provider.first().prompt.offers("search_hotels"));
}

#[test]
fn requests_beyond_the_models_queue_are_answered_without_it() {
    let jam = Arc::new(RwLock::new(()));
    let (passage, jammed) = (Arc::clone(&jam), jam.write().unwrap());
    let bench = bench(move || drop(passage.read()));
    let queue = 32 * std::thread::available_parallelism().unwrap().get();
    let ask = async |number| {
        let message = format!("{TROUBLE} {number}");
        bench.supervisor.ask_with(&mut Conversation::new(), &message, &to("hotel")).await
    };
    let (first, ..) = RUNTIME.block_on(select_all((0..=queue).map(|number| Box::pin(ask(number)))));
    drop(jammed);
    assert_eq!(first.unwrap().text, DONE);
}
