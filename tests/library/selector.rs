//! Routing as one call after one constructor, with the real model and no async runtime.

use toolsieve::{Catalog, ErrorKind, Message, Reason, Role, Selector, Tool};

use crate::example::catalog;

#[test]
fn a_request_finds_a_tool_that_shares_no_word_with_it() {
    let request = "Do I need an umbrella?";
    let top = |selector: Selector| selector.select(request).names().take(3).any(|name| name == "get_forecast");
    assert!(top(Selector::new(catalog()).unwrap()));
    assert!(!top(Selector::builder(catalog()).lexical_only().build().unwrap()));
}

#[test]
fn chinese_finds_chinese_without_spaces() {
    let selection = Selector::new(catalog()).unwrap().select("帮我看看明天北京到上海的高铁还有没有票");
    assert_eq!(selection.names().next(), Some("search_trains"));
}

#[test]
fn a_short_reply_is_read_with_the_messages_before_it() {
    let conversation = [
        Message::user("The customer wants her money back."),
        Message::new(Role::Assistant, "Shall I refund the payment in full?"),
        Message::user("Yes, do it."),
    ];
    let selector = Selector::builder(catalog()).max_tools(3).build().unwrap();
    assert!(selector.select_for(&conversation).contains("refund_payment"));
}

#[test]
fn a_keyword_needs_word_boundaries_only_where_words_are_spaced() {
    let tools = [Tool::new("one", "").with_keywords(["art", "酒店"]), Tool::new("two", "")];
    let selector = Selector::builder(Catalog::new(tools).unwrap()).lexical_only().build().unwrap();
    let by_keyword =
        |text| selector.select(text).picks().iter().any(|pick| matches!(pick.reason(), Reason::Keyword(_)));
    assert_eq!(["Modern ART.", "订酒店吧", "看art展", "Start the party"].map(by_keyword), [true, true, true, false]);
}

#[test]
fn pins_are_picked_whatever_the_request() {
    let selector = Selector::builder(catalog()).pin("git_*").max_tools(2).build().unwrap();
    let selection = selector.select("Refund the payment");
    assert!(["git_log", "git_commit", "refund_payment"].iter().all(|name| selection.contains(name)));
}

#[test]
fn a_bad_catalog_is_refused_with_its_cause() {
    let cases = [("[\n{", "line 2"), ("[]", "no tools"), (r#"[{"name":"a"},{"name":"a"}]"#, "`a`")];
    for (text, cause) in cases {
        let error = Catalog::from_json(text).unwrap_err();
        assert!(error.kind() == ErrorKind::Tools && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_links_own_words_do_not_choose_the_tools() {
    let tools = [
        Tool::new("reset_password", "Resets an account's password for support staff."),
        Tool::new("open_page", "Opens a URL in the browser."),
        Tool::new("review_pull", "Reviews a pull request."),
    ];
    let selector = Selector::builder(Catalog::new(tools).unwrap()).lexical_only().build().unwrap();
    let first = |text| selector.select(text).names().next().unwrap().to_owned();
    assert_eq!(first("看看https://support.example.com/account/reset-password这个"), "open_page");
    assert_eq!(first("Review https://code.example.com/shop/pull/7"), "review_pull");
}

#[test]
fn a_files_extension_says_which_tool_writes_it() {
    let tools = [
        Tool::new("add_page", "Adds a page to a Word document."),
        Tool::new("add_row", "Adds a row to an Excel sheet."),
        Tool::new("add_room", "Adds a room to a home."),
    ];
    let selector = Selector::builder(Catalog::new(tools).unwrap()).lexical_only().build().unwrap();
    let first = |text| selector.select(text).names().next().unwrap().to_owned();
    assert_eq!(["Add it to /home/kim/costs.xlsx.", "Add it to costs.docx"].map(first), ["add_row", "add_page"]);
}
