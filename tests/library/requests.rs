//! What a request asks for is found, whatever stands around it and however the tool is offered.

use toolsieve::{Catalog, Message, Reason, Role, Selection, Selector, Tool};

use crate::example::tools;

fn selector(tools: Vec<Tool>, most: usize) -> Selector {
    Selector::builder(Catalog::new(tools).unwrap()).max_tools(most).build().unwrap()
}

fn names(selection: &Selection) -> Vec<&str> {
    selection.names().collect()
}

fn wrapped(request: &str) -> String {
    let tree: String = (0..300).map(|at| format!("src/invoices/mail_{at}.sql\n")).collect();
    let notes = "Always read a file before you write it. Never commit unless told. Search the logs when you are stuck.";
    format!("<surroundings>\n{tree}</surroundings>\n<said>{request}</said>\n<advice>{notes}</advice>")
}

#[test]
fn an_envelope_changes_no_pick() {
    let selector = selector(tools(), 3);
    for request in ["Will it rain in Bergen this weekend?", "Give the buyer their money back", "Restart the service"] {
        assert_eq!(names(&selector.select(&wrapped(request)))[0], names(&selector.select(request))[0], "{request}");
    }
}

#[test]
fn a_message_of_notes_alone_does_not_replace_the_request() {
    let notes = "<zib>\nOS: linux\nsrc/mail.sql\n</zib>\n<zab>You must read a file before you write it.</zab>";
    let conversation = [Message::user(wrapped("Will it rain in Bergen?")), Message::user(notes)];
    assert_eq!(names(&selector(tools(), 3).select_for(&conversation))[0], "get_forecast");
}

#[test]
fn a_request_that_only_points_is_read_with_what_it_points_to() {
    let pasted = "invoice 0042 is unpaid, the customer was billed in May\n".repeat(5);
    let selection = selector(tools(), 2).select(&format!("What now?\n```\n{pasted}```"));
    assert!(selection.contains("list_invoices"), "{:?}", names(&selection));
}

#[test]
fn the_system_prompts_orders_are_picked_and_its_lists_are_not() {
    let prompt =
        "You have access to run_sql and git_log. Begin every task with list_events. Never call restart_service.";
    let selection =
        selector(tools(), 2).select_for(&[Message::new(Role::System, prompt), Message::user("Will it rain?")]);
    let ordered = selection.picks().iter().filter(|pick| *pick.reason() == Reason::Ordered);
    assert_eq!(ordered.map(|pick| pick.tool().name()).collect::<Vec<_>>(), ["list_events"]);
    assert!(selection.contains("get_forecast"));
}

#[test]
fn each_part_of_a_request_gets_its_tool() {
    let request = "List the customer's unpaid invoices, create a new invoice for the late payment, and then check if \
        it will rain in Bergen. Also, how do you say thanks in Finnish? Restart the mail service.";
    let selection = selector(tools(), 8).select(request);
    for tool in ["list_invoices", "create_invoice", "get_forecast", "translate_text", "restart_service"] {
        assert!(selection.contains(tool), "{tool} is not in {:?}", names(&selection));
    }
}

#[test]
fn one_action_among_many_finds_its_tool() {
    let things = ["barn", "tractor", "fence", "silo", "orchard", "pond", "hedge", "gate"];
    let chores = things.iter().flat_map(|thing| ["build", "inspect", "sell"].map(|verb| (verb, *thing)));
    let actions: Vec<(String, String)> = chores
        .map(|(verb, thing)| (format!("{verb}_{thing}"), format!("{verb}s one {thing} of the estate, given its id")))
        .chain([("vaccinate_sheep".into(), "gives the sheep their vaccine".into())])
        .collect();
    let listed = |entry: fn(&(String, String)) -> String, separator| {
        Tool::new(
            "estate",
            format!("Runs the estate.\n{}", actions.iter().map(entry).collect::<Vec<_>>().join(separator)),
        )
    };
    let values = serde_json::json!(actions.iter().map(|(name, _)| name).collect::<Vec<_>>());
    let schema = format!(r#"{{"type":"object","properties":{{"action":{{"enum":{values}}}}}}}"#);
    let forms = [
        listed(|(name, about)| format!("- `{name}`: {about}"), "\n"),
        listed(|(name, about)| format!("{name} ({about})"), ", "),
        listed(|(name, _)| name.clone(), ", "),
        listed(|(_, about)| format!("It {about}."), " "),
        Tool::new("estate", "Runs the estate.").with_parameters(&schema).unwrap(),
    ];
    for form in forms {
        let selector = selector([tools(), vec![form.clone()]].concat(), 2);
        for request in ["Vaccinate the sheep", "Immunise my lambs"] {
            assert!(selector.select(request).contains("estate"), "{request}: {form:?}");
        }
        assert_eq!(names(&selector.select("Refund the payment"))[0], "refund_payment");
    }
}

fn under_accounts(name: fn(&str, &str) -> String) -> Selector {
    let accounts = ["oslo", "lima", "pune", "kobe", "eu1", "eu2"];
    let copy = |account, tool: &Tool| Tool::new(name(account, tool.name()), tool.description());
    selector(accounts.iter().flat_map(|account| tools().into_iter().map(move |tool| copy(account, &tool))).collect(), 4)
}

#[test]
fn of_a_tools_copies_the_named_accounts_is_picked() {
    let spellings: [fn(&str, &str) -> String; 3] = [
        |account, tool| format!("mcp__shop_{account}__{tool}"),
        |account, tool| format!("{account}_{tool}"),
        |account, tool| format!("{tool}_{account}"),
    ];
    for name in spellings {
        let selector = under_accounts(name);
        let in_the_request = selector.select("For eu2, list the invoices and refund the last payment");
        let said_earlier = selector.select_for(&[
            Message::user("We are working on the Kobe shop today."),
            Message::assistant("Fine."),
            Message::user("List the invoices and refund the last payment"),
        ]);
        for (account, selection) in [("eu2", in_the_request), ("kobe", said_earlier)] {
            let has = |tool| selection.contains(&name(account, tool));
            assert!(has("list_invoices") && has("refund_payment"), "{:?}", names(&selection));
            assert!(selection.names().all(|picked| picked.contains(account)), "{:?}", names(&selection));
        }
    }
}

#[test]
fn copies_of_one_tool_leave_room_for_another() {
    let selection =
        under_accounts(|account, tool| format!("{account}__{tool}")).select("Refund the payment and close the ticket");
    for tool in ["refund_payment", "close_ticket"] {
        assert!(selection.names().any(|picked| picked.ends_with(tool)), "{:?}", names(&selection));
    }
}

#[test]
fn words_are_found_in_every_script_without_spaces() {
    // For each script: a tool for the weather, one for money, and a request for the second.
    let scripts = [
        ["ดูพยากรณ์อากาศของเมือง", "โอนเงินไปยังบัญชีธนาคาร", "ช่วยโอนเงินให้แม่หน่อย"],
        ["ເບິ່ງພະຍາກອນອາກາດ", "ໂອນເງິນເຂົ້າບັນຊີທະນາຄານ", "ຊ່ວຍໂອນເງິນໃຫ້ແມ່ແດ່"],
        ["មើលការព្យាករណ៍អាកាសធាតុ", "ផ្ទេរប្រាក់ទៅគណនីធនាគារ", "សូមជួយផ្ទេរប្រាក់ឱ្យម្តាយ"],
        ["မိုးလေဝသခန့်မှန်းချက်ကြည့်ရန်", "ဘဏ်အကောင့်သို့ငွေလွှဲရန်", "အမေ့ဆီငွေလွှဲပေးပါ"],
        ["གནམ་གཤིས་སྔོན་བརྡ", "དངུལ་ཁང་ལ་དངུལ་གཏོང་བ", "ཨ་མར་དངུལ་གཏོང་རོགས"],
        ["都市の天気予報を調べる", "銀行口座に送金する", "母に送金してください"],
    ];
    for [weather, money, request] in scripts {
        let tools = [tools(), vec![Tool::new("one", weather), Tool::new("two", money)]].concat();
        assert_eq!(names(&selector(tools, 2).select(request))[0], "two", "{request}");
    }
}

#[test]
fn a_tool_that_the_leader_names_comes_along() {
    let mut tools = tools();
    tools.push(Tool::new("ring_bell", "Rings the bell of a church tower. Get its code from zq_lookup first."));
    tools.push(Tool::new("zq_lookup", ""));
    let selection = selector(tools, 2).select("Ring the church bell");
    assert_eq!(names(&selection), ["ring_bell", "zq_lookup"]);
    assert_eq!(*selection.picks()[1].reason(), Reason::Companion);
}
