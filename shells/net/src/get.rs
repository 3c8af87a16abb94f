//! Fetching a URL that the user did not name.

use hyper::Method;
use url::Url;

use crate::client::web_url;
use crate::{Client, Gate, GateError, Hosts, NetError, Reply, Timeouts};

const MAX_REDIRECTS: usize = 10;

/// The headers that follow a redirect to another origin. Any other may be a credential.
const HARMLESS: [&str; 5] = ["accept", "accept-encoding", "accept-language", "range", "user-agent"];

impl Gate {
    /// A GET that follows up to ten redirects, and holds each hop to `hosts`. The timeouts apply
    /// to each hop; the caller bounds how much of the body it reads.
    pub async fn get(
        &self,
        url: &str,
        headers: &[(&'static str, String)],
        hosts: &Hosts,
        timeouts: Timeouts,
    ) -> Result<Reply, GateError> {
        let mut url = web_url(Url::parse(url))?;
        let mut headers = headers.to_vec();
        for _ in 0..=MAX_REDIRECTS {
            let client = Client::within(self, hosts.clone(), &url, timeouts)?;
            let reply = client.send(Method::GET, &url, &headers, Vec::new()).await?;
            let (301..=303 | 307 | 308, Some(location)) =
                (reply.status(), reply.header("location"))
            else {
                return Ok(reply);
            };
            let next = follow(&url, &location)?;
            if next.origin() != url.origin() {
                headers.retain(|(name, _)| HARMLESS.iter().any(|it| it.eq_ignore_ascii_case(name)));
            }
            url = next;
        }
        Err(NetError::Broken(format!("gave up after {MAX_REDIRECTS} redirects")).into())
    }
}

fn follow(from: &Url, location: &str) -> Result<Url, NetError> {
    let refuse = |why: &str| {
        let server = from.origin().ascii_serialization();
        NetError::Broken(format!("cannot follow a redirect from {server}: {why}"))
    };
    let next = web_url(from.join(location)).map_err(|error| refuse(&error.to_string()))?;
    if (from.scheme(), next.scheme()) == ("https", "http") {
        return Err(refuse("it leads from https to http"));
    }
    Ok(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_to_the_web_and_keeps_its_tls() {
        let from = Url::parse("https://user:secret@a.test/x").unwrap();
        assert!(follow(&from, "http://a.test/").is_err());
        assert!(follow(&from, "file:///x").is_err());
        assert_eq!(follow(&from, "//b.test/y").unwrap().as_str(), "https://b.test/y");
    }
}
