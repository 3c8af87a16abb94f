//! A report as the JUnit XML that CI services show.

use std::io::{self, Write};

use flynn_replay::words::inert;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::{Case, Report, Verdict};

const SUITE: &str = "goldens";

impl Report {
    /// Writes it as JUnit XML.
    pub fn write_junit(&self, to: impl Write) -> io::Result<()> {
        let failures = self.count(Verdict::Changed) + self.count(Verdict::NeedsRecording);
        let counts = [
            ("name", SUITE.into()),
            ("tests", self.cases.len().to_string()),
            ("failures", failures.to_string()),
            ("errors", self.count(Verdict::Broken).to_string()),
            ("time", seconds(self.cases.iter().map(|case| case.ms).sum())),
        ];
        let counts = || counts.iter().map(|(name, value): &(_, String)| (*name, value.as_str()));
        let mut xml = Writer::new_with_indent(to, ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.create_element("testsuites").with_attributes(counts()).write_inner_content(|xml| {
            let skipped = self.count(Verdict::Skipped).to_string();
            let suite = xml.create_element("testsuite").with_attributes(counts());
            suite.with_attribute(("skipped", &*skipped)).write_inner_content(|xml| {
                self.cases.iter().try_for_each(|case| write_case(xml, case))?;
                self.rewording().map_or(Ok(()), |line| write_output(xml, &line))
            })?;
            Ok(())
        })?;
        xml.get_mut().write_all(b"\n")
    }
}

fn write_case(xml: &mut Writer<impl Write>, case: &Case) -> io::Result<()> {
    let (name, time) = (inert(&case.name), seconds(case.ms));
    let about = [("classname", SUITE), ("name", &name), ("time", &time)];
    xml.create_element("testcase").with_attributes(about).write_inner_content(|xml| {
        let tag = match case.verdict {
            Verdict::Changed | Verdict::NeedsRecording => "failure",
            Verdict::Broken => "error",
            Verdict::Skipped => "skipped",
            Verdict::Passed | Verdict::Updated => return write_output(xml, &case.message),
        };
        let message = format!("{}: {}", case.verdict.words(), case.message);
        let element = xml.create_element(tag).with_attribute(("message", &*message));
        element.write_text_content(BytesText::new(&case.diff)).map(drop)
    })?;
    Ok(())
}

fn write_output(xml: &mut Writer<impl Write>, text: &str) -> io::Result<()> {
    if !text.is_empty() {
        xml.create_element("system-out").write_text_content(BytesText::new(text))?;
    }
    Ok(())
}

fn seconds(ms: u64) -> String {
    format!("{:.3}", ms as f64 / 1e3)
}
