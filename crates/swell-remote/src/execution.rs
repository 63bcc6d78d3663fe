//! The results of actions: from the cache, from a worker, or from here.

use bazel_remote_apis::google::longrunning::{Operation, operation};
use prost::Message;
use tonic::{Code, Status, Streaming};

use crate::action::{Action, Blob, OUTPUT};
use crate::api::action_cache_client::ActionCacheClient;
use crate::api::execution_client::ExecutionClient;
use crate::api::{self, ActionResult};
use crate::connection::{Connection, check, within};

impl Connection {
    pub async fn cached_result(&self, action: &Action) -> Result<Option<ActionResult>, Status> {
        let message = api::GetActionResultRequest {
            instance_name: self.instance(),
            action_digest: Some(action.action.digest.clone()),
            ..Default::default()
        };
        let ask = async || {
            ActionCacheClient::new(self.channel.clone())
                .get_action_result(self.request(message.clone()))
                .await
        };
        match self.call(0, ask).await {
            Err(status) if status.code() == Code::NotFound => Ok(None),
            answer => Ok(Some(answer?.into_inner())),
        }
    }

    pub async fn store_result(&self, action: &Action, output: Blob) -> Result<(), Status> {
        self.upload([&action.action, &action.command, &output]).await?;
        let file = api::OutputFile { path: OUTPUT.into(), digest: Some(output.digest), ..Default::default() };
        let message = api::UpdateActionResultRequest {
            instance_name: self.instance(),
            action_digest: Some(action.action.digest.clone()),
            action_result: Some(ActionResult { output_files: vec![file], ..Default::default() }),
            ..Default::default()
        };
        let tell = async || {
            ActionCacheClient::new(self.channel.clone())
                .update_action_result(self.request(message.clone()))
                .await
        };
        self.call(0, tell).await.map(drop)
    }

    pub async fn output(&self, result: &ActionResult) -> Result<Vec<u8>, Status> {
        let file = result.output_files.iter().find(|file| file.path == OUTPUT);
        let digest = file.and_then(|file| file.digest.as_ref());
        self.download(digest.ok_or_else(|| Status::not_found("its result has no output"))?).await
    }

    pub async fn execute(&self, action: &Action, skip_cache_lookup: bool) -> Result<ActionResult, Status> {
        let attempts = async {
            // The name of the operation, once there is one to go back to.
            let (mut running, mut failures) = (None, 0);
            loop {
                let status = match self.follow(action, skip_cache_lookup, &mut running).await {
                    Err(status) => status,
                    done => return done,
                };
                // The server has dropped an input or the operation, so it all starts again.
                let is_lost = matches!(status.code(), Code::FailedPrecondition | Code::NotFound);
                running = running.filter(|_| !is_lost);
                let status = if is_lost { Status::aborted(status.message()) } else { status };
                self.pause_after(status, &mut failures).await?;
            }
        };
        within(self.settings.timeout, attempts).await
    }

    async fn follow(
        &self,
        action: &Action,
        skip_cache_lookup: bool,
        running: &mut Option<String>,
    ) -> Result<ActionResult, Status> {
        let mut client = ExecutionClient::new(self.channel.clone());
        let stream = if let Some(name) = running.clone() {
            self.while_alive(client.wait_execution(self.request(api::WaitExecutionRequest { name }))).await?
        } else {
            self.upload(action.inputs.iter().chain([&action.action, &action.command])).await?;
            let message = api::ExecuteRequest {
                instance_name: self.instance(),
                action_digest: Some(action.action.digest.clone()),
                skip_cache_lookup,
                ..Default::default()
            };
            self.while_alive(client.execute(self.request(message))).await?
        };
        let mut stream: Streaming<Operation> = stream.into_inner();
        while let Some(operation) = self.while_alive(stream.message()).await? {
            *running = Some(operation.name).filter(|_| !operation.done);
            match operation.result.filter(|_| operation.done) {
                Some(operation::Result::Response(response)) => {
                    let response = api::ExecuteResponse::decode(&*response.value);
                    let response = response.map_err(|error| Status::internal(error.to_string()))?;
                    check(response.status)?;
                    return response.result.ok_or_else(|| Status::internal("it gave no result"));
                }
                Some(operation::Result::Error(status)) => check(Some(status))?,
                None => {}
            }
        }
        Err(Status::unavailable("it stopped reporting on an action"))
    }

    /// A long action is silent, and so is a server that has hung. A question tells them apart, where a ping could
    /// break the server's limit on those.
    async fn while_alive<T>(&self, answer: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let mut answer = std::pin::pin!(answer);
        loop {
            if let Ok(answer) = tokio::time::timeout(self.settings.patience, &mut answer).await {
                return answer;
            }
            self.capabilities().await?;
        }
    }
}
