//! What the simplifier removes, and that it never changes which arguments a schema accepts.

use serde_json::{Value, json};
use toolsieve::Tool;

use crate::random_schema;

fn simplified(schema: &str) -> String {
    Tool::new("tool", "").with_parameters(schema).unwrap().simplified().parameters().unwrap().to_owned()
}

/// What is left of the description of the parameter `name`, whose schema also holds `rest`.
fn description(name: &str, text: &str, mut rest: Value) -> String {
    rest["description"] = text.into();
    let lean: Value = serde_json::from_str(&simplified(&json!({"properties": {name: rest}}).to_string())).unwrap();
    lean["properties"][name]["description"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_simplified_schema_accepts_the_same_arguments() {
    let (mut accepted, mut refused, mut before, mut after) = (0, 0, 0, 0);
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schema = random_schema::schema(&mut rng);
        let lean = simplified(&schema.to_string());
        assert_eq!(simplified(&lean), lean, "seed {seed}: a second pass changes it");
        let [original, simple] = [&schema, &serde_json::from_str(&lean).unwrap()]
            .map(|schema| jsonschema::validator_for(schema).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
        for _ in 0..60 {
            let arguments = random_schema::arguments(&mut rng, &schema, &schema, 5);
            let fits = original.is_valid(&arguments);
            assert_eq!(simple.is_valid(&arguments), fits, "seed {seed}: {arguments}\n{schema}\n{lean}");
            *if fits { &mut accepted } else { &mut refused } += 1;
        }
        (before, after) = (before + schema.to_string().len(), after + lean.len());
    }
    assert!(accepted > 2000 && refused > 2000, "{accepted} accepted and {refused} refused prove little");
    assert!(after < before * 4 / 5, "{before} bytes became {after}");
}

#[test]
fn what_tells_a_model_nothing_goes() {
    let cases = [
        (
            r#"{"$schema": "http://json-schema.org/draft-07/schema#", "title": "Args", "type": "object"}"#,
            r#"{"type":"object"}"#,
        ),
        (
            r#"{"properties":{"max_rows":{"title":"Max Rows","$comment":"x","type":"integer"}}}"#,
            r#"{"properties":{"max_rows":{"type":"integer"}}}"#,
        ),
        (
            r#"{"properties":{"wait":{"title":"Wait in seconds"}}}"#,
            r#"{"properties":{"wait":{"description":"Wait in seconds"}}}"#,
        ),
        (r##"{"type":"object","$defs":{"A":{"$ref":"#/$defs/B"},"B":{"$ref":"#/$defs/A"}}}"##, r#"{"type":"object"}"#),
        (
            r##"{"properties":{"v":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/A"}},{"type":"null"}]}},"$defs":{"A":{"title":"A","not":{"$ref":"#/$defs/C"}},"B":{},"C":{}}}"##,
            r##"{"properties":{"v":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/A"}},{"type":"null"}]}},"$defs":{"A":{"not":{"$ref":"#/$defs/C"}},"C":{}}}"##,
        ),
    ];
    for (schema, lean) in cases {
        assert_eq!(simplified(schema), lean);
    }
}

#[test]
fn what_other_simplifiers_have_broken_stays_byte_for_byte() {
    let cases = [
        (
            "parameters named like keywords",
            r#"{"properties":{"type":{"type":"integer"},"title":{"type":"boolean"}},"required":["title"]}"#,
        ),
        (
            "the same, nested",
            r#"{"properties":{"doc":{"properties":{"description":{},"deprecated":{},"readOnly":{},"$schema":{}}}},"patternProperties":{"title":{}}}"#,
        ),
        (
            "values that look like schemas",
            r#"{"properties":{"v":{"default":{"title":"t"},"const":{"$schema":"s"},"enum":[{"description":"v"}]}}}"#,
        ),
        (
            "constraints",
            r#"{"properties":{"v":{"pattern":"^z","format":"date","oneOf":[{"const":1},{"const":2}],"x-unit":"kg"}},"additionalProperties":false}"#,
        ),
        ("a cycle", r##"{"$ref":"#/$defs/N","$defs":{"N":{"properties":{"next":{"$ref":"#/$defs/N"}}}}}"##),
        ("an optional's null branch", r#"{"properties":{"v":{"anyOf":[{"enum":["x"]},{"type":"null"}]}}}"#),
        (
            "a nullable reference",
            r##"{"properties":{"v":{"anyOf":[{"$ref":"#/$defs/P"},{"type":"null"}],"default":null}},"$defs":{"P":{}}}"##,
        ),
        ("the order of keys", r#"{"anyOf":[{"properties":{"zeta":{},"kind":{},"alpha":{}},"type":"object"}]}"#),
        (
            "the text of numbers",
            r#"{"properties":{"v":{"maximum":18446744073709551619,"minimum":9007199254740995,"multipleOf":0.10}}}"#,
        ),
        (
            "Gemini's dialect",
            r#"{"type":"OBJECT","properties":{"v":{"type":"STRING","nullable":true}},"propertyOrdering":["v"]}"#,
        ),
        (
            "names, types and what is required",
            r#"{"type":"object","properties":{"key":{"type":"string"}},"required":["key"]}"#,
        ),
        (
            "a dialect that changes the meaning",
            r#"{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"type":"string"}]}"#,
        ),
        ("a reference by anchor", r##"{"$ref":"#leaf","$defs":{"L":{"$anchor":"leaf"}}}"##),
    ];
    for (what, schema) in cases {
        assert_eq!(simplified(schema), schema, "{what}");
    }
}

#[test]
fn references_that_double_at_each_step_are_not_inlined() {
    let next = |level: usize| json!({"$ref": format!("#/$defs/D{}", level + 1)});
    let mut definitions: serde_json::Map<_, _> =
        (1..40).map(|level| (format!("D{level}"), json!({"allOf": [next(level), next(level)]}))).collect();
    definitions.insert("D40".into(), json!({}));
    let schema = json!({"properties": {"v": next(0)}, "$defs": definitions}).to_string();
    assert_eq!(simplified(&schema), schema);
}

#[test]
fn prose_loses_filler_and_what_the_schema_says_too() {
    let (plain, sizes) = (json!({}), json!({"enum": ["small", "large"]}));
    let cases = [
        ("user_id", "The user ID.", &plain, ""),
        ("city", "城市名称", &plain, ""),
        ("v", "This parameter specifies the branch to merge.", &plain, "branch to merge."),
        ("v", "Whether to follow links.", &json!({"type": "boolean"}), "follow links."),
        ("v", "An array of file paths", &json!({"type": "array"}), "file paths"),
        ("v", "Any [cron line](https://example.com/cron), in UTC", &plain, "Any cron line, in UTC"),
        ("v", "用于指定出发城市", &plain, "出发城市"),
        ("v", "该参数表示入住天数", &plain, "入住天数"),
        ("v", "The cup. Must be one of: small, large.", &sizes, "cup."),
        ("v", "杯型（可选值：small、large）", &sizes, "杯型"),
        ("v", "Rows a page (default: 20)", &json!({"default": 20}), "Rows a page"),
        ("v", "每页条数，默认为20", &json!({"default": 20}), "每页条数"),
    ];
    for (name, text, rest, left) in cases {
        assert_eq!(description(name, text, rest.clone()), left, "{text}");
    }
}

#[test]
fn a_tool_keeps_only_the_errors_that_say_something() {
    let lean = |text| Tool::new("tool", text).simplified().description().to_owned();
    assert_eq!(lean("Gets a cart\nError Responses:\n400: Bad Request\n404: 404"), "Gets a cart");
    assert_eq!(
        lean("Pays\nError Responses:\n400: Bad Request\n409: Paid before"),
        "Pays\nError Responses:\n409: Paid before"
    );
}

#[test]
fn prose_keeps_units_formats_negations_and_what_the_schema_lacks() {
    let (plain, sizes) = (json!({}), json!({"enum": ["small", "large"]}));
    let cases = [
        ("timeout", "Timeout in ms", &plain),
        ("discount", "Discount %", &plain),
        ("date", "Date (YYYY-MM-DD)", &plain),
        ("date", "日期，格式为YYYY-MM-DD", &plain),
        ("v", "A list of paths, parted by commas", &json!({"type": "string"})),
        ("v", "A and B are both allowed", &plain),
        ("v", "Like https://example.com/a or ![alt](https://example.com/b.png)", &plain),
        ("recursive", "Not recursive", &plain),
        ("v", "不用于指定城市", &plain),
        ("v", "Rows a page (default: 20)", &plain),
        ("v", "Rows a page (default: 20)", &json!({"default": 50})),
        ("v", "One of: small (8 oz), large (16 oz)", &sizes),
        ("v", "Never small or large for tea.", &sizes),
    ];
    for (name, text, rest) in cases {
        assert_eq!(description(name, text, rest.clone()), text);
    }
}
