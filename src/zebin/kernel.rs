//! A kernel's signature and needs, gathered from its `.ze_info` entries.

use std::fmt;
use std::ops::RangeInclusive;

use super::Error;
use super::info::{Declaration, KernelInfo, PayloadArgument};
use super::name::join_names;

const MAX_PARAMETERS: usize = 1000;

/// A kernel of a [`Module`](super::Module).
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// The index of the section that holds its code.
    pub section: usize,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Work-items in a hardware thread: 1, 16 or 32.
    pub simd: u32,
    /// General registers of each thread.
    pub registers: u32,
    /// Bytes of local memory that it declares itself.
    pub local_bytes: u32,
    /// The only work-group size that it accepts, if it requires one.
    pub required_group_size: Option<[u32; 3]>,
    pub(crate) info: KernelInfo,
}

/// A parameter of a [`Kernel`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name in the source; empty if the binary does not say.
    pub name: String,
    /// Its type in the source, such as `float*`; empty if the binary does not say.
    pub type_name: String,
    /// What it accepts.
    pub kind: ParameterKind,
}

/// What a [`Parameter`] accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A pointer to global or constant memory.
    Buffer,
    /// A pointer to local memory.
    Local,
    /// A scalar, vector or structure of so many bytes: one size, where the binary gives the type.
    Value(RangeInclusive<usize>),
    /// An image.
    Image,
    /// A sampler.
    Sampler,
    /// Anything: the kernel does not use it, and the binary does not describe it.
    Unused,
}

impl Kernel {
    /// Whether a compiler has made each of its lanes a work-item, unlike ESIMD and assembly.
    pub(crate) fn has_work_item_lanes(&self) -> bool {
        self.simd > 1 && self.info.execution_env.eu_thread_count != 0
    }

    pub(super) fn new(
        info: KernelInfo,
        declared: &[Declaration],
        section: usize,
    ) -> Result<Self, Error> {
        let malformed = |what| Err(Error::Malformed(format!("kernel `{}` has {what}", info.name)));
        let env = &info.execution_env;
        if ![1, 16, 32].contains(&env.simd_size) {
            return malformed(format!("a SIMD size of {}", env.simd_size));
        }
        if !(1..=512).contains(&env.grf_count) {
            return malformed(format!("{} registers", env.grf_count));
        }
        let indices = info.payload_arguments.iter().filter_map(PayloadArgument::parameter);
        let count =
            indices.chain(declared.iter().map(|d| d.index.into())).max().map_or(0, |i| i + 1);
        if count > MAX_PARAMETERS {
            return malformed(format!("{count} parameters, past the limit of {MAX_PARAMETERS}"));
        }
        let parameters = (0..count).map(|index| {
            let fields = info.payload_arguments.iter().filter(|f| f.parameter() == Some(index));
            let declared = declared.iter().find(|d| usize::from(d.index) == index);
            Parameter::new(&fields.collect::<Vec<_>>(), declared.unwrap_or(&Declaration::default()))
        });
        let sizes = [env.required_work_group_size, info.user_attributes.reqd_work_group_size];
        Ok(Self {
            name: info.name.clone(),
            section,
            parameters: parameters.collect(),
            simd: env.simd_size,
            registers: env.grf_count,
            local_bytes: env.slm_size,
            required_group_size: sizes.into_iter().find(|size| !size.contains(&0)),
            info,
        })
    }

    /// Whether it may read outside an image through a sampler that clamps to the border.
    pub(crate) fn may_sample_border(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.kind == ParameterKind::Sampler)
            || self.info.inline_samplers.iter().any(|sampler| sampler.addrmode == "clamp_border")
            // SYCL's bindless images may come with their samplers.
            || self.info.execution_env.has_bindless_image_read
    }

    /// Explains why `count` arguments are too few or too many.
    pub fn check_argument_count(&self, count: usize) -> Result<(), String> {
        match self.parameters.len() {
            wanted if wanted == count => Ok(()),
            1 => Err(format!("`{self}` takes 1 argument, and was given {count}")),
            wanted => Err(format!("`{self}` takes {wanted} arguments, and was given {count}")),
        }
    }
}

impl Parameter {
    fn new(fields: &[&PayloadArgument], declared: &Declaration) -> Self {
        let (type_name, size) = match declared.type_name.rsplit_once(';') {
            // A structure passed through a pointer is declared with the pointer's size.
            Some((name, size)) => (name, size.parse().ok().filter(|_| !name.ends_with('*'))),
            None => (declared.type_name.as_str(), None),
        };
        let pointer = fields.iter().find(|field| field.arg_type == "arg_bypointer");
        let pieces: Vec<_> =
            fields.iter().filter(|field| field.arg_type == "arg_byvalue").collect();
        let end = |piece: &PayloadArgument| piece.piece_offset().unwrap_or(0) + piece.size as usize;
        let used = pieces.iter().map(|piece| end(piece)).max();
        let space = match pointer {
            Some(pointer) if pointer.addrmode == "slm" => "local",
            Some(pointer) => &pointer.addrspace,
            None => declared.address_qualifier.trim_start_matches('_'),
        };
        let kind = match (space, used, size) {
            ("image", ..) => ParameterKind::Image,
            ("sampler", ..) => ParameterKind::Sampler,
            _ if type_name.starts_with("image") && type_name.ends_with("_t") => {
                ParameterKind::Image
            }
            _ if type_name == "sampler_t" => ParameterKind::Sampler,
            ("local", None, _) => ParameterKind::Local,
            ("global" | "constant", None, _) => ParameterKind::Buffer,
            _ if pointer.is_some() => ParameterKind::Buffer,
            (_, Some(8), None | Some(8)) if pieces.iter().all(|p| p.is_ptr) => {
                ParameterKind::Buffer
            }
            (_, used, Some(size)) if size >= used.unwrap_or(0) => ParameterKind::Value(size..=size),
            // A split structure may have lost its unused tail.
            (_, Some(used), _) if pieces.iter().any(|piece| piece.piece_offset().is_some()) => {
                ParameterKind::Value(used..=usize::MAX)
            }
            // nGEN rounds small scalars up to 4 bytes.
            (_, Some(4), _) => ParameterKind::Value(1..=4),
            (_, Some(used), _) => ParameterKind::Value(used..=used),
            (_, None, _) => ParameterKind::Unused,
        };
        Self { name: declared.name.clone(), type_name: type_name.into(), kind }
    }
}

/// The kernel's name and parameters.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, join_names(&self.parameters))
    }
}

/// The parameter much as the source declares it.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let type_name = match (self.type_name.as_str(), &self.kind) {
            ("", ParameterKind::Buffer) => "buffer".into(),
            ("", ParameterKind::Local) => "local memory".into(),
            ("", ParameterKind::Value(size)) if *size.end() <= 4 => "scalar".into(),
            ("", ParameterKind::Value(size)) => format!("{}-byte value", size.start()),
            ("", ParameterKind::Image) => "image".into(),
            ("", ParameterKind::Sampler) => "sampler".into(),
            ("", ParameterKind::Unused) => "unused".into(),
            (name, ParameterKind::Local) => format!("local {name}"),
            (name, _) => name.into(),
        };
        f.write_str(format!("{type_name} {}", self.name).trim_end())
    }
}
