//! A message under test: its kernel, and what each byte that the lanes hold should be.

pub const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Read,
    Transform,
    Transpose,
    Write,
    Prefetch,
}

/// `count` blocks side by side, each `width` by `height` elements of `size` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub op: Op,
    pub size: usize,
    pub width: usize,
    pub height: usize,
    pub count: usize,
}

/// Where a byte of the lanes' data comes from, or goes to.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// This many bytes and rows from the first block's corner.
    Surface(usize, usize),
    /// Zero after a load.
    Padding,
    /// Left as it was by a load.
    Untouched,
    Undefined,
}

pub struct Case {
    pub name: String,
    pub shape: Shape,
    /// The OpenCL type of `data`, each lane's private copy, and its declaration.
    pub unit: &'static str,
    pub declaration: String,
    /// The statement that sends the message.
    pub statement: String,
    /// For each byte of component 0 of every lane, then of component 1, and so on.
    pub places: Vec<Place>,
}

impl Case {
    /// Each work-group has its own surface, corner and lanes. The lanes go in and come back out.
    pub fn kernel(&self) -> String {
        let Self { name, unit, declaration, statement, places, .. } = self;
        format!(
            "kernel __attribute__((intel_reqd_sub_group_size({LANES})))
            void {name}(global uchar *surfaces, global const int2 *corners, global {unit} *lanes,
                        int width, int height, int pitch) {{
                global uchar *base = surfaces + get_group_id(0) * height * pitch;
                int2 corner = corners[get_group_id(0)];
                enum {{ COMPONENTS = {bytes} / {LANES} / sizeof({unit}) }};
                lanes += get_group_id(0) * COMPONENTS * {LANES} + get_local_id(0);
                {declaration};
                __attribute__((opencl_unroll_hint))
                for (int i = 0; i < COMPONENTS; i++) data[i] = lanes[i * {LANES}];
                {statement};
                __attribute__((opencl_unroll_hint))
                for (int i = 0; i < COMPONENTS; i++) lanes[i * {LANES}] = data[i];
            }}\n",
            bytes = places.len(),
        )
    }
}
