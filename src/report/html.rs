//! The report as one page, which runs no script and loads nothing.

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use super::sheet::{amount, counted};
use super::summary::Report;
use super::timeline::{Period, Timeline};
use super::wording::{Headline, METHOD, minute};

const ROWS: usize = 12;

/// Heights are in percent of the chart.
#[derive(Serialize)]
struct Chart {
    period: String,
    /// Of the part above zero.
    above: f64,
    most: String,
    least: Option<String>,
    from: String,
    until: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    saved: f64,
    would_save: f64,
    lost: f64,
}

impl Report {
    pub fn html(&self) -> Result<String, minijinja::Error> {
        let [servers, tools, idle] = self.costliest().map(|table| table.top(ROWS));
        let [missed, keywords] = self.most_missed().map(|table| table.top(ROWS));
        let [measures, silent] = self.verified().map(|table| table.top(ROWS));
        let results = self.input.largest_results().top(ROWS);
        let mcp = self.mcp.iter().flat_map(|mcp| mcp.tables()).map(|table| table.top(ROWS));
        let narrow = [tools, results, idle].into_iter().chain(mcp).chain(self.exceptions());
        let page = context! {
            scope => self.scope(),
            headlines => Serde(self.modes.iter().map(Headline::new).collect::<Vec<_>>()),
            chart => Serde(chart(&self.timeline)),
            conclusion => Serde(self.conclusion()),
            wide => Serde([measures, silent, self.input.parts(), missed, keywords, servers, self.by_model().top(ROWS)]),
            narrow => Serde(narrow.collect::<Vec<_>>()),
            method => METHOD,
        };
        // The name's ending turns escaping on.
        Environment::new().render_named_str("page.html", include_str!("page.html"), page)
    }
}

fn chart(Timeline { period_seconds, periods }: &Timeline) -> Option<Chart> {
    let gain = |period: &Period| period.saved.max(0.0) + period.would_save.max(0.0);
    let loss = |period: &Period| (-period.saved).max(0.0) + (-period.would_save).max(0.0);
    let (most, worst) = (periods.iter().map(gain).fold(0.0, f64::max), periods.iter().map(loss).fold(0.0, f64::max));
    let height = |cost: f64, of: f64| (1e4 * cost.max(0.0) / of.max(1.0)).round() / 100.0;
    let bar = |period: &Period| Bar {
        label: format!(
            "{}: {}, saved {}, in shadow mode {}",
            minute(period.start),
            counted(period.requests, "request"),
            amount(period.saved),
            amount(period.would_save)
        ),
        saved: height(period.saved, most),
        would_save: height(period.would_save, most),
        lost: height(loss(period), worst),
    };
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (seconds, unit) = units.into_iter().find(|(seconds, _)| period_seconds % seconds == 0)?;
    Some(Chart {
        period: counted((period_seconds / seconds) as u64, unit),
        above: 100.0 - height(worst, most + worst),
        most: amount(most),
        least: (worst >= 1.0).then(|| amount(-worst)),
        from: minute(periods.first()?.start),
        until: minute(periods.last()?.start),
        bars: periods.iter().map(bar).collect(),
    })
}
