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
