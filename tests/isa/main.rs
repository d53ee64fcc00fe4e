//! The decoder, the listing and `xesim disasm`, with no outside tool.

mod decode;
mod disasm;
