//! Reads and writes contents and their parts.

use super::keys::{either, spelling};
use crate::conversation::{Call, Image, Message, Role};
use crate::json::{Json, Object, object};
use crate::wire::{Block, Kind, Replay, Reply};

pub(super) const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
const SIGNATURE: [&str; 2] = ["thoughtSignature", "thought_signature"];
/// What Google documents for a call whose signature is lost.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// The API takes a lone part in place of a list.
pub(super) fn parts(content: &Object) -> Vec<Object> {
    match content.get("parts") {
        Some(part) if part.is_object() => vec![part.open()],
        _ => content.objects("parts"),
    }
}

fn read_call(part: &Object) -> Option<Call> {
    let call = part.get(spelling(part, CALL))?.open();
    let arguments = call.get("args").map_or_else(|| "{}".to_owned(), Json::to_string);
    Some(Call { id: call.text("id").into(), name: call.text("name").into(), arguments })
}

pub(super) fn block(raw: Object) -> Block {
    let kind = match read_call(&raw) {
        Some(call) => Kind::Call(call),
        None if raw.flag("thought") == Some(true) => Kind::Reasoning,
        None if raw.has("text") => Kind::Text(raw.text("text").into()),
        None => Kind::Other,
    };
    Block { kind, raw }
}

pub(super) fn read(content: &Object) -> Message {
    let mut message = Message::empty(if content.is("role", "model") { Role::Assistant } else { Role::User });
    let mut texts = Vec::new();
    for part in parts(content) {
        if let Some(signature) = part.get(spelling(&part, SIGNATURE)) {
            message.has_reasoning = true;
            // The Python SDK returns signatures in URL-safe base64.
            message.ids.push(signature.text().trim_end_matches('=').replace('-', "+").replace('_', "/").into());
        }
        if let Some(response) = part.get(spelling(&part, RESPONSE)) {
            let response = response.open();
            let result = response.get("response").map(Json::compact);
            message.answers(response.text("name"), result.as_ref().map_or(0, |result| result.as_str().len()));
            texts.extend(result.map(|result| result.as_str().into()));
        } else if let Some(call) = read_call(&part) {
            message.calls.push(call);
        } else if part.flag("thought") != Some(true) {
            match part.get("text") {
                Some(text) => texts.push(text.text()),
                None => message.attachments.push(part),
            }
        }
    }
    message.set_text(texts);
    message
}

fn image(image: &Image) -> Object {
    match image.inline() {
        Some((media_type, data)) => object! {"inlineData": object! {"mimeType": media_type, "data": data}},
        None => object! {"fileData": object! {"fileUri": image.url()}},
    }
}

pub(super) fn replies(replies: &[Reply]) -> Vec<Json> {
    let part = |reply: &Reply| {
        let Some(call) = &reply.call else { return reply.parts(object! {}, image) };
        let response = object! {"name": &call.name, "response": object! {"output": &reply.text}};
        vec![object! {"functionResponse": if call.id.is_empty() { response } else { response.with("id", &call.id) }}]
    };
    if replies.is_empty() {
        Vec::new()
    } else {
        vec![object! {"role": "user", "parts": replies.iter().flat_map(part).collect::<Json>()}.into()]
    }
}

/// Calls are answered by name and in order, all in one content.
pub(super) fn replay(replay: &Replay) -> Vec<Json> {
    let all_parts = |items: &[Json]| items.iter().flat_map(|item| parts(&item.open())).collect::<Vec<_>>();
    let mut ours = all_parts(replay.results).into_iter();
    let mut theirs = all_parts(replay.following);
    let mut merged = Vec::new();
    for (at, call) in all_parts(replay.answer).iter().filter_map(read_call).enumerate() {
        if replay.hidden_calls.contains(&at) {
            merged.extend(ours.next());
            continue;
        }
        // The client answered a wrapped call under the name inside it.
        let inner_name =
            Json::parse(call.arguments.as_str()).map(|arguments| arguments.open().text("name")).unwrap_or_default();
        let find = |matches: &dyn Fn(&Object) -> bool| theirs.iter().position(|part| matches(&either(part, RESPONSE)));
        let found = find(&|response| !call.id.is_empty() && response.is("id", &call.id))
            .or_else(|| find(&|response| response.is("name", &call.name)))
            .or_else(|| find(&|response| response.is("name", &inner_name)))
            .or_else(|| find(&|response| !response.is_empty()));
        if let Some(part) = found.map(|at| theirs.remove(at)) {
            let mut response = either(&part, RESPONSE).with("name", &call.name);
            if call.id.is_empty() {
                response.remove("id");
            }
            merged.push(part.clone().with(spelling(&part, RESPONSE), response));
        }
    }
    merged.extend(theirs.into_iter().chain(ours));
    let mut items = replay.answer.to_vec();
    items.extend(
        replay.following.first().or(replay.results.first()).map(|first| first.open().with("parts", merged).into()),
    );
    items
}

pub(super) fn with_call_ids(content: Object, ids: &[&str]) -> Json {
    let mut parts = parts(&content);
    for (part, id) in parts.iter_mut().filter(|part| part.has(spelling(part, CALL))).zip(ids) {
        // A model that has issued no id takes none back.
        let call = either(part, CALL);
        if call.has("id") {
            part.set(spelling(part, CALL), if id.is_empty() { call.without("id") } else { call.with("id", *id) });
        }
    }
    content.with("parts", parts).into()
}

pub(super) fn without_signatures(content: Object) -> Option<Json> {
    let mut first_call = true;
    let unsigned = |part: Object| {
        let part = part.without(SIGNATURE[0]).without(SIGNATURE[1]);
        if read_call(&part).is_some() && std::mem::take(&mut first_call) {
            part.with(SIGNATURE[0], NO_SIGNATURE)
        } else {
            part
        }
    };
    let parts: Vec<Object> =
        parts(&content).into_iter().filter(|part| part.flag("thought") != Some(true)).map(unsigned).collect();
    (!parts.is_empty()).then(|| content.with("parts", parts).into())
}
