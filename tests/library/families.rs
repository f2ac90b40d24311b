//! Which tools are taken to come from one server.

use toolsieve::{Catalog, Selector, Tool};

use crate::example;

fn selector(tools: impl IntoIterator<Item = Tool>) -> Selector {
    Selector::builder(Catalog::new(tools).unwrap()).lexical_only().build().unwrap()
}

fn companions<'a>(selector: &'a Selector, tool: &str) -> Vec<&'a str> {
    selector.companions_of(tool).into_iter().map(Tool::name).collect()
}

fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort_unstable();
    names
}

#[test]
fn a_namespace_is_a_family_and_its_nearest_tool_comes_first() {
    let selector = selector([
        Tool::new("mcp__farm__feed_goats", "Gives the goats their hay."),
        Tool::new("mcp__zoo__feed_goats", "Gives the goats their hay."),
        Tool::new("mcp__farm__mend_fence", "Repairs a broken rail."),
        Tool::new("mcp__zoo__sell_ticket", "Admits one visitor."),
        Tool::new("mcp__farm__milk_goats", "Milks the goats."),
    ]);
    assert_eq!(companions(&selector, "mcp__farm__feed_goats"), ["mcp__farm__milk_goats", "mcp__farm__mend_fence"]);
    assert_eq!(companions(&selector, "mcp__zoo__sell_ticket"), ["mcp__zoo__feed_goats"]);
    assert_eq!(companions(&selector, "no_such_tool"), [""; 0]);
}

#[test]
fn without_namespaces_shared_words_and_parameters_make_a_family() {
    let hive = |name, description| {
        let schema = r#"{"type":"object","properties":{"hiveId":{"type":"string"}},"additionalProperties":false}"#;
        Tool::new(name, description).with_parameters(schema).unwrap()
    };
    let mut tools = example::tools();
    tools.insert(3, hive("weighHive", "Weigh a beehive of the apiary"));
    tools.insert(14, hive("markQueen", "Mark the queen of a beehive"));
    tools.insert(25, hive("harvestHoney", "Take the honey from a beehive of the apiary"));
    assert_eq!(sorted(companions(&selector(tools), "weighHive")), ["harvestHoney", "markQueen"]);
}

#[test]
fn a_shared_prefix_makes_a_family_and_a_shared_verb_does_not() {
    let mut tools = example::tools();
    tools.extend([
        Tool::new("kiln_fire", "Heats pottery in the kiln."),
        Tool::new("get_tide", "Tells when the sea is high."),
        Tool::new("kiln_vent", "Lets the fumes out of the kiln."),
    ]);
    let selector = selector(tools);
    assert_eq!(companions(&selector, "kiln_fire")[0], "kiln_vent");
    assert!(!companions(&selector, "get_tide").iter().any(|name| name.starts_with("get_")));
}

#[test]
fn a_catalog_of_one_tool_has_no_companions() {
    assert_eq!(companions(&selector([Tool::new("alone", "")]), "alone"), [""; 0]);
}
