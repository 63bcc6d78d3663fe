//! Work on other machines, if `SWELL_REMOTE` names a server. Whatever goes wrong there is done here.

#[cfg(feature = "remote")]
mod client;
mod job;

#[cfg(feature = "remote")]
pub use self::client::{Client, if_asked};
pub use self::job::{Job, Printed, View, work};

/// Does nothing but say so.
#[cfg(not(feature = "remote"))]
pub enum Client {}

#[cfg(not(feature = "remote"))]
impl Client {
    pub fn run<T>(&self, _: &Job, _: Vec<Vec<u8>>, _: impl FnOnce() -> Option<T>) -> Option<T> {
        match *self {}
    }
}

#[cfg(not(feature = "remote"))]
pub fn if_asked() -> Option<&'static Client> {
    static WARNING: std::sync::Once = std::sync::Once::new();
    if std::env::var_os("SWELL_REMOTE").is_some_and(|url| !url.is_empty()) {
        WARNING.call_once(|| crate::say("warning: building locally: this swell lacks the feature `remote`"));
    }
    None
}
