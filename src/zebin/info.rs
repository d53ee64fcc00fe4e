//! The `.ze_info` section, under its own field names. Keys that do not affect a launch are ignored.

use serde::Deserialize;

use super::Error;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Info {
    pub kernels: Vec<KernelInfo>,
    pub kernels_misc_info: Vec<MiscInfo>,
    functions: Vec<FunctionInfo>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct FunctionInfo {
    execution_env: Environment,
}

pub(super) fn parse(section: &[u8]) -> Result<Info, Error> {
    // The binary's size limit bounds the document; the default budget would refuse big libraries.
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_aliases: 0,
        },
    };
    let text = section.split(|&byte| byte == 0).next().unwrap_or_default();
    let mut info: Info = serde_saphyr::from_slice_with_options(text, options)
        .map_err(|error| Error::Malformed(format!(".ze_info: {error}")))?;
    // The driver gives a kernel the barriers of its external callees, which may be any function.
    let callees = info.functions.iter().map(|function| function.execution_env.barrier_count);
    let callee_barrier_count = callees.max().unwrap_or(0);
    for kernel in info.kernels.iter_mut().filter(|kernel| kernel.execution_env.has_stack_calls) {
        let count = &mut kernel.execution_env.barrier_count;
        *count = callee_barrier_count.max(*count);
    }
    Ok(info)
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct KernelInfo {
    pub name: String,
    #[serde(default)]
    pub user_attributes: UserAttributes,
    pub execution_env: Environment,
    #[serde(default)]
    pub payload_arguments: Vec<PayloadArgument>,
    #[serde(default)]
    pub per_thread_payload_arguments: Vec<PayloadArgument>,
    #[serde(default)]
    pub binding_table_indices: Vec<BindingTableIndex>,
    #[serde(default)]
    pub per_thread_memory_buffers: Vec<MemoryBuffer>,
    #[serde(default)]
    pub inline_samplers: Vec<InlineSampler>,
}

/// A sampler that the source declares as a constant.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct InlineSampler {
    pub sampler_index: u8,
    pub addrmode: String,
    pub filtermode: String,
    pub normalized: bool,
}

impl KernelInfo {
    pub fn has_field(&self, arg_type: &str) -> bool {
        self.payload_arguments.iter().any(|field| field.arg_type == arg_type)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct UserAttributes {
    pub reqd_work_group_size: [u32; 3],
    pub invalid_kernel: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Environment {
    pub grf_count: u32,
    pub simd_size: u32,
    /// Intel's compiler states this, and nGEN does not.
    pub eu_thread_count: u32,
    pub slm_size: u32,
    pub barrier_count: u32,
    /// 1 if a local pointer's value counts the kernel's own local variables; 0 if the code does.
    pub slm_alloc_mode: u32,
    pub inline_data_payload_size: u16,
    pub offset_to_skip_per_thread_data_load: u16,
    pub required_work_group_size: [u32; 3],
    pub work_group_walk_order_dimensions: [usize; 3],
    pub has_stack_calls: bool,
    pub require_iab: bool,
    pub has_rtcalls: bool,
    pub has_bindless_image_read: bool,
}

/// A field of the data that a thread starts with.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PayloadArgument {
    pub arg_type: String,
    /// Negative if the value is not passed.
    pub offset: i16,
    pub size: u16,
    pub arg_index: Option<i16>,
    pub addrmode: String,
    pub addrspace: String,
    /// Where a piece of a split structure comes from.
    pub source_offset: Option<i16>,
    pub slm_alignment: u16,
    pub is_ptr: bool,
    pub bti_value: Option<i16>,
    pub sampler_index: Option<i16>,
    pub image_type: String,
}

impl PayloadArgument {
    /// The index of the kernel's parameter that this belongs to.
    pub fn parameter(&self) -> Option<usize> {
        self.arg_index?.try_into().ok()
    }

    /// Whether it holds the offset or the size of a buffer parameter, and not that parameter's value.
    pub(crate) fn is_buffer_extent(&self) -> bool {
        ["buffer_offset", "buffer_size"].contains(&&*self.arg_type)
    }

    /// Its bytes in the cross-thread data.
    pub fn place(&self) -> std::ops::Range<usize> {
        usize::try_from(self.offset).map_or(0..0, |start| start..start + usize::from(self.size))
    }

    /// Its offset in the parameter's value, if it is a piece of one.
    pub fn piece_offset(&self) -> Option<usize> {
        self.source_offset?.try_into().ok()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct BindingTableIndex {
    pub bti_value: u8,
    pub arg_index: usize,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct MemoryBuffer {
    pub r#type: String,
    pub size: u32,
    pub slot: u32,
    pub is_simt_thread: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct MiscInfo {
    pub name: String,
    pub args_info: Vec<Declaration>,
}

/// A parameter as the source declares it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Declaration {
    pub index: u16,
    pub name: String,
    pub address_qualifier: String,
    /// The type, a semicolon and its size.
    pub type_name: String,
}
