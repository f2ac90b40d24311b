//! Finds the tools that a model asked for, by name, near miss or description.

use super::{Evidence, Query, Selector};

const NEAR_MISS: f64 = 0.8;
const MAX_MATCHES: usize = 4;
const LIKELY: f32 = 0.03;

fn letters(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Selector {
    /// The few tools that a model may mean by `wish`: a name, a misspelt name or a description.
    pub fn find(&self, wish: &str) -> Vec<&crate::Tool> {
        self.find_with(wish, Evidence::ALL).into_iter().map(|at| &**self.catalog.at(at)).collect()
    }

    pub(crate) fn find_with(&self, wish: &str, evidence: Evidence) -> Vec<usize> {
        let wish = wish.trim();
        if let Some(found) = self.by_name(wish) {
            return found;
        }
        let listed: Vec<_> = wish.split([',', '，', '、', ';']).map(|name| self.by_name(name.trim())).collect();
        if listed.len() > 1 && listed.iter().all(Option::is_some) {
            return listed.into_iter().flatten().flatten().collect();
        }
        let selection = self.select_with(&Query::of(wish), evidence);
        let ranked = selection
            .picks
            .iter()
            .filter(|pick| !self.always.iter().any(|(at, reason)| *at == pick.position && *reason == pick.reason));
        ranked
            .enumerate()
            .take_while(|(rank, pick)| *rank < MAX_MATCHES && (*rank == 0 || pick.confidence >= LIKELY))
            .map(|(_, pick)| pick.position)
            .collect()
    }

    /// The tools with that name, or nearly that name.
    pub(crate) fn by_name(&self, wish: &str) -> Option<Vec<usize>> {
        const MAX_NAME_BYTES: usize = 200;
        if let Some(exact) = self.catalog.position(wish) {
            return Some(vec![exact]);
        }
        let wanted = Some(letters(wish.trim_start_matches("functions.")))
            .filter(|wanted| !wanted.is_empty() && wanted.len() <= MAX_NAME_BYTES)?;
        let names: Vec<String> = self.catalog.tools().map(|tool| letters(&tool.name)).collect();
        let is_identifier = !wish.contains(' ');
        let closeness: [&dyn Fn(&str) -> f64; 3] = [
            &|name| f64::from(name == wanted),
            // Clients put a server's name before a tool's, and models leave it out.
            &|name| f64::from(is_identifier && wanted.len() >= 6 && name.ends_with(&wanted)),
            &|name| if is_identifier { strsim::normalized_damerau_levenshtein(name, &wanted) } else { 0.0 },
        ];
        closeness.iter().find_map(|closeness| {
            let mut close: Vec<_> =
                names.iter().map(|name| closeness(name)).enumerate().filter(|(_, close)| *close >= NEAR_MISS).collect();
            close.sort_by(|a, b| b.1.total_cmp(&a.1));
            (!close.is_empty()).then(|| close.into_iter().take(MAX_MATCHES).map(|(at, _)| at).collect())
        })
    }
}
