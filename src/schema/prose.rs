//! Shortens descriptions. A phrase goes only when it is filler or when the schema says the same,
//! so units, formats and negations stay.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use http::StatusCode;
use regex::{Captures, Regex};

use crate::json::{Json, Object};
use crate::text::{is_unspaced, words};

macro_rules! pattern {
    ($name:ident = $($part:literal)+) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!($($part),+)).expect("a valid pattern"));
    };
}

pattern!(ENGLISH_FILLER = r"(?i)(^|[.!?]\s+)(?:"
    r"(?:this|the) (?:parameter|param|field|argument|property) (?:is used to (?:specify|indicate|set|define)"
    r"|specifies|indicates|represents|defines|denotes|contains|holds)"
    r"|use this (?:parameter|param|field|argument|tool|command) to(?: specify| set)?|(?:is )?used to specify|specifies|represents"
    r"|this (?:tool|function|endpoint) (?:is used to|can be used to|allows you to|lets you|will)|(?:please )?note that"
    r") (\S+)");
pattern!(CHINESE_FILLER = r"(^|[，,。；;：:]\s*)(?:"
    r"(?:该|此|本|这个)(?:参数|字段)(?:是)?(?:用于|用来)?(?:表示|指定|代表|设置)(?:的是)?"
    r"|(?:用于|用来)(?:指定|表示)|(?:该|此|本|这个)(?:工具|函数)(?:用于|用来)"
    r")[：:]?");
// "城市名称，要搜索的城市": the second clause only says the first again.
pattern!(CHINESE_ECHO = r"^([^，。]+)，(?:需?要)?(?:搜索|查询|查找|获取)的([^，。]+)。?$");
pattern!(ENUM_LIST = r"(?i)\s*[(（]([^()（）]+)[)）]|(?:^|[,，;；.。]\s*|\s+-\s+)((?:"
    r"(?:must|should|can) be|one of|either|(?:possible|allowed|valid|accepted|supported|available) (?:values|options)"
    r"|options|choices|可选值?|取值|枚举值|选项)(?:[^.。\n]|\.\S)*)|[:：]\s*((?:[^.。:：\n]|\.\S)+)");
pattern!(LIST_GLUE = r#"(?i)^(?:[\s,，、/|:：'"`“”‘’\[\]{}]|must|should|can|be|one|of|either|possible|allowed|valid|accepted"#
    r"|supported|available|values|options|choices|are|include|the|following|or|and"
    r"|可选|值|取|枚举|选项|范围|包括|为|是|有|或者?|和|之一)*$");
pattern!(DEFAULT = r"(?i)(^|\s*[(（]|[,，;；.。]\s*)"
    r"(?:(?:the )?default(?: value)?(?: is|s to|\s*[:=])?|默认值?[为是:：]?)\s*"
    r"((?:[^\s,，;；.。()（）]|\.[^\s,，;；.。()（）])+)([)）]|[.。]?$|\.\s|。)");
// A model cannot follow a link; an image or a bare address may be the point.
pattern!(LINK = r"(^|[\s(])\[([^\[\]]+)\]\((?:https?://|ref:|doc:)[^()\s]+\)");
// Generators from OpenAPI list each error's status with nothing but its standard name.
pattern!(STATUS = r"(?m)\n([45]\d\d): *([^\n]*)$");
pattern!(NO_STATUSES = r"(?i)\s+Error Responses:$");
pattern!(OPENING = r"^(?:(?:(?:The|An?) )?(?:[Aa]rray|[Ll]ist) of (?<array>[a-z]+)"
    r"|(?:Whether (?:or not )?to|Determines (?:if|whether),?|(?:If|When) (?:set to )?true,?|Set to true (?:to|for)) (?<boolean>[a-z]+)"
    r"|(?:The|An?) (?<article>[a-z]{3,}|ID\b|URL\b)|If (?:provided|specified|supplied), (?<given>[a-z]+))");
pattern!(SPARE_SPACE = r"[ \t\r]+(\n)|(\n\n)\n+|([.!?] ) +");

/// Each value is looked for in the whole text, so a longer enum is left alone.
const MAX_LISTED: usize = 200;
const ARTICLES: [&str; 6] = ["the", "a", "an", "of", "parameter", "value"];
/// Descriptions that are a common parameter's name in other words.
const SYNONYMS: [(&str, &[&str]); 10] = [
    ("city", &["city name", "name city", "城市", "城市名", "城市名称"]),
    ("country", &["country name", "name country", "国家", "国家名称"]),
    ("date", &["日期"]),
    ("time", &["时间"]),
    ("name", &["名称", "名字"]),
    ("title", &["标题"]),
    ("address", &["地址"]),
    ("description", &["描述"]),
    ("keyword", &["关键词", "关键字"]),
    ("language", &["语言"]),
];

/// A tool's own description. It is never emptied, since some providers require one.
pub(crate) fn tool_description(text: &str) -> String {
    let short = settle(text, |text| drop_statuses(&drop_filler(text)));
    if short.is_empty() { text.to_owned() } else { short }
}

/// The description of the subschema `node`; empty where nothing is left to say.
pub(super) fn parameter_description(text: &str, name: Option<&str>, node: &Object) -> String {
    let short = settle(text, |text| drop_enum(&drop_default(&drop_opening(&drop_filler(text), node), node), node));
    if name.is_some_and(|name| repeats_name(&short, name)) { String::new() } else { short }
}

/// Whether a title is words for a reader, not a type's name.
pub(super) fn is_phrase(title: &str) -> bool {
    title.contains(|letter| letter == ' ' || is_unspaced(letter))
}

/// Shortens until nothing changes, so that a second pass has nothing to do.
fn settle(text: &str, shorten: impl Fn(&str) -> String) -> String {
    const MAX_PASSES: usize = 8;
    let mut text = text.to_owned();
    for _ in 0..MAX_PASSES {
        let next = shorten(&SPARE_SPACE.replace_all(text.trim(), "$1$2$3"));
        if next == text {
            break;
        }
        text = next;
    }
    text
}

fn drop_filler(text: &str) -> String {
    let text = ENGLISH_FILLER.replace_all(text, |found: &Captures| {
        // An identifier keeps its case.
        match found[2].split_at_checked(1).filter(|_| found[2].bytes().all(|byte| byte.is_ascii_lowercase())) {
            Some((first, rest)) => format!("{}{}{rest}", &found[1], first.to_uppercase()),
            None => format!("{}{}", &found[1], &found[2]),
        }
    });
    let text = CHINESE_FILLER.replace_all(&text, "$1");
    let text = LINK.replace_all(&text, "$1$2");
    match CHINESE_ECHO.captures(&text) {
        Some(clauses) if clauses[1].contains(&clauses[2]) => clauses[1].to_owned(),
        _ => text.into_owned(),
    }
}

/// Drops first words that the parameter's being there, or its type, says already.
fn drop_opening(text: &str, node: &Object) -> String {
    let kept = OPENING.captures(text).and_then(|found| {
        let typed = ["boolean", "array"].into_iter().filter(|kind| node.is("type", kind));
        ["article", "given"].into_iter().chain(typed).find_map(|group| found.name(group))
    });
    // "A and B", "The not…" and the like are no articles.
    let kept = kept.filter(|word| !["and", "nor", "not", "versus"].contains(&word.as_str()));
    text[kept.map_or(0, |word| word.start())..].to_owned()
}

fn drop_statuses(text: &str) -> String {
    if !text.contains("Error Responses:") {
        return text.to_owned();
    }
    let text = STATUS.replace_all(text, |found: &Captures| {
        let name = found[1].parse::<StatusCode>().ok().and_then(|status| status.canonical_reason());
        let says_nothing = found[2] == found[1] || name.is_some_and(|name| name.eq_ignore_ascii_case(&found[2]));
        if says_nothing { String::new() } else { found[0].to_owned() }
    });
    NO_STATUSES.replace(&text, "").into_owned()
}

fn as_written(value: &Json) -> String {
    if value.is_string() { value.text().to_string() } else { value.to_string() }
}

fn drop_enum(text: &str, node: &Object) -> String {
    let mut values: Vec<String> = node.items("enum").iter().map(as_written).collect();
    if !(2..=MAX_LISTED).contains(&values.len()) {
        return text.to_owned();
    }
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let only_lists = |phrase: &str| {
        let rest = values
            .iter()
            .try_fold(phrase.to_owned(), |rest, value| rest.contains(value).then(|| rest.replacen(value, " ", 1)));
        rest.is_some_and(|rest| LIST_GLUE.is_match(&rest))
    };
    if only_lists(text.trim_end_matches(['.', '。'])) {
        return String::new();
    }
    let short = ENUM_LIST.replace_all(text, |found: &Captures| match found.iter().skip(1).flatten().next() {
        Some(phrase) if only_lists(phrase.as_str()) => String::new(),
        _ => found[0].to_owned(),
    });
    if short == text { text.to_owned() } else { short.trim_start_matches(['.', '。']).to_owned() }
}

fn drop_default(text: &str, node: &Object) -> String {
    let Some(default) = node.raw("default") else { return text.to_owned() };
    let value = as_written(default);
    let short = DEFAULT.replace_all(text, |found: &Captures| {
        let (before, stated, after) = (&found[1], found[2].trim_matches(['\'', '"', '`', '“', '”']), &found[3]);
        let same = stated == value || !default.is_string() && stated.eq_ignore_ascii_case(&value);
        match (before.ends_with(['(', '（']), after.starts_with([')', '）'])) {
            _ if !same => found[0].to_owned(),
            (true, true) => String::new(),
            (true, false) => found[0].to_owned(),
            _ if before.is_empty() => String::new(),
            _ => after.to_owned(),
        }
    });
    short.into_owned()
}

fn repeats_name(text: &str, name: &str) -> bool {
    // Signs such as %, $ and °C are units, and no word.
    if text.contains(|letter: char| !letter.is_alphanumeric() && !" _-.。".contains(letter)) {
        return false;
    }
    let named: BTreeSet<String> = words(name).into_iter().collect();
    let said: Vec<String> = words(text).into_iter().filter(|word| !ARTICLES.contains(&word.as_str())).collect();
    said.iter().all(|word| named.contains(word))
        || SYNONYMS
            .iter()
            .any(|(word, phrases)| name.eq_ignore_ascii_case(word) && phrases.contains(&said.join(" ").as_str()))
}
