//! What the verifier said of the record, tier by tier.

use flynn_verify::{Report, Tier, Verdict};
use maud::{Markup, html};

pub fn section(report: Option<&Report>, key_is_trusted: bool) -> Markup {
    html! {
        section {
            h2 { "Record" }
            @match report {
                Some(report) => (findings(report, key_is_trusted)),
                None => p.muted { "The record was not verified for this page." },
            }
        }
    }
}

fn findings(report: &Report, key_is_trusted: bool) -> Markup {
    html! {
        @if report.failure().is_some() {
            p.bad { strong { "The record is NOT VERIFIED." } }
        } @else if key_is_trusted {
            p.good { strong { "The record is verified, and signed by a trusted key." } }
        }
        @if report.signed.is_some() && !key_is_trusted {
            p.warn {
                strong { "The file is whole, but its signer was not checked." }
                " Anyone could have made it."
            }
        }
        dl.tiers {
            @for tier in Tier::ALL {
                dt { (name(tier)) }
                dd { (verdict(report.verdict(tier))) }
            }
        }
        @if let Some(signed) = &report.signed {
            details {
                summary { "Signature" }
                dl.arguments {
                    dt { "stream" } dd { (signed.checkpoint.origin) }
                    dt { "root" } dd { (hex::encode(signed.checkpoint.root)) }
                    dt { "key" } dd { (signed.key) }
                }
            }
        }
    }
}

fn name(tier: Tier) -> &'static str {
    match tier {
        Tier::Integrity => "Integrity",
        Tier::Governance => "Governance",
        Tier::Budget => "Budget",
        Tier::GroundTruth => "Ground truth",
    }
}

fn verdict(verdict: &Verdict) -> Markup {
    html! {
        @match verdict {
            Verdict::Passed { message } => { strong.good { "ok" } " " (message) }
            Verdict::Skipped { message } => span.muted { (message) },
            Verdict::Failed(failure) => {
                strong.bad { "failed" } " " code { (failure.code) }
                @if let Some(seq) = failure.seq { " at " a href={ "#" (seq) } { "event " (seq) } }
                ": " (failure.message)
            }
        }
    }
}
