//! A server in memory, which keeps to the API's limits and has the faults that a test gives it.
//! Its worker joins the input files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use bazel_remote_apis::google::bytestream::byte_stream_server::{ByteStream, ByteStreamServer};
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::{bytestream, protobuf, rpc};
use prost::Message;
use tonic::codegen::tokio_stream::{Iter, iter};
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status, Streaming, async_trait};

use crate::api::action_cache_server::{ActionCache, ActionCacheServer};
use crate::api::capabilities_server::{Capabilities, CapabilitiesServer};
use crate::api::content_addressable_storage_server::{
    ContentAddressableStorage, ContentAddressableStorageServer,
};
use crate::api::execution_server::{Execution, ExecutionServer};
use crate::api::*;
use crate::{OUTPUT, digest};

pub const BATCH_BYTES: usize = 4096;

type Answer<T> = Result<Response<T>, Status>;
type Stream<T> = Iter<std::vec::IntoIter<Result<T, Status>>>;

#[derive(Default)]
pub struct State {
    /// By hash.
    pub blobs: HashMap<String, Vec<u8>>,
    pub results: HashMap<String, ActionResult>,
    pub received_bytes: usize,
    pub executions: usize,
    pub only_caches: bool,
    pub token: Option<&'static str>,
    /// The next calls get these.
    pub errors: Vec<Status>,
    /// So many executions find the store emptied.
    pub evictions: usize,
    /// The stream of `Execute` ends before the result.
    pub drops_streams: bool,
}

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

impl Server {
    /// Gives its URL.
    pub fn start(&self) -> String {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap() });
        let url = format!("grpc://{}/main", incoming.local_addr().unwrap());
        let services = tonic::transport::Server::builder()
            .add_service(CapabilitiesServer::new(self.clone()))
            .add_service(ActionCacheServer::new(self.clone()))
            .add_service(ContentAddressableStorageServer::new(self.clone()))
            .add_service(ByteStreamServer::new(self.clone()))
            .add_service(ExecutionServer::new(self.clone()));
        std::thread::spawn(move || {
            runtime.block_on(services.serve_with_incoming(incoming.with_nodelay(Some(true))))
        });
        url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn admit<T>(&self, request: Request<T>) -> Result<T, Status> {
        let given = request.metadata().get("authorization").map(|value| value.to_str().unwrap());
        if given != self.state().token {
            return Err(Status::unauthenticated(format!("{given:?} is not known")));
        }
        self.state().errors.pop().map_or(Ok(request.into_inner()), Err)
    }

    fn receive(&self, bytes: Vec<u8>) {
        self.state().received_bytes += bytes.len();
        self.state().blobs.insert(digest(&bytes).hash, bytes);
    }

    fn blob(&self, digest: Option<Digest>, code: Code) -> Result<Vec<u8>, Status> {
        if digest == Some(crate::digest(b"")) {
            return Ok(Vec::new());
        }
        self.state().blobs.get(&digest.unwrap().hash).cloned().ok_or(Status::new(code, "a blob is missing"))
    }

    fn finished(&self, name: String) -> Operation {
        let response =
            ExecuteResponse { result: self.state().results.get(&name).cloned(), ..Default::default() };
        let response = protobuf::Any { value: response.encode_to_vec(), ..Default::default() };
        Operation { name, metadata: None, done: true, result: Some(operation::Result::Response(response)) }
    }
}

fn stream<T>(items: impl IntoIterator<Item = T>) -> Answer<Stream<T>> {
    Ok(Response::new(iter(Vec::from_iter(items.into_iter().map(Ok)))))
}

fn unused<T>() -> Answer<T> {
    Err(Status::unimplemented("the client has no use for this"))
}

#[async_trait]
impl Capabilities for Server {
    async fn get_capabilities(&self, request: Request<GetCapabilitiesRequest>) -> Answer<ServerCapabilities> {
        assert_eq!(self.admit(request)?.instance_name, "main");
        let cache = CacheCapabilities {
            max_batch_total_size_bytes: BATCH_BYTES as i64,
            action_cache_update_capabilities: Some(ActionCacheUpdateCapabilities { update_enabled: true }),
            ..Default::default()
        };
        let execution =
            ExecutionCapabilities { exec_enabled: !self.state().only_caches, ..Default::default() };
        Ok(Response::new(ServerCapabilities {
            cache_capabilities: Some(cache),
            execution_capabilities: Some(execution),
            ..Default::default()
        }))
    }
}

#[async_trait]
impl ActionCache for Server {
    async fn get_action_result(&self, request: Request<GetActionResultRequest>) -> Answer<ActionResult> {
        let action = self.admit(request)?.action_digest.unwrap();
        self.state().results.get(&action.hash).cloned().map(Response::new).ok_or(Status::not_found(""))
    }

    async fn update_action_result(
        &self,
        request: Request<UpdateActionResultRequest>,
    ) -> Answer<ActionResult> {
        let request = self.admit(request)?;
        self.blob(request.action_digest.clone(), Code::FailedPrecondition)?;
        self.state().results.insert(request.action_digest.unwrap().hash, request.action_result.unwrap());
        Ok(Response::new(ActionResult::default()))
    }
}

#[async_trait]
impl Execution for Server {
    type ExecuteStream = Stream<Operation>;
    type WaitExecutionStream = Stream<Operation>;

    async fn execute(&self, request: Request<ExecuteRequest>) -> Answer<Stream<Operation>> {
        let action_digest = self.admit(request)?.action_digest.unwrap();
        if self.state().evictions > 0 {
            self.state().evictions -= 1;
            self.state().blobs.clear();
        }
        let input = |digest| self.blob(digest, Code::FailedPrecondition);
        let action = Action::decode(&*input(Some(action_digest.clone()))?).unwrap();
        let folder = Directory::decode(&*input(action.input_root_digest)?).unwrap();
        let files: Vec<_> =
            folder.files.into_iter().map(|file| input(file.digest)).collect::<Result<_, _>>()?;
        let (output, name) = (files.concat(), action_digest.hash);
        let file = OutputFile { path: OUTPUT.into(), digest: Some(digest(&output)), ..Default::default() };
        self.state().blobs.insert(digest(&output).hash, output);
        self.state()
            .results
            .insert(name.clone(), ActionResult { output_files: vec![file], ..Default::default() });
        self.state().executions += 1;
        let updates = [Operation { name: name.clone(), ..Default::default() }, self.finished(name)];
        stream(updates.into_iter().take(if self.state().drops_streams { 1 } else { 2 }))
    }

    async fn wait_execution(&self, request: Request<WaitExecutionRequest>) -> Answer<Stream<Operation>> {
        stream([self.finished(self.admit(request)?.name)])
    }
}

#[async_trait]
impl ByteStream for Server {
    type ReadStream = Stream<bytestream::ReadResponse>;

    async fn read(&self, request: Request<bytestream::ReadRequest>) -> Answer<Self::ReadStream> {
        let name = self.admit(request)?.resource_name;
        let ["main", "blobs", hash, _] = Vec::from_iter(name.split('/'))[..] else { panic!("{name}") };
        let bytes = self.blob(Some(Digest { hash: hash.into(), size_bytes: 0 }), Code::NotFound)?;
        stream(bytes.chunks(1 << 16).map(|data| bytestream::ReadResponse { data: data.into() }))
    }

    async fn write(
        &self,
        request: Request<Streaming<bytestream::WriteRequest>>,
    ) -> Answer<bytestream::WriteResponse> {
        let (mut chunks, mut bytes) = (self.admit(request)?, Vec::new());
        loop {
            let chunk = chunks.message().await?.unwrap();
            assert_eq!(chunk.write_offset, bytes.len() as i64);
            bytes.extend(chunk.data);
            if chunk.finish_write {
                let Digest { hash, size_bytes } = digest(&bytes);
                assert!(chunk.resource_name.starts_with("main/uploads/"));
                assert!(chunk.resource_name.ends_with(&format!("/blobs/{hash}/{size_bytes}")));
                self.receive(bytes);
                return Ok(Response::new(bytestream::WriteResponse { committed_size: size_bytes }));
            }
        }
    }

    async fn query_write_status(
        &self,
        _: Request<bytestream::QueryWriteStatusRequest>,
    ) -> Answer<bytestream::QueryWriteStatusResponse> {
        unused()
    }
}

#[async_trait]
impl ContentAddressableStorage for Server {
    type GetTreeStream = Stream<GetTreeResponse>;
    type GetChunkMappingStream = Stream<GetChunkMappingResponse>;

    async fn find_missing_blobs(
        &self,
        request: Request<FindMissingBlobsRequest>,
    ) -> Answer<FindMissingBlobsResponse> {
        let mut missing_blob_digests = self.admit(request)?.blob_digests;
        missing_blob_digests.retain(|digest| !self.state().blobs.contains_key(&digest.hash));
        Ok(Response::new(FindMissingBlobsResponse { missing_blob_digests }))
    }

    async fn batch_update_blobs(
        &self,
        request: Request<BatchUpdateBlobsRequest>,
    ) -> Answer<BatchUpdateBlobsResponse> {
        let blobs = self.admit(request)?.requests;
        assert!(blobs.iter().map(|blob| blob.data.len()).sum::<usize>() <= BATCH_BYTES);
        blobs.into_iter().for_each(|blob| self.receive(blob.data));
        Ok(Response::new(BatchUpdateBlobsResponse::default()))
    }

    async fn batch_read_blobs(
        &self,
        request: Request<BatchReadBlobsRequest>,
    ) -> Answer<BatchReadBlobsResponse> {
        let digests = self.admit(request)?.digests;
        assert!(digests.iter().map(|digest| digest.size_bytes).sum::<i64>() <= BATCH_BYTES as i64);
        let read = |digest| {
            let data = self.blob(Some(digest), Code::NotFound);
            let status =
                data.as_ref().err().map(|it| rpc::Status { code: it.code().into(), ..Default::default() });
            batch_read_blobs_response::Response {
                data: data.unwrap_or_default(),
                status,
                ..Default::default()
            }
        };
        Ok(Response::new(BatchReadBlobsResponse { responses: digests.into_iter().map(read).collect() }))
    }

    async fn get_tree(&self, _: Request<GetTreeRequest>) -> Answer<Self::GetTreeStream> {
        unused()
    }

    async fn split_blob(&self, _: Request<SplitBlobRequest>) -> Answer<SplitBlobResponse> {
        unused()
    }

    async fn get_chunk_mapping(
        &self,
        _: Request<GetChunkMappingRequest>,
    ) -> Answer<Self::GetChunkMappingStream> {
        unused()
    }

    async fn splice_blob(&self, _: Request<SpliceBlobRequest>) -> Answer<SpliceBlobResponse> {
        unused()
    }

    async fn register_chunk_mapping(
        &self,
        _: Request<Streaming<RegisterChunkMappingRequest>>,
    ) -> Answer<RegisterChunkMappingResponse> {
        unused()
    }
}
