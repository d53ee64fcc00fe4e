//! A descriptor on the command line. Values are read just as those in a file are.

use super::fields::{Fields, Key};

#[derive(clap::Args)]
pub struct Flags {
    /// pvc, bmg, lnl, ptl, cri or nvl-p; `any`, the default, must suit the first four
    #[arg(long)]
    arch: Option<String>,
    /// load (the default), store or prefetch
    #[arg(long)]
    op: Option<String>,
    /// Bytes in an element: 1, 2, 4 or 8
    #[arg(long, value_name = "BYTES")]
    elem_bytes: Option<String>,
    /// The surface's address [default: 0]
    #[arg(long, value_name = "ADDRESS", allow_negative_numbers = true)]
    base: Option<String>,
    /// The surface's width
    #[arg(long, visible_alias = "width", value_name = "BYTES", allow_negative_numbers = true)]
    width_bytes: Option<String>,
    /// The surface's height
    #[arg(long, value_name = "ROWS", allow_negative_numbers = true)]
    height: Option<String>,
    /// The distance from one row to the next
    #[arg(long, visible_alias = "pitch", value_name = "BYTES", allow_negative_numbers = true)]
    pitch_bytes: Option<String>,
    /// The block's first column [default: 0]
    #[arg(short, long, value_name = "ELEMENTS", allow_hyphen_values = true)]
    x: Option<String>,
    /// The block's first row [default: 0]
    #[arg(short, long, value_name = "ROW", allow_hyphen_values = true)]
    y: Option<String>,
    /// A block's width in memory
    #[arg(long, value_name = "ELEMENTS")]
    block_width: Option<String>,
    /// A block's height in memory
    #[arg(long, value_name = "ROWS")]
    block_height: Option<String>,
    /// Blocks side by side [default: 1]
    #[arg(long, value_name = "BLOCKS")]
    array_len: Option<String>,
    /// Transpose the block
    #[arg(long)]
    transpose: bool,
    /// Pack neighbouring rows into dwords
    #[arg(long)]
    vnni: bool,
    /// The size of the allocation, counted from the base
    #[arg(long, value_name = "BYTES")]
    allocation_bytes: Option<String>,
    /// The payload as 8 hex dwords, or XeTLA's 16
    #[arg(long, num_args = 1.., value_name = "HEX")]
    dwords: Vec<String>,
    /// The descriptor of the `send`, which gives the operation, element size, transpose and VNNI
    #[arg(long, value_name = "HEX")]
    desc: Option<String>,
    /// Its extended descriptor, which gives the immediate offsets
    #[arg(long, value_name = "HEX", requires = "desc")]
    exdesc: Option<String>,
    /// The descriptor of a `sendg`; a prefetch also needs `--op`
    #[arg(long, value_name = "HEX", conflicts_with = "desc")]
    sendg: Option<String>,
}

impl Flags {
    pub fn fields(&self) -> Result<Fields, String> {
        let switch = |on: bool| on.then(|| on.to_string());
        let given = [
            (Key::Arch, &self.arch),
            (Key::Op, &self.op),
            (Key::ElemBytes, &self.elem_bytes),
            (Key::Base, &self.base),
            (Key::WidthBytes, &self.width_bytes),
            (Key::Height, &self.height),
            (Key::PitchBytes, &self.pitch_bytes),
            (Key::X, &self.x),
            (Key::Y, &self.y),
            (Key::BlockWidth, &self.block_width),
            (Key::BlockHeight, &self.block_height),
            (Key::ArrayLen, &self.array_len),
            (Key::Transpose, &switch(self.transpose)),
            (Key::Vnni, &switch(self.vnni)),
            (Key::AllocationBytes, &self.allocation_bytes),
            (Key::Dwords, &(!self.dwords.is_empty()).then(|| self.dwords.join(" "))),
            (Key::Desc, &self.desc),
            (Key::Exdesc, &self.exdesc),
            (Key::Sendg, &self.sendg),
        ];
        let mut fields = Fields::for_flags();
        for (key, text) in given {
            fields.insert(key, text.clone().into())?;
        }
        Ok(fields)
    }
}
