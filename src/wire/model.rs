//! What a model's name says of it.

/// The first version in a model's name after `family`: `claude-opus-4-5-20251101` is (4, 5).
pub(super) fn version(model: &str, family: &str) -> Option<(u32, u32)> {
    let (_, rest) = model.split_once(family)?;
    let mut parts =
        rest.split(['-', '.', '@', '[', ':']).skip_while(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    let major = parts.next()?.parse().ok()?;
    // A date may follow the major version.
    Some((major, parts.next().filter(|part| part.len() <= 2).and_then(|part| part.parse().ok()).unwrap_or(0)))
}

/// Proxies strip `additionalProperties` on the way to Gemini.
pub(super) fn is_gemini(model: &str) -> bool {
    model.to_ascii_lowercase().contains("gemini")
}

/// Claude does so from 5.1 on, also where a proxy serves it in another format.
pub(super) fn signs_prefix(model: &str) -> bool {
    version(model, "claude").is_some_and(|version| version >= (5, 1))
}

/// OpenAI's `o3` and the like, and every GPT.
pub(super) fn is_openais(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    name.starts_with("gpt-") || name.strip_prefix('o').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// The hosted models do. Any other name may be that of an open model, whose template can insist on alternation.
pub(super) fn takes_roles_in_any_order(model: &str) -> bool {
    is_openais(model) || is_gemini(model) || model.to_ascii_lowercase().contains("claude")
}
