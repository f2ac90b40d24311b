//! What a model sees of a request, whatever its format.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Deserializer, Value};

use crate::json::{descendants, text};

/// The provider's reason for a 400.
pub type Checked<T = ()> = Result<T, String>;

pub fn require(holds: bool, complaint: &str) -> Checked {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Choice {
    #[default]
    Any,
    None,
    Only(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub model: String,
    /// Schemas of the functions in the opening, by name.
    pub declared: BTreeMap<String, Value>,
    /// Schemas of the functions that the history made callable by a native route.
    pub loaded: BTreeMap<String, Value>,
    pub namespaces: BTreeMap<String, String>,
    pub choice: Choice,
    /// The tools that open the prompt. Deferred tools and cache markers are no part of it.
    pub tools: Vec<Value>,
    /// System text and history, with equivalent spellings made equal.
    pub history: Vec<Value>,
    /// Names of the past calls, in order.
    pub calls: Vec<String>,
}

impl Prompt {
    pub fn declare(&mut self, name: &str, schema: &Value) -> Checked {
        let legal = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        require((1..=64).contains(&name.len()) && name.chars().all(legal), "invalid tool name")?;
        require(self.declared.insert(name.into(), schema.clone()).is_none(), "tool names must be unique")
    }

    pub fn check_choice(&self) -> Checked {
        let Choice::Only(names) = &self.choice else { return Ok(()) };
        require(names.iter().all(|name| self.offers(name)), "tool_choice names an undeclared tool")
    }

    /// The templates of Mistral's models refuse a user's message after another, or after a result.
    pub fn check_alternation<'a>(&self, roles: impl IntoIterator<Item = &'a str>) -> Checked {
        let roles: Vec<&str> = roles.into_iter().filter(|role| !["system", "developer"].contains(role)).collect();
        let alternate = roles.windows(2).all(|pair| pair[1] != "user" || pair[0] == "assistant");
        require(alternate || !self.model.starts_with("devstral"), "roles must alternate")
    }

    /// Cerebras refuses a mix, and like OpenAI a strict tool that takes further properties.
    pub fn check_strictness<'a>(&self, functions: impl Iterator<Item = &'a Value>) -> Checked {
        let (strict, others): (Vec<_>, Vec<_>) = functions.partition(|function| function["strict"] == true);
        let schema = |function: &'a Value| function.get("parameters").unwrap_or(&function["input_schema"]);
        let are_closed = strict.iter().all(|function| schema(function)["additionalProperties"] == false);
        let is_sound = are_closed && (strict.is_empty() || others.is_empty());
        require(is_sound || !self.model.starts_with("zai-"), "tools with mixed or open strict schemas")
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Value> {
        self.tools.iter().chain(&self.history)
    }

    /// Whether the tool can be called by its own name.
    pub fn offers(&self, name: &str) -> bool {
        self.declared.contains_key(name) || self.loaded.contains_key(name)
    }

    /// The client's tools that can be called by their own names.
    pub fn offered(&self) -> BTreeSet<&str> {
        let names = self.declared.keys().chain(self.loaded.keys()).map(String::as_str);
        names.filter(|name| !["need_tool", "use_tool"].contains(name)).collect()
    }

    pub fn may_call(&self, name: &str) -> bool {
        self.offers(name)
            && match &self.choice {
                Choice::Any => true,
                Choice::None => false,
                Choice::Only(names) => names.iter().any(|allowed| allowed == name),
            }
    }

    /// The definition of a tool that some message spells out as JSON, perhaps with its namespace.
    pub fn noted(&self, name: &str) -> Option<Value> {
        let defines = |value: &&Value| {
            let keys = ["parameters", "input_schema", "parametersJsonSchema", "description"];
            text(&value["name"]).rsplit('.').next() == Some(name) && keys.iter().any(|key| value.get(key).is_some())
        };
        let quoted = format!("{name}\"");
        let texts = self.history.iter().flat_map(descendants).filter_map(Value::as_str);
        texts
            .filter(|text| text.contains(&quoted))
            .flat_map(|text| text.match_indices('{').map(move |(start, _)| &text[start..]))
            .filter_map(|rest| Deserializer::from_str(rest).into_iter::<Value>().next()?.ok())
            .find_map(|value| descendants(&value).into_iter().find(defines).cloned())
    }

    pub fn reaches(&self, name: &str) -> bool {
        self.may_call(name) || (self.may_call("use_tool") && self.noted(name).is_some())
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.blocks().flat_map(descendants).filter_map(Value::as_str).any(|text| text.contains(words))
    }

    /// Where this prompt stops repeating an earlier one, if it does.
    pub fn departure_from(&self, earlier: &Prompt) -> Option<String> {
        let mut blocks = self.blocks();
        earlier.blocks().enumerate().find_map(|(index, old)| {
            let new = blocks.next().unwrap_or(&Value::Null);
            (new != old)
                .then(|| format!("block {index}\n  was {:.600}\n  is  {:.600}", old.to_string(), new.to_string()))
        })
    }
}
