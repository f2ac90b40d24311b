//! What a tool's definition says, in the pieces that the router reads.

use super::actions;
use crate::catalog::Tool;
use crate::json::{Json, Object};
use crate::schema;
use crate::text::words;

pub(super) struct ToolText<'a> {
    tool: &'a Tool,
    /// Nested ones too, each as words.
    pub parameter_names: Vec<String>,
    /// The schema's descriptions and values.
    parameter_prose: Vec<String>,
    switches: actions::Schema,
}

impl<'a> ToolText<'a> {
    pub fn new(tool: &'a Tool) -> Self {
        let mut text = Self {
            tool,
            parameter_names: Vec::new(),
            parameter_prose: Vec::new(),
            switches: actions::Schema::default(),
        };
        if let Some(parameters) = &tool.parameters {
            schema::visit_each(&schema::without_unreachable(parameters), |node, name| text.read(node, name));
        }
        text
    }

    fn read(&mut self, node: &Object, name: Option<&str>) {
        self.parameter_names.extend(name.map(|name| words(name).join(" ")));
        self.switches.read(node, name);
        let values = node.items("enum");
        self.parameter_prose.extend(values.iter().chain(node.get("description")).map(Json::text).map(String::from));
    }

    /// One text for each action, if the tool has many.
    pub fn actions(&self) -> Vec<String> {
        actions::of(&self.tool.description, &self.switches)
    }

    /// The name, what is said of the tool, and what is said of its parameters.
    pub fn fields(&self) -> [String; 3] {
        let Tool { name, description, hints, .. } = self.tool;
        let about = [description].into_iter().chain(&hints.summary).chain(&hints.keywords).chain(&hints.examples);
        let parameters = format!("{} {}", self.parameter_names.join(" "), self.parameter_prose.join(" "));
        [name.clone(), about.map(String::as_str).collect::<Vec<_>>().join(" "), parameters]
    }
}
