//! The states of images and samplers that are not modelled.

/// One such state. `Display` gives a noun phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the surface format {0:#x}")]
    Format(u32),
    #[error("an image of surface type {0}")]
    SurfaceType(u32),
    #[error("images and samplers on Xe3p")]
    Xe3p,
    #[error("mipmapped images")]
    Mipmaps,
    #[error("multisampled images")]
    Multisampling,
    #[error("an image whose state has an x or y offset")]
    Offset,
    #[error("the sampler addressing mode {0}")]
    Addressing(u32),
    #[error("the sampler filter {0}")]
    Filter(u32),
    #[error("texel offsets in a sampler message")]
    TexelOffsets,
    #[error("a sampler state that is in no allocation")]
    UnmappedSampler,
}
