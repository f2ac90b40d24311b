//! The service and the region that a signature is for.

use std::sync::LazyLock;

use regex::Regex;

const RUNTIME: &str = "bedrock";
const MANTLE: &str = "bedrock-mantle";
const REGION: &str = r"[a-z]+(?:-[a-z]+)+-\d+";

static HOST: LazyLock<Regex> = LazyLock::new(|| {
    let domains = r"amazonaws\.com(?:\.cn)?|api\.aws";
    let pattern =
        format!(r"^(?:vpce-[\w-]+\.)?bedrock-(runtime|mantle)(?:-fips)?\.({REGION})\.(?:vpce\.)?(?:{domains})$");
    Regex::new(&pattern).expect("a valid pattern")
});
static WHOLE_REGION: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{REGION}$")).expect("a valid pattern"));

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Scope {
    pub(super) service: &'static str,
    pub(super) region: String,
}

impl Scope {
    /// `None` unless `host` is one of Bedrock's own.
    pub fn of_host(host: &str) -> Option<Self> {
        let found = HOST.captures(host)?;
        Some(Self { service: if &found[1] == "mantle" { MANTLE } else { RUNTIME }, region: found[2].to_owned() })
    }

    /// The scope that a client signed for; `None` unless that is Bedrock's.
    pub fn claimed(service: &str, region: &str) -> Option<Self> {
        let service = [RUNTIME, MANTLE].into_iter().find(|known| *known == service)?;
        WHOLE_REGION.is_match(region).then(|| Self { service, region: region.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bedrocks_hosts_have_a_scope() {
        let table = [
            ("bedrock-runtime.us-east-1.amazonaws.com", Some((RUNTIME, "us-east-1"))),
            ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", Some((RUNTIME, "us-gov-west-1"))),
            ("vpce-0a1-b2.bedrock-runtime.eu-central-1.vpce.amazonaws.com", Some((RUNTIME, "eu-central-1"))),
            ("bedrock-mantle.us-west-2.api.aws", Some((MANTLE, "us-west-2"))),
            ("bedrock-runtime.us-east-1.amazonaws.com.example", None),
            ("bedrock-runtime.s3-us-west-2.amazonaws.com", None),
            ("sts.us-east-1.amazonaws.com", None),
        ];
        for (host, expected) in table {
            let scope = Scope::of_host(host);
            assert_eq!(scope.as_ref().map(|scope| (scope.service, &*scope.region)), expected, "{host}");
        }
    }
}
