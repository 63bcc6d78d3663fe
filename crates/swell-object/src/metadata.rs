//! The metadata note, which tells the runtime how to call each kernel.
//!
//! The note is MessagePack. Fields are declared in the order of their keys, so that the encoding is
//! canonical. Reading ignores keys that it does not know.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdhsa.printf", default, skip_serializing_if = "is_default")]
    pub printf: Vec<String>,
    /// The triple and target id, as in `amdgcn-amd-amdhsa--gfx1100`.
    #[serde(rename = "amdhsa.target", default, skip_serializing_if = "is_default")]
    pub target: String,
    /// `[1, 2]` for code objects of version 5 and 6.
    #[serde(rename = "amdhsa.version")]
    pub version: [u32; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelMetadata {
    #[serde(rename = ".agpr_count", skip_serializing_if = "Option::is_none")]
    pub agpr_count: Option<u32>,
    #[serde(rename = ".args", default, skip_serializing_if = "is_default")]
    pub args: Vec<Argument>,
    #[serde(rename = ".device_enqueue_symbol", skip_serializing_if = "Option::is_none")]
    pub device_enqueue_symbol: Option<String>,
    #[serde(rename = ".group_segment_fixed_size")]
    pub group_segment_fixed_size: u32,
    #[serde(rename = ".kernarg_segment_align")]
    pub kernarg_segment_align: u32,
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    /// `init` or `fini`.
    #[serde(rename = ".kind", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(rename = ".language", skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(rename = ".language_version", skip_serializing_if = "Option::is_none")]
    pub language_version: Option<[u32; 2]>,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: u32,
    #[serde(rename = ".max_num_workgroups_x", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_x: Option<u32>,
    #[serde(rename = ".max_num_workgroups_y", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_y: Option<u32>,
    #[serde(rename = ".max_num_workgroups_z", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_z: Option<u32>,
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".private_segment_fixed_size")]
    pub private_segment_fixed_size: u32,
    #[serde(rename = ".reqd_workgroup_size", skip_serializing_if = "Option::is_none")]
    pub reqd_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
    #[serde(rename = ".sgpr_spill_count", skip_serializing_if = "Option::is_none")]
    pub sgpr_spill_count: Option<u32>,
    /// The descriptor's symbol: the name and `.kd`.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    /// 1, or absent.
    #[serde(rename = ".uniform_work_group_size", skip_serializing_if = "Option::is_none")]
    pub uniform_work_group_size: Option<u32>,
    #[serde(rename = ".uses_dynamic_stack", skip_serializing_if = "Option::is_none")]
    pub uses_dynamic_stack: Option<bool>,
    #[serde(rename = ".vec_type_hint", skip_serializing_if = "Option::is_none")]
    pub vec_type_hint: Option<String>,
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    #[serde(rename = ".vgpr_spill_count", skip_serializing_if = "Option::is_none")]
    pub vgpr_spill_count: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: u32,
    /// 0 or 1, on RDNA.
    #[serde(rename = ".workgroup_processor_mode", skip_serializing_if = "Option::is_none")]
    pub workgroup_processor_mode: Option<u32>,
    #[serde(rename = ".workgroup_size_hint", skip_serializing_if = "Option::is_none")]
    pub workgroup_size_hint: Option<[u32; 3]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argument {
    #[serde(rename = ".access", skip_serializing_if = "Option::is_none")]
    pub access: Option<String>,
    #[serde(rename = ".actual_access", skip_serializing_if = "Option::is_none")]
    pub actual_access: Option<String>,
    #[serde(rename = ".address_space", skip_serializing_if = "Option::is_none")]
    pub address_space: Option<String>,
    #[serde(rename = ".is_const", default, skip_serializing_if = "is_default")]
    pub is_const: bool,
    #[serde(rename = ".is_pipe", default, skip_serializing_if = "is_default")]
    pub is_pipe: bool,
    #[serde(rename = ".is_restrict", default, skip_serializing_if = "is_default")]
    pub is_restrict: bool,
    #[serde(rename = ".is_volatile", default, skip_serializing_if = "is_default")]
    pub is_volatile: bool,
    #[serde(rename = ".name", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".pointee_align", skip_serializing_if = "Option::is_none")]
    pub pointee_align: Option<u32>,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".type_name", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    #[serde(rename = ".value_kind")]
    pub value_kind: ValueKind,
}

/// What the runtime puts in an argument. The caller gives those before `HiddenBlockCountX`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    #[default]
    ByValue,
    GlobalBuffer,
    DynamicSharedPointer,
    Sampler,
    Image,
    Pipe,
    Queue,
    HiddenBlockCountX,
    HiddenBlockCountY,
    HiddenBlockCountZ,
    HiddenGroupSizeX,
    HiddenGroupSizeY,
    HiddenGroupSizeZ,
    HiddenRemainderX,
    HiddenRemainderY,
    HiddenRemainderZ,
    HiddenGlobalOffsetX,
    HiddenGlobalOffsetY,
    HiddenGlobalOffsetZ,
    HiddenGridDims,
    HiddenNone,
    HiddenPrintfBuffer,
    HiddenHostcallBuffer,
    HiddenMultigridSyncArg,
    HiddenHeapV1,
    HiddenDefaultQueue,
    HiddenCompletionAction,
    HiddenDynamicLdsSize,
    HiddenPrivateBase,
    HiddenSharedBase,
    HiddenQueuePtr,
}

impl ValueKind {
    pub fn is_hidden(self) -> bool {
        self >= ValueKind::HiddenBlockCountX
    }
}

impl Metadata {
    pub fn to_msgpack(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("metadata holds only strings, integers, lists and maps")
    }

    pub fn from_msgpack(bytes: &[u8]) -> Result<Metadata, String> {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
        deserializer.set_max_depth(32);
        Metadata::deserialize(&mut deserializer).map_err(|error| format!("bad metadata note: {error}"))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_a_round_trip_with_kinds_spelled_as_the_runtime_does() {
        let args = vec![Argument { value_kind: ValueKind::HiddenHeapV1, size: 8, ..Default::default() }];
        let kernels = vec![KernelMetadata { name: "k".into(), args, ..Default::default() }];
        let metadata = Metadata { kernels, version: [1, 2], ..Default::default() };
        let bytes = metadata.to_msgpack();
        assert!(String::from_utf8_lossy(&bytes).contains("hidden_heap_v1"));
        assert_eq!(Metadata::from_msgpack(&bytes), Ok(metadata));
    }
}
