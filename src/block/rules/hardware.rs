//! What hardware is publicly reported to do when a rule is broken.

use super::Rule;

impl Rule {
    /// What breaking the rule is reported to do, and where it is known to be tolerated.
    pub const fn hardware(self) -> Option<&'static str> {
        Some(match self {
            Self::BaseAlignment => {
                "wrong data on bmg, with no fault (Triton 4335); pvc tolerates it by dropping the \
                 low six address bits, and Arc Pro B70 tolerated multiples of 4 (OpenVINO 02c0fa8d5da7)"
            }
            Self::WidthMin => {
                "garbage on Arc B580 from 52-byte rows, which pvc tolerated (Triton 8154); some \
                 narrow surfaces are tolerated on bmg too (SYCL-TLA 8864bf9a2); a width of 0 turns \
                 the bounds check off (Triton 4329)"
            }
            Self::WidthAlignment => {
                "Max 1100 reads the last valid element as zero; Max 1550 and Arc Pro B65 tolerate \
                 it (Triton 7828)"
            }
            Self::WidthMax => {
                "the field wraps, because its top 8 bits are ignored (XeTLA's manual)"
            }
            Self::HeightMin => "a height of 0 turns the bounds check off (Triton 4329)",
            Self::HeightMax => {
                "the field wraps at 24 bits, so high rows silently read as zero (vllm-xpu-kernels 459)"
            }
            Self::PitchMin => {
                "garbage on Arc B580 from a 52-byte pitch, which pvc tolerated (Triton 8154); bmg \
                 tolerated a 16-byte pitch in one test (SYCL-TLA 8864bf9a2)"
            }
            Self::PitchMax => {
                "the field wraps at 24 bits (XeTLA's manual), and exactly 2^24 fails on Xe2 and \
                 Xe3 (oneDNN 96a88c154a)"
            }
            Self::PitchAlignment => {
                "silently wrong data on Arc B580 and Arc Pro B70 (Triton 8154, OpenVINO \
                 02c0fa8d5da7); pvc tolerated a 52-byte pitch (Triton 8154)"
            }
            Self::BlockHeight => "a load of 64 rows returned all zeros (Triton 1152)",
            Self::Allocation => {
                "device lost on Arc B580 when the page is unmapped, even for a prefetch (Triton 7924)"
            }
            _ => return None,
        })
    }
}
