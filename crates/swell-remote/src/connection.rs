//! The channel to a server, what the server can do, and the rules for time and retries that all calls share.

use std::time::Duration;

use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_types::StatusExt;

use crate::api::capabilities_client::CapabilitiesClient;
use crate::api::digest_function::Value as DigestFunction;
use crate::{Settings, api};

pub const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// gRPC's usual limit on a message is 4 MiB, whatever a server says of batches.
const MAX_BATCH_BYTES: usize = 3 << 20;
/// Below this rate, building here is faster.
const MIN_BYTES_PER_SECOND: usize = 256 << 10;

pub struct Connection {
    pub settings: Settings,
    pub channel: Channel,
    pub batch_bytes: usize,
    pub executes: bool,
    pub takes_results: bool,
}

impl Connection {
    pub async fn open(settings: Settings) -> Result<Connection, Status> {
        let mut endpoint = Endpoint::from(settings.address.clone()).http2_adaptive_window(true);
        if settings.address.scheme_str() == Some("https") {
            let with_tls = endpoint.tls_config(ClientTlsConfig::new().with_native_roots());
            endpoint = with_tls.map_err(|error| Status::from_error(error.into()))?;
        }
        let channel = endpoint.connect_lazy();
        let mut connection = Connection {
            settings,
            channel,
            batch_bytes: MAX_BATCH_BYTES,
            executes: false,
            takes_results: false,
        };
        let capabilities = connection.capabilities().await?;
        let cache = capabilities.cache_capabilities.unwrap_or_default();
        if !cache.digest_functions.is_empty()
            && !cache.digest_functions().any(|it| it == DigestFunction::Sha256)
        {
            return Err(Status::unimplemented("it does not take SHA-256 digests"));
        }
        if let Ok(limit @ 1..) = usize::try_from(cache.max_batch_total_size_bytes) {
            connection.batch_bytes = limit.min(MAX_BATCH_BYTES);
        }
        connection.takes_results = cache.action_cache_update_capabilities.is_some_and(|it| it.update_enabled);
        connection.executes = capabilities.execution_capabilities.is_some_and(|it| it.exec_enabled);
        Ok(connection)
    }

    pub async fn capabilities(&self) -> Result<api::ServerCapabilities, Status> {
        let message = api::GetCapabilitiesRequest { instance_name: self.instance() };
        let ask = async || {
            CapabilitiesClient::new(self.channel.clone())
                .get_capabilities(self.request(message.clone()))
                .await
        };
        Ok(self.call(0, ask).await?.into_inner())
    }

    pub fn instance(&self) -> String {
        self.settings.instance.clone()
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut metadata = MetadataMap::new();
        if let Some((name, value)) = self.settings.header.clone() {
            metadata.insert(name, value);
        }
        Request::from_parts(metadata, Default::default(), message)
    }

    /// Makes a call that moves so many bytes, and again after an error that may pass.
    pub async fn call<T>(
        &self,
        bytes: usize,
        attempt: impl AsyncFn() -> Result<T, Status>,
    ) -> Result<T, Status> {
        let limit = self.settings.patience + Duration::from_secs((bytes / MIN_BYTES_PER_SECOND) as u64);
        let mut failures = 0;
        loop {
            match within(limit, attempt()).await {
                Err(status) => self.pause_after(status, &mut failures).await?,
                done => return done,
            }
        }
    }

    /// Gives the error back if another attempt is not worth the wait.
    pub async fn pause_after(&self, status: Status, failures: &mut u32) -> Result<(), Status> {
        let asked = status.get_details_retry_info().and_then(|info| info.retry_delay);
        // A broken connection has a cause on our side, and any code.
        let may_pass = std::error::Error::source(&status).is_some()
            || matches!(status.code(), Code::Unavailable | Code::Aborted | Code::DataLoss);
        let pause = asked.unwrap_or(FIRST_PAUSE * 4u32.pow(*failures));
        *failures += 1;
        if *failures >= ATTEMPTS || pause > self.settings.patience || !may_pass && asked.is_none() {
            return Err(status);
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    let late = |_| Status::deadline_exceeded(format!("it gave no answer in {} s", limit.as_secs_f32()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// A status that came inside a message.
pub fn check(status: Option<bazel_remote_apis::google::rpc::Status>) -> Result<(), Status> {
    match status.filter(|status| status.code != Code::Ok as i32) {
        Some(status) => {
            let details = prost::Message::encode_to_vec(&status).into();
            Err(Status::with_details(status.code.into(), status.message, details))
        }
        None => Ok(()),
    }
}
