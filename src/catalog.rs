//! The tools that a router chooses among.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object, object};
use crate::schema;

/// A function that a model may call.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Option<Json>,
    pub(crate) strict: bool,
    pub(crate) hints: Hints,
}

/// What the router knows of a tool beyond its definition. The model sees none of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Hints {
    pub summary: Option<String>,
    pub keywords: Vec<String>,
    pub examples: Vec<String>,
    pub agent: Option<String>,
    pub read_only: bool,
}

impl Tool {
    /// A tool without parameters.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), ..Self::default() }
    }

    /// Sets the JSON Schema of its arguments. It is taken as text, which keeps the order of its keys.
    ///
    /// # Errors
    /// If `schema` is not a JSON object.
    pub fn with_parameters(mut self, schema: &str) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Tools, format!("the parameters of `{}` are not a JSON object: {cause}", self.name))
        };
        let parsed = Json::parse(schema).map_err(|error| invalid(&error))?;
        if !parsed.is_object() {
            return Err(invalid(&crate::text::head(schema, 40)));
        }
        self.parameters = Some(parsed.compact());
        Ok(self)
    }

    /// Adds words that always select this tool when the user writes them.
    #[must_use]
    pub fn with_keywords(mut self, keywords: impl IntoIterator<Item: Into<String>>) -> Self {
        self.hints.keywords.extend(keywords.into_iter().map(Into::into));
        self
    }

    /// Its name. A tool inside a namespace is `namespace.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model is told that it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> Option<&str> {
        self.parameters.as_ref().map(Json::as_str)
    }

    /// The agent that owns it, where a registry names one.
    pub fn agent(&self) -> Option<&str> {
        self.hints.agent.as_deref()
    }

    /// Whether a registry or its MCP annotations say that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.hints.read_only
    }

    /// The same tool without what tells the model nothing. It accepts exactly the same arguments.
    #[must_use]
    pub fn simplified(&self) -> Self {
        Self {
            description: schema::tool_description(&self.description),
            parameters: self.parameters.as_ref().map(|parameters| schema::simplify(parameters, true)),
            ..self.clone()
        }
    }

    /// Name and description, and the schema under `schema_key`.
    pub(crate) fn definition(&self, schema_key: &str) -> Object {
        let mut definition = object! {"name": &self.name};
        if !self.description.is_empty() {
            definition.set("description", &self.description);
        }
        let parameters = self.parameters.clone().unwrap_or(Json::literal(r#"{"type":"object","properties":{}}"#));
        definition.with(schema_key, parameters)
    }
}

/// Tools in a fixed order, each with a name of its own. Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    tools: Arc<[Arc<Tool>]>,
    positions: Arc<HashMap<String, usize>>,
}

impl Catalog {
    /// # Errors
    /// If two tools share a name.
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Result<Self> {
        Self::sharing(tools.into_iter().map(Arc::new).collect())
    }

    /// Of tools that other catalogs may hold too.
    pub(crate) fn sharing(tools: Arc<[Arc<Tool>]>) -> Result<Self> {
        let mut positions = HashMap::with_capacity(tools.len());
        for (position, tool) in tools.iter().enumerate() {
            if positions.insert(tool.name.clone(), position).is_some() {
                return Err(Error::new(ErrorKind::Tools, format!("two tools are named `{}`", tool.name)));
            }
        }
        Ok(Self { tools, positions: Arc::new(positions) })
    }

    /// Its tools, in order.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> + Clone {
        self.tools.iter().map(|tool| &**tool)
    }

    /// The tool of that name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.position(name).map(|position| &**self.at(position))
    }

    /// How many tools it holds.
    pub fn len(&self) -> usize {
        self.tools.len()
    }

    /// Whether it holds no tool.
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// The same tools in the same order. `edit` must leave their names alone.
    #[cfg(feature = "turn")]
    pub(crate) fn edited(&self, edit: impl Fn(&mut Tool)) -> Self {
        let edited = |tool: &Tool| {
            let mut tool = tool.clone();
            edit(&mut tool);
            Arc::new(tool)
        };
        Self { tools: self.tools().map(edited).collect(), positions: Arc::clone(&self.positions) }
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn at(&self, position: usize) -> &Arc<Tool> {
        &self.tools[position]
    }
}
