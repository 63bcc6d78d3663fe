//! The server's store of blobs. Small ones travel in batches, and the others as streams.

use std::collections::HashMap;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{ReadRequest, WriteRequest};
use tonic::Status;
use tonic::codegen::tokio_stream;
use tonic::transport::Channel;

use crate::action::Blob;
use crate::api::content_addressable_storage_client::ContentAddressableStorageClient;
use crate::connection::{Connection, check};
use crate::{api, digest};

/// What a blob's digest and framing add to a message, at most.
const ENTRY_BYTES: usize = 128;
const CHUNK_BYTES: usize = 1 << 20;
/// The limit on an input of swell. Nothing that it makes is larger.
const MAX_BLOB_BYTES: usize = 2 << 30;

impl Connection {
    /// Sends those that the server lacks.
    pub async fn upload(&self, blobs: impl IntoIterator<Item = &Blob>) -> Result<(), Status> {
        let blobs = blobs.into_iter().filter(|blob| !blob.bytes.is_empty());
        let mut blobs: HashMap<_, _> = blobs.map(|blob| (blob.digest.clone(), blob)).collect();
        let digests = Vec::from_iter(blobs.keys().cloned());
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for digests in digests.chunks((self.batch_bytes / ENTRY_BYTES).max(1)) {
            for blob in self.missing(digests).await?.iter().filter_map(|digest| blobs.remove(digest)) {
                let bytes = blob.bytes.len() + ENTRY_BYTES;
                if bytes > self.batch_bytes {
                    self.call(bytes, async || self.write_stream(blob).await).await?;
                    continue;
                }
                if batch_bytes + bytes > self.batch_bytes {
                    self.call(batch_bytes, async || self.write_batch(&batch).await).await?;
                    (batch, batch_bytes) = (Vec::new(), 0);
                }
                batch.push(blob);
                batch_bytes += bytes;
            }
        }
        if batch.is_empty() {
            Ok(())
        } else {
            self.call(batch_bytes, async || self.write_batch(&batch).await).await
        }
    }

    /// Gives only bytes that have this digest.
    pub async fn download(&self, wanted: &api::Digest) -> Result<Vec<u8>, Status> {
        let size = usize::try_from(wanted.size_bytes).ok().filter(|&size| size <= MAX_BLOB_BYTES);
        let size = size.ok_or_else(|| Status::out_of_range("it names a blob of more than 2 GiB"))?;
        let read = async || {
            let bytes = match size {
                0 => Vec::new(),
                _ if size + ENTRY_BYTES <= self.batch_bytes => self.read_batch(wanted).await?,
                _ => self.read_stream(wanted, size).await?,
            };
            if digest(&bytes) != *wanted {
                return Err(Status::data_loss("it sent bytes that do not match their digest"));
            }
            Ok(bytes)
        };
        self.call(size, read).await
    }

    fn store(&self) -> ContentAddressableStorageClient<Channel> {
        ContentAddressableStorageClient::new(self.channel.clone())
    }

    async fn missing(&self, digests: &[api::Digest]) -> Result<Vec<api::Digest>, Status> {
        let message = api::FindMissingBlobsRequest {
            instance_name: self.instance(),
            blob_digests: digests.to_vec(),
            ..Default::default()
        };
        let ask = async || self.store().find_missing_blobs(self.request(message.clone())).await;
        Ok(self.call(digests.len() * ENTRY_BYTES, ask).await?.into_inner().missing_blob_digests)
    }

    async fn write_batch(&self, blobs: &[&Blob]) -> Result<(), Status> {
        let entry = |blob: &&Blob| api::batch_update_blobs_request::Request {
            digest: Some(blob.digest.clone()),
            data: blob.bytes.to_vec(),
            ..Default::default()
        };
        let message = api::BatchUpdateBlobsRequest {
            instance_name: self.instance(),
            requests: blobs.iter().map(entry).collect(),
            ..Default::default()
        };
        let answer = self.store().batch_update_blobs(self.request(message)).await?.into_inner();
        answer.responses.into_iter().try_for_each(|response| check(response.status))
    }

    async fn read_batch(&self, digest: &api::Digest) -> Result<Vec<u8>, Status> {
        let message = api::BatchReadBlobsRequest {
            instance_name: self.instance(),
            digests: vec![digest.clone()],
            ..Default::default()
        };
        let answer = self.store().batch_read_blobs(self.request(message)).await?.into_inner();
        let response = answer.responses.into_iter().next().unwrap_or_default();
        check(response.status).map(|()| response.data)
    }

    async fn write_stream(&self, blob: &Blob) -> Result<(), Status> {
        let name = self.resource(&format!("uploads/{}/blobs", uuid::Uuid::new_v4()), &blob.digest);
        let bytes = blob.bytes.clone();
        let chunks = (0..bytes.len()).step_by(CHUNK_BYTES).map(move |start| {
            let end = bytes.len().min(start + CHUNK_BYTES);
            WriteRequest {
                resource_name: name.clone(),
                write_offset: start as i64,
                finish_write: end == bytes.len(),
                data: bytes[start..end].to_vec(),
            }
        });
        let mut client = ByteStreamClient::new(self.channel.clone());
        let answer = client.write(self.request(tokio_stream::iter(chunks))).await?.into_inner();
        if answer.committed_size != blob.digest.size_bytes {
            return Err(Status::data_loss("it stored only part of a blob"));
        }
        Ok(())
    }

    async fn read_stream(&self, digest: &api::Digest, size: usize) -> Result<Vec<u8>, Status> {
        let message = ReadRequest { resource_name: self.resource("blobs", digest), ..Default::default() };
        let mut client = ByteStreamClient::new(self.channel.clone());
        let (mut stream, mut bytes) = (client.read(self.request(message)).await?.into_inner(), Vec::new());
        while bytes.len() <= size
            && let Some(chunk) = stream.message().await?
        {
            bytes.extend(chunk.data);
        }
        Ok(bytes)
    }

    fn resource(&self, kind: &str, digest: &api::Digest) -> String {
        let name = format!("{}/{kind}/{}/{}", self.settings.instance, digest.hash, digest.size_bytes);
        name.trim_start_matches('/').into()
    }
}
