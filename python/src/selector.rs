//! The router alone.

use std::sync::Arc;

use pyo3::prelude::*;
use toolsieve::cli::hosted;
use toolsieve::{Catalog, Message, Model};

use crate::waiting::interruptibly;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    model: Option<String>,
    pins: Vec<String>,
    max_tools: usize,
    token_budget: Option<usize>,
    standing_tools: bool,
}

/// A tool's name, the reason, and the confidence.
type Pick = (String, String, f32);

/// Each call runs on a new thread, so a selector also works after a fork.
#[pyclass(frozen, module = "toolsieve_gateway._native")]
pub(crate) struct Selector(Arc<toolsieve::Selector>);

#[pymethods]
impl Selector {
    #[new]
    fn new(py: Python<'_>, tools: String, options: Options) -> PyResult<Self> {
        interruptibly(py, move || {
            hosted::start_log()?;
            let mut builder = toolsieve::Selector::builder(Catalog::from_json(&tools)?);
            builder = builder.max_tools(options.max_tools).standing_tools(options.standing_tools);
            builder = match options.model {
                Some(name) => builder.model(Model::new(name)),
                None => builder.lexical_only(),
            };
            if let Some(tokens) = options.token_budget {
                builder = builder.token_budget(tokens);
            }
            let selector = options.pins.into_iter().fold(builder, |builder, pin| builder.pin(pin)).build()?;
            Ok(Self(Arc::new(selector)))
        })
    }

    /// The picks for the last of a user's `requests`, and whether the router is unsure.
    fn select(&self, py: Python<'_>, requests: Vec<String>) -> PyResult<(Vec<Pick>, bool)> {
        let selector = Arc::clone(&self.0);
        interruptibly(py, move || {
            let mut conversation = Vec::new();
            for request in requests {
                if !conversation.is_empty() {
                    conversation.push(Message::assistant(""));
                }
                conversation.push(Message::user(request));
            }
            let selection = selector.select_for(&conversation);
            let picks = selection.picks().iter();
            let picks = picks.map(|pick| (pick.tool().name().to_owned(), pick.reason().to_string(), pick.confidence()));
            Ok((picks.collect(), selection.is_unsure()))
        })
    }

    fn find(&self, py: Python<'_>, wish: String) -> PyResult<Vec<String>> {
        let selector = Arc::clone(&self.0);
        interruptibly(py, move || Ok(selector.find(&wish).iter().map(|tool| tool.name().to_owned()).collect()))
    }
}
