//! Which server to use, and how.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue};
use tonic::transport::Uri;

/// Each scheme, and the one that it stands for.
const SCHEMES: [(&str, &str); 4] =
    [("grpc", "http"), ("grpcs", "https"), ("http", "http"), ("https", "https")];

/// No error here repeats what it was given, since that may be a secret.
#[derive(Clone)]
pub struct Settings {
    pub(crate) address: Uri,
    pub(crate) instance: String,
    pub(crate) header: Option<(AsciiMetadataKey, AsciiMetadataValue)>,
    /// What a worker must have, by name.
    pub(crate) platform: BTreeMap<String, String>,
    /// For an answer that needs no work.
    pub(crate) patience: Duration,
    /// For one action, with its time in the queue.
    pub(crate) timeout: Duration,
}

impl Settings {
    /// The URL's path names the instance.
    pub fn new(url: &str) -> Result<Settings, &'static str> {
        const FORM: &str = "it is not a URL such as grpc://HOST:PORT or grpcs://HOST:PORT/INSTANCE";
        let url: Uri = url.trim().parse().map_err(|_| FORM)?;
        let (_, scheme) = SCHEMES.into_iter().find(|row| url.scheme_str() == Some(row.0)).ok_or(FORM)?;
        let authority = url.authority().ok_or(FORM)?;
        if authority.as_str().contains('@') || url.query().is_some() {
            return Err("credentials go in a header, not in the URL");
        }
        Ok(Settings {
            address: format!("{scheme}://{authority}").parse().map_err(|_| FORM)?,
            instance: url.path().trim_matches('/').into(),
            header: None,
            platform: BTreeMap::new(),
            patience: Duration::from_secs(5),
            timeout: Duration::from_secs(900),
        })
    }

    /// Takes `NAME: VALUE`, or `NAME=VALUE` as Bazel does.
    pub fn set_header(&mut self, header: &str) -> Result<(), &'static str> {
        const FORM: &str = "it is not a header such as `authorization: Bearer TOKEN`";
        let (name, value) = header.split_once([':', '=']).ok_or(FORM)?;
        let mut value: AsciiMetadataValue = value.trim().parse().map_err(|_| FORM)?;
        value.to_str().map_err(|_| FORM)?;
        value.set_sensitive(true);
        self.header = Some((name.trim().parse().map_err(|_| FORM)?, value));
        Ok(())
    }

    /// Takes `NAME=VALUE,...`.
    pub fn set_platform(&mut self, properties: &str) -> Result<(), &'static str> {
        for property in properties.split(',') {
            let (name, value) =
                property.split_once('=').ok_or("it is not a list such as NAME=VALUE,NAME=VALUE")?;
            self.platform.insert(name.trim().into(), value.trim().into());
        }
        Ok(())
    }

    pub fn set_timeout(&mut self, seconds: &str) -> Result<(), &'static str> {
        let seconds: NonZero<u32> = seconds.trim().parse().map_err(|_| "it is not a number of seconds")?;
        self.timeout = Duration::from_secs(seconds.get().into());
        Ok(())
    }

    /// The host and the port.
    pub fn server(&self) -> &str {
        self.address.authority().map_or("", |authority| authority.as_str())
    }

    /// Makes a server's words fit to show. It may quote the credentials that it turns down.
    pub(crate) fn redact(&self, text: &str) -> String {
        let value = self.header.as_ref().and_then(|(_, value)| value.to_str().ok()).unwrap_or_default();
        let text = value.split_whitespace().fold(text.to_string(), |text, word| text.replace(word, "***"));
        text.replace(|c: char| c.is_control() && c != '\n', " ")
    }
}
