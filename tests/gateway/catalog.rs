//! A generated catalog of 124 tools. All tests share it, so it is embedded only once.

use serde_json::{Map, Value, json};

use crate::json::{list, text};

/// A request about billing, for which any router picks [`picked`] and none picks [`omitted`].
pub const QUESTION: &str = "List the unpaid invoices of customer 42.";

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub arguments: Value,
}

/// A resource, the system that holds it, and its fields. `#` marks an integer and `?` a flag.
const RESOURCES: [(&str, &str, [&str; 3]); 24] = [
    ("invoice", "billing system", ["customer_id", "#amount_cents", "?paid"]),
    ("refund", "billing system", ["invoice_id", "#amount_cents", "reason"]),
    ("subscription", "billing system", ["customer_id", "plan", "?renews"]),
    ("customer", "sales database", ["full_name", "email", "country"]),
    ("quote", "sales database", ["customer_id", "#total_cents", "valid_until"]),
    ("purchase_order", "warehouse", ["supplier", "#quantity", "sku"]),
    ("shipment", "warehouse", ["address", "carrier", "#weight_grams"]),
    ("support_ticket", "help desk", ["subject", "body", "#priority"]),
    ("calendar_event", "team calendar", ["summary", "starts_at", "#minutes"]),
    ("meeting_room", "office planner", ["building", "#seats", "?has_screen"]),
    ("employee", "staff directory", ["full_name", "department", "manager"]),
    ("leave_request", "staff directory", ["employee_id", "first_day", "#days"]),
    ("pull_request", "code host", ["repository", "branch", "?draft"]),
    ("build_pipeline", "CI service", ["repository", "trigger", "#timeout_seconds"]),
    ("dns_record", "domain registrar", ["hostname", "target", "#ttl_seconds"]),
    ("virtual_machine", "cloud console", ["image", "region", "#cores"]),
    ("storage_bucket", "cloud console", ["region", "label", "?public"]),
    ("alert_rule", "monitoring service", ["metric", "#threshold", "channel"]),
    ("wiki_page", "knowledge base", ["heading", "markdown", "space"]),
    ("newsletter", "mailing service", ["subject", "audience", "send_at"]),
    ("flight_booking", "travel agency", ["origin", "destination", "departs_on"]),
    ("playlist", "music library", ["label", "genre", "?shuffled"]),
    ("recipe", "cookbook", ["dish", "#servings", "?vegetarian"]),
    ("workout", "fitness tracker", ["sport", "#minutes", "#calories"]),
];

const ACTIONS: [(&str, &str, [&str; 3]); 4] = [
    (
        "get_weather_forecast",
        "Get the weather forecast for a city: rain, wind and temperature.",
        ["city", "#days", "?hourly"],
    ),
    ("translate_text", "Translate a passage into another language.", ["passage", "language", "?formal"]),
    ("dim_lights", "Dim or brighten the lamps of a room at home.", ["room", "#percent", "?fade"]),
    ("search_train_tickets", "查询两个城市之间的火车票和高铁余票。", ["from_city", "to_city", "date"]),
];

impl Tool {
    /// The first `required` fields are required. Titles and filler give a simplifier work to do.
    pub fn new(name: &str, description: &str, fields: &[&str], required: usize) -> Self {
        let bare = |field: &&str| field.trim_start_matches(['#', '?']).to_owned();
        let property = |field: &&str| {
            let words = bare(field).replace('_', " ");
            let kind = match &field[..1] {
                "#" => "integer",
                "?" => "boolean",
                _ => "string",
            };
            let description = format!("This parameter specifies the {words}.");
            (bare(field), json!({"type": kind, "title": words, "description": description}))
        };
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": fields.iter().map(property).collect::<Map<_, _>>(),
            "required": fields[..required].iter().map(bare).collect::<Vec<_>>(),
        });
        Self { name: name.into(), description: description.into(), schema }
    }

    /// A valid call, whose arguments differ by `variant`.
    pub fn call(&self, variant: usize) -> Call {
        let argument = |field: &Value| {
            let value = match text(&self.schema["properties"][text(field)]["type"]) {
                "integer" => json!(variant + 1),
                "boolean" => json!(true),
                _ => json!(format!("Évora \"{variant}\" 北京")),
            };
            (text(field).to_owned(), value)
        };
        Call::new(&self.name, list(&self.schema["required"]).iter().map(argument).collect())
    }
}

impl Call {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self { name: name.into(), arguments }
    }
}

pub fn tools() -> Vec<Tool> {
    let mut tools: Vec<_> = ACTIONS.iter().map(|(name, about, fields)| Tool::new(name, about, fields, 2)).collect();
    for (resource, system, fields) in RESOURCES {
        let (noun, id) = (resource.replace('_', " "), format!("{resource}_id"));
        let change = [id.as_str(), fields[0], fields[1], fields[2]];
        let filter = [fields[0], fields[2], "#page_size", "cursor"];
        let mut add = |name: String, about: String, fields: &[&str], required| {
            tools.push(Tool::new(&name, &about, fields, required));
        };
        add(
            format!("create_{resource}"),
            format!("Create a new {noun} in the {system} and return its id."),
            &fields,
            2,
        );
        add(format!("get_{resource}"), format!("Fetch one {noun} from the {system}, with all its fields."), &[&id], 1);
        add(
            format!("list_{resource}s"),
            format!("List the {noun}s in the {system} that match a filter, newest first."),
            &filter,
            1,
        );
        add(
            format!("update_{resource}"),
            format!("Change an existing {noun}. Fields left out keep their values."),
            &change,
            2,
        );
        add(
            format!("delete_{resource}"),
            format!("Delete a {noun} from the {system}. This cannot be undone."),
            &[&id, "?dry_run"],
            1,
        );
    }
    tools
}

pub fn tool(name: &str) -> Tool {
    tools().into_iter().find(|tool| tool.name == name).expect("a tool of the catalog")
}

pub fn call(name: &str) -> Call {
    tool(name).call(0)
}

pub fn picked() -> Call {
    call("list_invoices")
}

pub fn omitted() -> Call {
    call("get_weather_forecast")
}

pub fn also_omitted() -> Call {
    call("dim_lights")
}
