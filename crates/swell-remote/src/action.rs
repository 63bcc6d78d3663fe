//! A command and its inputs, in the canonical form that gives equal actions equal digests.

use std::sync::Arc;

use bazel_remote_apis::google::protobuf;
use prost::Message;

use crate::{Settings, api, digest};

/// The one file that a command gives back.
pub const OUTPUT: &str = "output";

#[derive(Clone)]
pub(crate) struct Blob {
    pub digest: api::Digest,
    pub bytes: Arc<Vec<u8>>,
}

#[derive(Clone)]
pub struct Input {
    name: String,
    is_executable: bool,
    content: Blob,
}

pub struct Action {
    pub(crate) action: Blob,
    pub(crate) command: Blob,
    /// The folder, and its files.
    pub(crate) inputs: Vec<Blob>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Blob {
        Blob { digest: digest(&bytes), bytes: Arc::new(bytes) }
    }
}

impl Input {
    pub fn file(name: &str, bytes: Vec<u8>) -> Input {
        Input { name: name.into(), is_executable: false, content: Blob::new(bytes) }
    }

    pub fn program(name: &str, bytes: Vec<u8>) -> Input {
        Input { is_executable: true, ..Input::file(name, bytes) }
    }
}

impl Action {
    #[allow(deprecated, reason = "servers before version 2.2 read only the old fields")]
    pub(crate) fn new(arguments: &[&str], mut inputs: Vec<Input>, settings: &Settings) -> Action {
        inputs.sort_by(|a, b| a.name.cmp(&b.name));
        let node = |input: &Input| api::FileNode {
            name: input.name.clone(),
            digest: Some(input.content.digest.clone()),
            is_executable: input.is_executable,
            node_properties: None,
        };
        let folder = api::Directory { files: inputs.iter().map(node).collect(), ..Default::default() };
        let folder = Blob::new(folder.encode_to_vec());
        let properties = settings.platform.clone().into_iter();
        let properties = properties.map(|(name, value)| api::platform::Property { name, value }).collect();
        let platform = Some(api::Platform { properties });
        let command = api::Command {
            arguments: arguments.iter().map(ToString::to_string).collect(),
            output_files: vec![OUTPUT.into()],
            output_paths: vec![OUTPUT.into()],
            platform: platform.clone(),
            ..Default::default()
        };
        let command = Blob::new(command.encode_to_vec());
        let action = api::Action {
            command_digest: Some(command.digest.clone()),
            input_root_digest: Some(folder.digest.clone()),
            timeout: Some(protobuf::Duration { seconds: settings.timeout.as_secs() as i64, nanos: 0 }),
            platform,
            ..Default::default()
        };
        let inputs = inputs.into_iter().map(|input| input.content).chain([folder]).collect();
        Action { action: Blob::new(action.encode_to_vec()), command, inputs }
    }
}
