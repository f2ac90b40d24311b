//! Passes over valid JSON text that need no recursion, however deep it nests.

/// Splits the text into whole strings, quotes included, and the runs between them.
fn runs(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let end = if *bytes.first()? == b'"' {
            let mut at = 1;
            loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                if bytes[at] == b'"' {
                    break at + 1;
                }
                at += 2;
            }
        } else {
            memchr::memchr(b'"', bytes).unwrap_or(bytes.len())
        };
        let run;
        (run, rest) = rest.split_at(end);
        Some(run)
    })
}

pub(super) fn compact(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for run in runs(text) {
        if !run.starts_with('"') {
            out.extend(run.split_ascii_whitespace());
        } else if run.contains("\\u")
            && let Ok(plain) = serde_json::from_str::<String>(run).and_then(|text| serde_json::to_string(&text))
        {
            out.push_str(&plain);
        } else {
            out.push_str(run);
        }
    }
    out
}

pub(super) fn depth(text: &str) -> usize {
    let (mut level, mut deepest) = (0usize, 0);
    for byte in runs(text).filter(|run| !run.starts_with('"')).flat_map(str::bytes) {
        match byte {
            b'{' | b'[' => level += 1,
            b'}' | b']' => level = level.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}

/// About how many values the text holds, at all levels.
#[cfg(feature = "turn")]
pub(crate) fn count_values(text: &str) -> usize {
    runs(text).filter(|run| !run.starts_with('"')).map(|run| memchr::memchr_iter(b',', run.as_bytes()).count()).sum()
}
