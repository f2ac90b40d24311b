//! Handlers for the travel registry, over made-up data.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolsieve::registry::{Entry, HandlerError, Invocation, Registry};

static DATA: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("data.json")).expect("valid JSON"));

type Outcome = Result<Value, HandlerError>;

/// The tools and agents come from the file, and the handlers from here.
pub fn registry() -> Result<Registry, toolsieve::Error> {
    Registry::builder()
        .file(concat!(env!("CARGO_MANIFEST_DIR"), "/registry/travel.toml"))
        .entry(Entry::matching("{search,get}_*").with_handler(look_up))
        .entry(Entry::matching("{book_hotel,reserve_table}").with_handler(book))
        .entry(Entry::matching("plan_itinerary").with_handler(plan))
        .entry(Entry::matching("convert_currency").with_handler(convert))
        .build()
}

/// The rows of `table` that agree with the arguments that they have a column for.
fn rows(table: &str, arguments: &Map<String, Value>) -> Vec<Value> {
    let agrees = |row: &Value, key: &str, wanted: &Value| match (row[key].as_str(), wanted.as_str()) {
        _ if key == "max_price" => row["yuan"].as_f64() <= wanted.as_f64(),
        (Some(cell), Some(wanted)) => cell.to_lowercase().contains(&wanted.to_lowercase()),
        _ => true,
    };
    let all = DATA[table].as_array().into_iter().flatten();
    all.filter(|row| arguments.iter().all(|(key, wanted)| agrees(row, key, wanted))).cloned().collect()
}

async fn look_up(call: Invocation) -> Outcome {
    match rows(call.tool(), &call.arguments()?) {
        found if found.is_empty() => Err("nothing found; the sample data is about Chengdu and Chongqing".into()),
        found => Ok(found.into()),
    }
}

/// How many bookings this conversation has made.
#[derive(Clone, Default)]
struct Bookings(u32);

async fn book(call: Invocation) -> Outcome {
    let table = if call.tool() == "book_hotel" { "search_hotels" } else { "search_restaurants" };
    let place = rows(table, &call.arguments()?).pop().ok_or("there is no such place; search first")?;
    let number = call.state().update(|Bookings(count)| {
        *count += 1;
        *count
    });
    Ok(json!({"confirmation": format!("SAMPLE-{number}"), "place": place}))
}

async fn plan(call: Invocation) -> Outcome {
    const YUAN_A_DAY: u64 = 450;
    let arguments: Map<String, Value> = call.arguments()?;
    let days = arguments["days"].as_u64().unwrap_or(1).min(30);
    let sights = rows("search_attractions", &arguments).into_iter().take(days as usize).collect::<Vec<_>>();
    let cost = days * YUAN_A_DAY + sights.iter().filter_map(|sight| sight["yuan"].as_u64()).sum::<u64>();
    let within_budget = arguments.get("budget").and_then(Value::as_u64).map(|budget| cost <= budget);
    Ok(json!({"one_sight_a_day": sights, "yuan_without_travel": cost, "within_budget": within_budget}))
}

async fn convert(call: Invocation) -> Outcome {
    #[derive(Deserialize)]
    struct Exchange {
        amount: f64,
        from: String,
        to: String,
    }
    let Exchange { amount, from, to } = call.arguments()?;
    let rate = |code: &str| DATA["yuan_per_unit"][code.to_uppercase()].as_f64().ok_or(format!("no rate for {code}"));
    Ok(json!({"amount": (100.0 * amount * rate(&from)? / rate(&to)?).round() / 100.0, "currency": to}))
}
