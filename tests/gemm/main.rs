//! Our GEMM kernels, through the library and the command line.

mod command;
mod product;
