//! The spend so far after each model call, as SVG.
//!
//! Positions are percentages, so the chart fits any width while its text keeps its size.

use flynn_core::{Amount, Money};
use maud::{Markup, html};

use super::story::{Point, Story};
use super::words;

/// More would be too close to point at, and too many to tab through.
const MOST_POINTS: usize = 40;
/// A ceiling more than this many times the spend would flatten the curve.
const FARTHEST_CEILING: u64 = 4;

#[derive(Clone, Copy)]
enum Unit {
    Money,
    Tokens,
}

impl Unit {
    fn of(self, amount: Amount) -> u64 {
        match self {
            Self::Money => amount.cost.0,
            Self::Tokens => amount.tokens,
        }
    }

    fn label(self, value: u64) -> String {
        match self {
            Self::Money => format!("{:.4}", Money(value)),
            Self::Tokens => words::counted(value, "token"),
        }
    }
}

/// Where calls and amounts fall, in percent from the top left.
struct Scale {
    unit: Unit,
    calls: usize,
    top: u64,
}

impl Scale {
    fn x(&self, calls: usize) -> f64 {
        100.0 * calls as f64 / self.calls as f64
    }

    fn y(&self, value: u64) -> f64 {
        100.0 - 100.0 * value as f64 / self.top as f64
    }

    /// The corners of a curve from the origin.
    fn curve(&self, points: &[Point], amount: fn(&Point) -> Amount) -> String {
        let corners = (1..).zip(points).map(|(call, point)| {
            format!(" {:.2},{:.2}", self.x(call), self.y(self.unit.of(amount(point))))
        });
        format!("0,100{}", corners.collect::<String>())
    }
}

fn spent(point: &Point) -> Amount {
    point.ledger.spent
}

fn at_most(point: &Point) -> Amount {
    point.ledger.spent.plus(point.ledger.unconfirmed)
}

pub fn section(story: &Story) -> Markup {
    let points = &story.spend[..];
    let Some(last) = points.last() else { return html! {} };
    let settings = story.mission.settings();
    let (unit, ceiling) = if settings.model.price.is_some() && at_most(last).cost.0 > 0 {
        (Unit::Money, settings.ceiling.cost.map(|cost| cost.0))
    } else {
        (Unit::Tokens, settings.ceiling.tokens)
    };
    let (most, unconfirmed) = (unit.of(at_most(last)), unit.of(last.ledger.unconfirmed));
    let near = ceiling.filter(|ceiling| *ceiling <= most.saturating_mul(FARTHEST_CEILING));
    let scale = Scale { unit, calls: points.len(), top: most.max(near.unwrap_or(0)).max(1) };
    let spent_curve = scale.curve(points, spent);
    html! {
        section {
            h2 { "Spend" }
            ul.legend {
                li.spent { "spent " (unit.label(unit.of(spent(last)))) }
                @if unconfirmed > 0 { li.unconfirmed { "unconfirmed " (unit.label(unconfirmed)) } }
                @if let Some(ceiling) = ceiling {
                    li.ceiling[near.is_some()] {
                        "ceiling " (unit.label(ceiling)) @if near.is_none() { ", far above" }
                    }
                }
            }
            svg.chart role="group" aria-label="The spend so far, after each model call" {
                svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" {
                    @if unconfirmed > 0 {
                        @let curve = scale.curve(points, at_most);
                        polygon.unconfirmed points={ (curve) " 100,100" } {}
                        polyline.edge points=(curve) {}
                    }
                    polygon.spent points={ (spent_curve) " 100,100" } {}
                    polyline points=(spent_curve) {}
                }
                @if let Some(ceiling) = near {
                    @let y = percent(scale.y(ceiling));
                    line.ceiling x1="0" x2="100%" y1=(y) y2=(y) {}
                }
                @if near != Some(scale.top) { line.top x2="100%" {} }
                text x="0" y="0" dy="16" { (unit.label(scale.top)) }
                text x="0" y="100%" dy="20" { "start" }
                text x="100%" y="100%" dy="20" text-anchor="end" { "model call " (points.len()) }
                (links(points, &scale))
            }
        }
    }
}

/// Evenly spaced points that end with the last. The whole column above and below each is its link.
fn links(points: &[Point], scale: &Scale) -> Markup {
    let stride = points.len().div_ceil(MOST_POINTS).max(1);
    let shown = (1..).zip(points).filter(|(call, _)| (points.len() - call).is_multiple_of(stride));
    html! {
        @for (call, point) in shown {
            @let (x, half) = (scale.x(call), scale.x(stride) / 2.0);
            @let (left, right) = ((x - half).max(0.0), (x + half).min(100.0));
            @let so_far = scale.unit.of(spent(point));
            a href={ "#" (point.seq) } {
                title {
                    "Model call " (call) ", event " (point.seq) ": "
                    (scale.unit.label(so_far)) " so far"
                }
                rect x=(percent(left)) width=(percent(right - left)) height="100%" {}
                circle cx=(percent(x)) cy=(percent(scale.y(so_far))) r="3" {}
            }
        }
    }
}

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}
