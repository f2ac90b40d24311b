//! A tools file: an array of tools in any format, an MCP `tools/list` result, or a request body.

use std::path::Path;

use super::toolset::Shapes;
use super::{FORMATS, Shape, Toolset, Vendor};
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object};
use crate::text::read_file;

/// The members that may lead from a document to its tools.
const HOLDERS: [&str; 8] =
    ["tools", "toolConfig", "result", "body", "input", "functions", "functionDeclarations", "generateContentRequest"];

pub(crate) struct ToolsFile {
    document: Json,
    pub toolset: Toolset,
}

impl ToolsFile {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |message: String| Error::new(ErrorKind::Tools, message);
        let document = Json::parse(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::caused(ErrorKind::Tools, "not valid JSON", error))?;
        let mut lists = Vec::new();
        edit_lists(&document, 0, &mut |list| {
            lists.push(list.clone());
            list.clone()
        });
        let toolset = Toolset::new(&any_shape as Shapes, &lists, &Default::default())?;
        if toolset.catalog.is_empty() {
            return Err(invalid(
                "no tools found: expected an array of tools, an MCP tools/list result or a request body".to_owned(),
            ));
        }
        Ok(Self { document, toolset })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let file = Self::parse(&read_file(path, ErrorKind::Tools)?)
            .map_err(|error| error.reworded(format!("{}: {error}", path.display())))?;
        if let others @ 1.. = file.toolset.unmanaged.count {
            let (path, all) = (path.display(), others + file.toolset.catalog.len());
            tracing::warn!(
                "{path}: {others} of {all} entries are no plain functions by their `type`, and are passed over"
            );
        }
        Ok(file)
    }

    /// The document with its tools simplified.
    pub fn simplified(&self) -> Json {
        let mut lists = self.toolset.simplified(None).into_iter();
        edit_lists(&self.document, 0, &mut |list| lists.next().map_or_else(|| list.clone(), Json::from)).compact()
    }
}

fn edit_lists(value: &Json, depth: usize, edit: &mut dyn FnMut(&Json) -> Json) -> Json {
    const MAX_DEPTH: usize = 4;
    if value.is_array() {
        return edit(value);
    }
    if !value.is_object() || depth > MAX_DEPTH {
        return value.clone();
    }
    let mut holder = value.open();
    holder.rewrite(|key, value| {
        Some(match key {
            "input" if value.is_array() => value.items().iter().map(|item| edit_lists(item, depth + 1, edit)).collect(),
            _ if HOLDERS.contains(&key) => edit_lists(value, depth + 1, edit),
            _ => value.clone(),
        })
    });
    holder.into()
}

fn any_shape(entry: &Object) -> Shape {
    if entry.has("inputSchema") {
        return Shape::Function { wrapper: None, schema_key: "inputSchema", prune: true };
    }
    // Gemini comes last and takes any bare definition, but a typed entry is some built-in tool.
    let (gemini, others): (Vec<_>, Vec<_>) = FORMATS.into_iter().partition(|format| format.vendor() == Vendor::Gemini);
    let formats = others.into_iter().chain(gemini.into_iter().filter(|_| !entry.has("type")));
    formats.map(|format| format.shape(entry)).find(|shape| !matches!(shape, Shape::Other)).unwrap_or(Shape::Other)
}

impl Catalog {
    /// Reads an array of tools in the Chat Completions, Responses, Anthropic, Gemini or Converse format, an MCP
    /// `tools/list` result, or a request body. Entries that are not plain functions are left out.
    ///
    /// # Errors
    /// If the text is not JSON, holds no tool, or names one twice.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(ToolsFile::parse(text)?.toolset.catalog)
    }

    /// Reads a file as [`Catalog::from_json`] reads text.
    ///
    /// # Errors
    /// As for [`Catalog::from_json`], or if the file cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(ToolsFile::load(path.as_ref())?.toolset.catalog)
    }
}

/// The tools of `text`, which [`Catalog::from_json`] could read, without what tells a model nothing. They keep the
/// shape that they came in, and accept exactly the same arguments.
///
/// # Errors
/// As for [`Catalog::from_json`].
pub fn simplify(text: &str) -> Result<String> {
    Ok(ToolsFile::parse(text)?.simplified().as_str().to_owned())
}
