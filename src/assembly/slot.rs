//! Text that a tool adds to each model call in which it is active.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use minijinja::ErrorKind::{UnknownFilter, UnknownMethod, UnknownTest};
use minijinja::value::Serde;
use serde_json::Value;

use super::{ChatPosition, Context, DeskPosition, Family, Image, Section};
use crate::error::{Error, ErrorKind, Result};

pub(crate) const DEFAULT_LOCALE: &str = "default";
const VARIABLES: [&str; 6] = ["input", "tool", "model", "locale", "agent", "planning"];

/// Why a [`Renderer`] failed.
pub type RenderError = Box<dyn std::error::Error + Send + Sync>;

/// Makes a [`PromptSlot`]'s content. It runs before every model call, so it must be cheap and give
/// equal results for equal inputs: fetch in the tool's handler, and only read here.
pub trait Renderer: Send + Sync {
    /// The content for this call.
    ///
    /// # Errors
    /// An error is logged and the call goes on without this slot, as it does after a panic.
    fn render(&self, context: &Context<'_>) -> Result<Rendered, RenderError>;
}

impl<F: Fn(&Context<'_>) -> Result<Rendered, RenderError> + Send + Sync> Renderer for F {
    fn render(&self, context: &Context<'_>) -> Result<Rendered, RenderError> {
        self(context)
    }
}

/// What a [`Renderer`] returns. One that never changes is a renderer itself.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Rendered {
    /// Nothing this time. Blank text means the same.
    Nothing,
    /// Text as it stands; braces stay braces.
    Literal(String),
    /// A template to fill in.
    Template(Template),
}

impl Renderer for Rendered {
    fn render(&self, _: &Context<'_>) -> Result<Rendered, RenderError> {
        Ok(self.clone())
    }
}

/// A minijinja template for each locale. It can use `input`, `tool`, `agent`, `model`, `locale`,
/// `planning` and variables of its own. Their values are text, and never read as templates.
#[derive(Debug, Clone, Default)]
pub struct Template {
    sources: BTreeMap<String, String>,
    variables: BTreeMap<String, Value>,
    images: Vec<Image>,
}

impl Template {
    /// A template for every locale that has none of its own.
    pub fn new(source: impl Into<String>) -> Self {
        Self::default().with_locale(DEFAULT_LOCALE, source)
    }

    /// Adds the template for a locale such as `zh` or `zh-TW`.
    #[must_use]
    pub fn with_locale(mut self, locale: &str, source: impl Into<String>) -> Self {
        self.sources.insert(locale.to_lowercase().replace('_', "-"), source.into());
        self
    }

    /// Adds a variable.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Adds an image after the text.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// The exact locale, then its language, then any region of that language, then the default.
    fn source(&self, locale: &str) -> Option<&String> {
        let locale = locale.to_lowercase().replace('_', "-");
        let language = locale.split('-').next().unwrap_or_default();
        let regional = || self.sources.iter().find(|(key, _)| key.split('-').next() == Some(language));
        let own = self.sources.get(&locale).or(self.sources.get(language));
        own.or_else(|| regional().map(|(_, source)| source)).or(self.sources.get(DEFAULT_LOCALE))
    }

    /// What would go wrong in any call: bad syntax, or a variable or a filter that nothing gives.
    pub(crate) fn fault(source: &str) -> Option<String> {
        let templates = minijinja::Environment::new();
        let described =
            |error: minijinja::Error| error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        let template = match templates.template_from_str(source) {
            Ok(template) => template,
            Err(error) => return Some(described(error)),
        };
        // Filters and tests are looked up only when they run.
        let samples = BTreeMap::from(VARIABLES.map(|name| (name, name)));
        let is_unknown = |error: &minijinja::Error| matches!(error.kind(), UnknownFilter | UnknownTest | UnknownMethod);
        if let Some(error) = template.render(Serde(&samples)).err().filter(is_unknown) {
            return Some(described(error));
        }
        let used = template.undeclared_variables(false);
        let is_given = |name: &str| VARIABLES.contains(&name) || templates.globals().any(|(global, _)| global == name);
        let unknown = used.into_iter().filter(|name| !is_given(name)).min()?;
        Some(format!("there is no variable `{unknown}`; there are {}", VARIABLES.join(", ")))
    }

    fn fill(&self, tool: &str, context: &Context<'_>) -> Result<String, String> {
        let locale = context.locale();
        let source = self.source(locale).ok_or(format!("it has no template for `{locale}`, and no default"))?;
        let texts = [context.input(), tool, context.model, locale, context.agent.unwrap_or_default()];
        let given = texts.into_iter().map(Value::from).chain([context.planning.into()]);
        let mut variables: BTreeMap<String, Value> = VARIABLES.map(str::to_owned).into_iter().zip(given).collect();
        variables.extend(self.variables.clone());
        let mut templates = minijinja::Environment::new();
        templates.set_undefined_behavior(minijinja::UndefinedBehavior::SemiStrict);
        templates.render_str(source, Serde(&variables)).map_err(|error| error.to_string())
    }
}

/// A tool's renderer, and where its text goes.
///
/// The constructors admit only valid declarations. There is no position without a renderer:
///
/// ```compile_fail,E0061
/// # use toolsieve::assembly::*;
/// PromptSlot::chat(ChatPosition::System);
/// ```
///
/// No renderer without a position:
///
/// ```compile_fail,E0061
/// # use toolsieve::assembly::*;
/// PromptSlot::chat(Rendered::Nothing);
/// ```
///
/// No slot that is silent in both families:
///
/// ```compile_fail,E0308
/// # use toolsieve::assembly::*;
/// PromptSlot::both(None, None, Rendered::Nothing);
/// ```
///
/// And no position among the user's words or in the history, in a chat or on a desk:
///
/// ```compile_fail,E0599
/// # use toolsieve::assembly::*;
/// PromptSlot::chat(ChatPosition::ReformatInput, Rendered::Nothing);
/// ```
///
/// ```compile_fail,E0599
/// # use toolsieve::assembly::*;
/// PromptSlot::desk(DeskPosition::Purpose, Rendered::Nothing);
/// ```
///
/// This is a valid one:
///
/// ```
/// # use toolsieve::assembly::*;
/// PromptSlot::both(ChatPosition::System, DeskPosition::System, Rendered::Literal("Times are in UTC+8.".into()));
/// ```
#[derive(Clone)]
pub struct PromptSlot {
    chat: Option<ChatPosition>,
    desk: Option<DeskPosition>,
    renderer: Arc<dyn Renderer>,
}

impl PromptSlot {
    /// A slot in chats; its renderer is not called for a desk.
    pub fn chat(position: ChatPosition, renderer: impl Renderer + 'static) -> Self {
        Self { chat: Some(position), desk: None, renderer: Arc::new(renderer) }
    }

    /// A slot on desks; its renderer is not called for a chat.
    pub fn desk(position: DeskPosition, renderer: impl Renderer + 'static) -> Self {
        Self { chat: None, desk: Some(position), renderer: Arc::new(renderer) }
    }

    /// A slot in both families.
    pub fn both(chat: ChatPosition, desk: DeskPosition, renderer: impl Renderer + 'static) -> Self {
        Self { chat: Some(chat), desk: Some(desk), renderer: Arc::new(renderer) }
    }

    /// The section that `tool` adds to this call, if any.
    pub(crate) fn section(&self, tool: &str, context: &Context<'_>) -> Result<Option<Section>> {
        if match context.family {
            Family::Chat => self.chat.is_none(),
            Family::Desk => self.desk.is_none(),
        } {
            return Ok(None);
        }
        let rendered = catch_unwind(AssertUnwindSafe(|| self.renderer.render(context)));
        let (text, images) = match rendered.unwrap_or_else(|_| Err("it panicked".into())) {
            Ok(Rendered::Nothing) => return Ok(None),
            Ok(Rendered::Literal(text)) => (text, Vec::new()),
            Ok(Rendered::Template(template)) => {
                let invalid =
                    |cause| Error::new(ErrorKind::Protocol, format!("the prompt slot of `{tool}` is invalid: {cause}"));
                (template.fill(tool, context).map_err(invalid)?, template.images)
            }
            Err(error) => {
                tracing::error!("the prompt slot of `{tool}` is skipped: {error}");
                return Ok(None);
            }
        };
        if text.trim().is_empty() && images.is_empty() {
            return Ok(None);
        }
        let mut section = Section::new(format!("tool {tool}"), text);
        section.is_slot = true;
        let placed = section.in_chat(self.chat.unwrap_or_default()).on_desk(self.desk.unwrap_or_default());
        Ok(Some(images.into_iter().fold(placed, Section::with_image)))
    }
}

impl fmt::Debug for PromptSlot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("PromptSlot").field("chat", &self.chat).field("desk", &self.desk).finish_non_exhaustive()
    }
}
