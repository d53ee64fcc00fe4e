//! The host-side context of a finding: the launch that had it, and backtraces.

use std::{env, fmt};

use half::f16;
use serde::{Deserialize, Serialize};
use zerocopy::FromBytes;

use crate::zebin::Parameter;

/// The most bytes shown of a value whose type is not a scalar or a vector.
const MAX_SHOWN_BYTES: usize = 32;

/// The test that this process is running: pytest's current test, the variable `XESIM_TEST`, or a
/// GoogleTest filter that selects one test, as ctest's `gtest_discover_tests` passes.
pub fn get_current_test() -> Option<String> {
    let read = |name| Some(env::var_os(name)?.to_string_lossy().into_owned());
    // pytest appends the phase, as in ` (call)`.
    let pytest = || Some(read("PYTEST_CURRENT_TEST")?.rsplit_once(" (")?.0.to_owned());
    let google_test = || {
        let option = env::args_os()
            .filter_map(|word| Some(word.to_str()?.strip_prefix("--gtest_filter=")?.to_owned()))
            .next_back();
        option.or_else(|| read("GTEST_FILTER")).filter(|name| !name.contains(['*', '?', ':', '-']))
    };
    pytest().or_else(|| read("XESIM_TEST")).or_else(google_test).filter(|name| !name.is_empty())
}

/// The launch in which a finding occurred.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchContext {
    /// The test that launched the kernel, as its test runner names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The work-items of the grid, along each axis.
    pub global_size: [u64; 3],
    /// The work-items of a work-group, along each axis.
    pub local_size: [u32; 3],
    /// The kernel's arguments, in order.
    pub arguments: Vec<LaunchArgument>,
    /// The host's call stack at the launch, innermost frame first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<Frame>,
}

/// One argument of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchArgument {
    /// The parameter's name; empty if the binary does not record it.
    pub name: String,
    /// The value as text, such as `64`, `null` or `buffer of 256 bytes`.
    pub value: String,
}

/// One frame of a host backtrace, native or Python. What is unknown is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The function's demangled name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The source file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in `file`, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The executable or shared library of a native frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// The address relative to the load address of `module`, as `addr2line` takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

impl LaunchArgument {
    /// An argument passed by value: numbers if the parameter has a scalar or vector type, or else
    /// bytes in hexadecimal.
    pub fn from_bytes(parameter: &Parameter, bytes: &[u8]) -> Self {
        fn format_lanes<T: FromBytes + fmt::Debug>(bytes: &[u8]) -> Option<String> {
            let lanes = bytes.chunks(size_of::<T>());
            let lanes = lanes.map(|lane| Some(format!("{:?}", T::read_from_bytes(lane).ok()?)));
            match &lanes.collect::<Option<Vec<_>>>()?[..] {
                [scalar] => Some(scalar.clone()),
                lanes => Some(format!("({})", lanes.join(", "))),
            }
        }
        let numbers = match parameter.type_name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "char" => format_lanes::<i8>(bytes),
            "uchar" => format_lanes::<u8>(bytes),
            "short" => format_lanes::<i16>(bytes),
            "ushort" => format_lanes::<u16>(bytes),
            "int" => format_lanes::<i32>(bytes),
            "uint" => format_lanes::<u32>(bytes),
            "long" => format_lanes::<i64>(bytes),
            "ulong" => format_lanes::<u64>(bytes),
            "half" => format_lanes::<f16>(bytes),
            "float" => format_lanes::<f32>(bytes),
            "double" => format_lanes::<f64>(bytes),
            _ => None,
        };
        let value = numbers.unwrap_or_else(|| {
            let digits = bytes.iter().take(MAX_SHOWN_BYTES).map(|byte| format!("{byte:02x}"));
            let ellipsis = if bytes.len() > MAX_SHOWN_BYTES { "..." } else { "" };
            format!("bytes:{}{ellipsis}", String::from_iter(digits))
        });
        Self { name: parameter.name.clone(), value }
    }
}

impl LaunchContext {
    /// As `64x8 work-items in work-groups of 16x1`, without trailing axes of 1.
    pub fn format_grid(&self) -> String {
        let sizes = [self.global_size, self.local_size.map(u64::from)];
        let last_axis = (1..3).rfind(|&axis| sizes.iter().any(|size| size[axis] != 1));
        let [global, local] = sizes.map(|size| {
            size[..=last_axis.unwrap_or(0)].iter().map(u64::to_string).collect::<Vec<_>>().join("x")
        });
        format!("{global} work-items in work-groups of {local}")
    }

    /// As `out = buffer of 256 bytes, n = 64`. An unnamed parameter has its index.
    pub fn format_arguments(&self) -> String {
        let arguments = self.arguments.iter().enumerate().map(|(index, argument)| {
            match argument.name.as_str() {
                "" => format!("#{index} = {}", argument.value),
                name => format!("{name} = {}", argument.value),
            }
        });
        arguments.collect::<Vec<_>>().join(", ")
    }
}

/// As `launch at test_gemm.py:12`, or `main in ./gemm+0x1a2b` without a source file.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.function.is_some() || self.file.is_none() {
            let separator = if self.file.is_some() { " at " } else { "" };
            write!(f, "{}{separator}", self.function.as_deref().unwrap_or("??"))?;
        }
        match (&self.file, &self.module) {
            (Some(file), _) => {
                f.write_str(file)?;
                self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
            }
            (None, Some(module)) => {
                write!(f, " in {module}")?;
                self.offset.map_or(Ok(()), |offset| write!(f, "+{offset:#x}"))
            }
            (None, None) => Ok(()),
        }
    }
}
