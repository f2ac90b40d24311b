//! Which tools are an agent's standing ones.

use toolsieve::{Catalog, Duty, Reason, Selector, SelectorBuilder, Tool};

use crate::example;

/// The example tools, which include a `read_file`, a `write_file` and a `list_directory`, and `more`.
fn builder(more: &[(&str, &str)]) -> SelectorBuilder {
    let more = more.iter().map(|(name, description)| Tool::new(*name, *description));
    Selector::builder(Catalog::new(more.chain(example::tools())).unwrap()).lexical_only()
}

fn standing(builder: SelectorBuilder) -> Vec<(String, Duty)> {
    let selection = builder.build().unwrap().select("Refund the payment");
    let duty = |pick: &toolsieve::Pick| match pick.reason() {
        Reason::Standing(duty) => Some((pick.tool().name().to_owned(), *duty)),
        _ => None,
    };
    selection.picks().iter().filter_map(duty).collect()
}

#[test]
fn they_are_known_in_any_spelling_or_by_what_they_say_of_themselves() {
    let cases = [
        ("AskUserQuestion", "", Duty::Asking),
        ("ask_followup_question", "", Duty::Asking),
        ("consult", "Asks the user for a decision.", Duty::Asking),
        ("attempt-completion", "", Duty::Finishing),
        ("wrap_up", "Gives the final answer to the user.", Duty::Finishing),
        ("TODO_WRITE", "", Duty::Planning),
        ("manageTodoList", "", Duty::Planning),
        ("bash", "", Duty::Shell),
        ("run_in_terminal", "", Duty::Shell),
        ("developer__shell", "", Duty::Shell),
        ("EDIT", "", Duty::Files),
        ("apply_patch", "", Duty::Files),
    ];
    for (name, description, duty) in cases {
        assert_eq!(standing(builder(&[(name, description)])).first(), Some(&(name.to_owned(), duty)));
    }
}

#[test]
fn a_servers_tools_stand_only_beside_an_agents() {
    let names = |more| standing(builder(more)).into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert_eq!(names(&[("complete_task", ""), ("sheets.read", ""), ("mcp__ssh__execute_command", "")]), [""; 0]);
    assert_eq!(names(&[("shell", "")]), ["shell", "read_file", "write_file", "list_directory"]);
    assert_eq!(names(&[("Read", ""), ("Grep", "")]), ["Read", "Grep"]);
}

#[test]
fn the_switch_ranks_them_like_any_other() {
    assert_eq!(standing(builder(&[("Bash", "")]).standing_tools(false)), []);
}

#[test]
fn they_take_at_most_a_third_of_the_places() {
    let selection = builder(&[("shell", "")]).max_tools(6).build().unwrap().select("Hello");
    let ranked = selection.picks().iter().filter(|pick| !matches!(pick.reason(), Reason::Standing(_)));
    assert_eq!((ranked.count(), selection.picks().len()), (4, 8));
}

#[test]
fn a_description_still_finds_one() {
    let selector = builder(&[("shell", "Starts a program on this computer.")]).build().unwrap();
    assert_eq!(selector.find("start a program")[0].name(), "shell");
}
