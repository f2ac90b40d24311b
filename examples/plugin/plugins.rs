//! Two plugins that share a slot of their own type.

use toolsieve::Error;
use toolsieve::assembly::{ChatPosition, Context, PromptAssembly, Rewrite, Section};

/// The slot: the tools that plugins have taken away, each with the reason.
#[derive(Debug, Clone, Default)]
pub struct Withheld(pub Vec<(String, &'static str)>);

/// During a release freeze, changes the prompt and the tools in one rewrite.
pub struct Freeze;

impl Rewrite for Freeze {
    fn rewrite(&self, assembly: &mut PromptAssembly, _: &Context<'_>) -> Result<(), Error> {
        let is_frozen = |name: &str| name.starts_with("deploy_");
        let frozen = assembly.tools().map(|tool| tool.name()).filter(|name| is_frozen(name));
        let frozen: Vec<_> = frozen.map(|name| (name.to_owned(), "the release freeze")).collect();

        assembly.add_section(Section::new("freeze", "A release freeze is on. Offer to file a ticket instead."));
        assembly.retain_tools(|tool| !is_frozen(tool.name()));
        assembly.require_tool("file_ticket");
        assembly.slot_mut::<Withheld>().0.extend(frozen);
        Ok(())
    }
}

/// Runs last, and tells the model what any earlier plugin has put into the slot.
pub struct Explain;

impl Rewrite for Explain {
    fn rewrite(&self, assembly: &mut PromptAssembly, _: &Context<'_>) -> Result<(), Error> {
        let Some(Withheld(tools)) = assembly.slot() else { return Ok(()) };
        let lines: Vec<_> = tools.iter().map(|(tool, reason)| format!("{tool} is off because of {reason}.")).collect();
        assembly
            .add_section(Section::new("withheld", lines.join("\n")).in_chat(ChatPosition::AfterInput).with_order(10));
        Ok(())
    }
}
