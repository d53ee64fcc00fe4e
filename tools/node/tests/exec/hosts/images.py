"""Images through OpenCL, against NumPy and Intel's CPU runtime. argv[1] names a scenario."""

import itertools
import sys
import warnings

import numpy as np
import pyopencl as cl

ORDER, TYPE, KIND, FLAGS = cl.channel_order, cl.channel_type, cl.mem_object_type, cl.mem_flags
DEPTH_STENCIL = 0x10BE
RGBA_FLOAT = cl.ImageFormat(ORDER.RGBA, TYPE.FLOAT)
# Each channel type's storage, the suffix of its functions, and the value that stands for 1.
TYPES = {
    TYPE.SNORM_INT8: ("i1", "f", 127),
    TYPE.SNORM_INT16: ("i2", "f", 32767),
    TYPE.UNORM_INT8: ("u1", "f", 255),
    TYPE.UNORM_INT16: ("u2", "f", 65535),
    0x10DF: ("u4", "f", 2**24 - 1),  # CL_UNORM_INT24
    TYPE.SIGNED_INT8: ("i1", "i", 1),
    TYPE.SIGNED_INT16: ("i2", "i", 1),
    TYPE.SIGNED_INT32: ("i4", "i", 1),
    TYPE.UNSIGNED_INT8: ("u1", "ui", 1),
    TYPE.UNSIGNED_INT16: ("u2", "ui", 1),
    TYPE.UNSIGNED_INT32: ("u4", "ui", 1),
    TYPE.HALF_FLOAT: ("f2", "f", 1),
    TYPE.FLOAT: ("f4", "f", 1),
}
# The channels of a color that each stored channel supplies.
ORDERS = {
    ORDER.R: ["r"],
    ORDER.A: ["a"],
    ORDER.RG: "rg",
    ORDER.RGBA: "rgba",
    ORDER.BGRA: "bgra",
    ORDER.sRGBA: "rgba",
    ORDER.sBGRA: "bgra",
    ORDER.LUMINANCE: ["rgb"],
    ORDER.INTENSITY: ["rgba"],
    0x10BD: ["r"],  # CL_DEPTH
    DEPTH_STENCIL: ["r"],
}
COLORS = {"f": ("float4", "f4"), "i": ("int4", "i4"), "ui": ("uint4", "u4")}
# Each kind's constant, its size with the fastest axis first, and the swizzle of its coordinates.
KINDS = {
    "image1d_buffer_t": (KIND.IMAGE1D_BUFFER, (20000,), "x"),
    "image1d_t": (KIND.IMAGE1D, (37,), "x"),
    "image1d_array_t": (KIND.IMAGE1D_ARRAY, (37, 5), "xy"),
    "image2d_t": (KIND.IMAGE2D, (37, 11), "xy"),
    "image2d_array_t": (KIND.IMAGE2D_ARRAY, (37, 11, 5), "xyzw"),
    "image3d_t": (KIND.IMAGE3D, (37, 11, 5), "xyzw"),
}
PRELUDE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define POSITION (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)
#define INDEX get_global_linear_id()
"""
random = np.random.default_rng(1)
warnings.simplefilter("ignore")


def create_image(context, flags, image_format, description, texels=None):
    """pyopencl's own function takes no 1D array with a host pointer, and no levels of detail."""
    image = cl.Image.__new__(cl.Image)
    cl.Image._custom_init(image, context, flags, image_format, description, texels)
    return image


class Device:
    def __init__(self, source, device_type=cl.device_type.GPU):
        devices = (device for platform in cl.get_platforms() for device in platform.get_devices())
        self.context = cl.Context([next(it for it in devices if it.type & device_type)])
        self.queue = cl.CommandQueue(self.context)
        self.program = cl.Program(self.context, PRELUDE + source).build(["-cl-std=CL3.0"])

    def upload(self, array):
        return cl.Buffer(self.context, FLAGS.COPY_HOST_PTR, hostbuf=array)

    def create_image(self, kind, size, image_format=RGBA_FLOAT, texels=None, flags=0):
        description = cl.ImageDescriptor()
        description.image_type, description.shape = kind, (*size, 1, 1)[:3]
        is_array = kind in (KIND.IMAGE1D_ARRAY, KIND.IMAGE2D_ARRAY)
        description.pitches, description.array_size = (0, 0), size[-1] * is_array
        description.num_mip_levels = description.num_samples = 0
        description.buffer = None
        if kind == KIND.IMAGE1D_BUFFER:
            # The description holds no reference to its buffer.
            buffer, texels = self.upload(texels), None
            description.buffer = buffer
        flags |= 0 if texels is None else FLAGS.COPY_HOST_PTR
        return create_image(self.context, flags, image_format, description, texels)

    def download_image(self, image, size, like):
        texels = np.zeros_like(like)
        cl._cl._enqueue_read_image(self.queue, image, (0,) * len(size), size, texels)
        return texels

    def launch(self, name, size, *arguments, dtype="f4"):
        """Returns the kernel's last argument, which has a color for each work-item."""
        colors = np.zeros((*size[::-1], 4), dtype)
        output = self.upload(colors)
        cl.Kernel(self.program, name)(self.queue, size, None, *arguments, output)
        cl.enqueue_copy(self.queue, colors, output)
        return colors


def decode_texels(texels, order, scale, dtype):
    values = texels if scale == 1 else np.maximum(texels / np.float32(scale), -1)
    if order in (ORDER.sRGBA, ORDER.sBGRA):
        curved = values[..., :3].astype("f8")
        linear = ((curved + 0.055) / 1.055) ** 2.4
        values[..., :3] = np.where(curved <= 0.04045, curved / 12.92, linear)
    colors = np.zeros((*texels.shape[:-1], 4), dtype)
    colors[..., 3] = 1
    for stored, names in enumerate(ORDERS[order]):
        colors[..., ["rgba".index(name) for name in names]] = values[..., [stored]]
    return colors


def encode_texels(colors, order, scale, dtype):
    values = colors[..., ["rgba".index(names[0]) for names in ORDERS[order]]]
    if scale != 1:
        values = np.rint(np.clip(values, -(dtype[0] == "i"), 1) * np.float32(scale))
    elif dtype[0] != "f":
        values = np.clip(values.astype("i8"), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.ascontiguousarray(values, dtype)


def generate_values(shape, dtype):
    if dtype[0] == "f":
        return random.uniform(-1.5, 1.5, shape).astype(dtype)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return values >> random.integers(0, limits.bits, shape, dtype)


def add_stencil(depths):
    """A stencil follows a float, or takes the top byte of an integer, which it clears in place."""
    if depths.dtype.kind == "f":
        return np.concatenate([depths, -depths], -1)
    depths &= 0xFFFFFF
    return depths | 0x5A000000


def formats():
    """Reads every format that the device reports, and writes each that it can."""
    source = """
    kernel void load_{0}(read_only image2d_t image, global {1} *out) {{
        out[INDEX] = read_image{0}(image, POSITION.xy);
    }}
    kernel void store_{0}(write_only image2d_t image, global {1} *in, global {1} *out) {{
        write_image{0}(image, POSITION.xy, in[INDEX]);
    }}"""
    gpu = Device("".join(source.format(suffix, name) for suffix, (name, _) in COLORS.items()))
    size, count = (19, 7), 0
    for flags in FLAGS.READ_ONLY, FLAGS.WRITE_ONLY:
        for image_format in cl.get_supported_image_formats(gpu.context, flags, KIND.IMAGE2D):
            order, label = image_format.channel_order, (flags, image_format.channel_data_type)
            dtype, suffix, scale = TYPES[image_format.channel_data_type]
            color_type = COLORS[suffix][1]
            texels = generate_values((*size[::-1], len(ORDERS[order])), dtype)
            stored = add_stencil(texels) if order == DEPTH_STENCIL else texels
            image = gpu.create_image(KIND.IMAGE2D, size, image_format, stored, flags)
            if flags == FLAGS.READ_ONLY:
                actual = gpu.launch("load_" + suffix, size, image, dtype=color_type)
                expected = decode_texels(texels, order, scale, color_type)
            else:
                colors = generate_values((*size[::-1], 4), color_type)
                gpu.launch("store_" + suffix, size, image, gpu.upload(colors))
                actual = gpu.download_image(image, size, texels)
                expected = encode_texels(colors, order, scale, dtype)
            tolerance = 1e-6 * (order in (ORDER.sRGBA, ORDER.sBGRA))
            np.testing.assert_allclose(actual, expected, tolerance, 0, err_msg=f"{order} {label}")
            count += 1
    assert count > 80, count


def samplers():
    """Every kind of image with every sampler, at coordinates that floats hold exactly."""
    source = """
    kernel void sample_{0}(read_only {0} image, sampler_t sampler, global float4 *at,
                           global float4 *out) {{
        out[INDEX] = read_imagef(image, sampler, at[INDEX].{1});
    }}
    kernel void integer_{0}(read_only {0} image, sampler_t sampler, global float4 *at,
                            global float4 *out) {{
        out[INDEX] = convert_float4(read_imageui(image, sampler, at[INDEX].{1}));
    }}"""
    kinds = list(KINDS.items())[1:]
    source = "".join(source.format(name, swizzle) for name, (*_, swizzle) in kinds)
    devices, modes = (Device(source), Device(source, cl.device_type.CPU)), cl.addressing_mode
    clamps, repeats = (modes.CLAMP, modes.CLAMP_TO_EDGE), (modes.REPEAT, modes.MIRRORED_REPEAT)
    settings = [(False, mode) for mode in clamps] + [(True, mode) for mode in clamps + repeats]
    cases = [
        ("sample_", ORDER.RGBA, TYPE.UNORM_INT8, cl.filter_mode.LINEAR),
        ("sample_", ORDER.R, TYPE.FLOAT, cl.filter_mode.LINEAR),
        ("sample_", ORDER.RG, TYPE.HALF_FLOAT, cl.filter_mode.NEAREST),
        ("integer_", ORDER.R, TYPE.UNSIGNED_INT16, cl.filter_mode.NEAREST),
    ]
    for (name, (kind, size, _)), case in itertools.product(kinds, cases):
        prefix, order, channel_type, filter_mode = case
        texels = generate_values((*size[::-1], len(ORDERS[order])), TYPES[channel_type][0])
        image_format = cl.ImageFormat(order, channel_type)
        images = [it.create_image(kind, size, image_format, texels) for it in devices]
        for is_normalized, mode in settings:
            scales = np.ones(4) if is_normalized else np.array([*size, 1, 1, 1][:4])
            if "array" in name:
                scales[len(size) - 1] = size[-1]
            coordinates = ((random.integers(-300, 600, (200, 4)) + 0.5) / 256 * scales).astype("f4")
            results = []
            for device, image in zip(devices, images, strict=True):
                sampler = cl.Sampler(device.context, is_normalized, mode, filter_mode)
                arguments = image, sampler, device.upload(coordinates)
                results.append(device.launch(prefix + name, (200,), *arguments))
            np.testing.assert_allclose(*results, 0, 1e-5, err_msg=f"{name} {case} {mode}")


def kinds():
    """Loads, stores, size queries, copies, fills and maps of every kind of image."""
    source = """
    kernel void double_{0}(read_write {0} image, global float4 *out) {{
        float4 color = read_imagef(image, POSITION.{1});
        write_imagef(image, POSITION.{1}, 2 * color);
    }}
    kernel void load_{0}(read_only {0} image, global float4 *out) {{
        out[INDEX] = convert_float4(read_imageh(image, POSITION.{1}));
    }}
    kernel void size_{0}(read_only {0} image, global int4 *out) {{
        *out = (int4)(get_image_width(image), {2}, {3}, get_image_channel_data_type(image));
    }}"""
    height, layers = "get_image_height(image)", "get_image_array_size(image)"
    queries = [(1, 1), (1, 1), (layers, 1), (height, 1), (height, layers)]
    queries.append((height, "get_image_depth(image)"))
    rows = zip(KINDS.items(), queries, strict=True)
    gpu = Device("".join(source.format(name, it[2], *query) for (name, it), query in rows))
    for name, (kind, size, _) in KINDS.items():
        texels = random.integers(-99, 99, (*size[::-1], 4)).astype("f4")
        image, other = (gpu.create_image(kind, size, texels=it) for it in (texels, -texels))
        sizes = gpu.launch("size_" + name, (1,), image, dtype="i4")
        assert sizes.tolist() == [[*[*size, 1, 1][:3], TYPE.FLOAT]], (name, sizes)
        gpu.launch("double_" + name, size, image)
        expected, (one, two, three) = 2 * texels, ((n,) * len(size) for n in (1, 2, 3))
        cl._cl._enqueue_copy_image(gpu.queue, other, image, one, two, three)
        expected[(slice(2, 5),) * len(size)] = -texels[(slice(1, 4),) * len(size)]
        cl.enqueue_fill_image(gpu.queue, image, np.float32([1, 2, 3, 4]), one, two)
        expected[(slice(1, 3),) * len(size)] = 1, 2, 3, 4
        # The driver maps a buffer image from its first texel, whatever the origin.
        origin = (0,) if kind == KIND.IMAGE1D_BUFFER else three
        arguments = image, cl.map_flags.WRITE, origin, one, (4,), "f4"
        mapped = cl.enqueue_map_image(gpu.queue, *arguments)[0]
        assert np.array_equal(mapped, expected[origin]), name
        mapped[:] = expected[origin] = 5
        mapped.base.release(gpu.queue)
        assert np.array_equal(gpu.launch("load_" + name, size, image), expected), name
        assert np.array_equal(gpu.download_image(image, size, texels), expected), name


def blocks():
    """A sub-group's block read repeats the last row, and its write is clipped."""
    gpu = Device("""
    __attribute__((intel_reqd_sub_group_size(16)))
    kernel void move(read_only image2d_t in, write_only image2d_t image, global uint4 *out) {
        out[INDEX] = intel_sub_group_block_read4(in, (int2)(8, 5));
        intel_sub_group_block_write4(image, (int2)(16, 1), out[INDEX]);
    }""")
    texels, size = generate_values((8, 18), "u4"), (18, 8)
    image_format = cl.ImageFormat(ORDER.R, TYPE.UNSIGNED_INT32)
    source, target = (gpu.create_image(KIND.IMAGE2D, size, image_format, texels) for _ in range(2))
    block = texels[[5, 6, 7, 7], 2:18]
    assert np.array_equal(gpu.launch("move", (16,), source, target, dtype="u4"), block.T)
    texels[1:5, 4:] = block[:, :14]
    assert np.array_equal(gpu.download_image(target, size, texels), texels)


def faults():
    """Each kernel but `border` is at fault if argv[2] is 1."""
    gpu = Device("""
    kernel void load(read_only image2d_t image, int fault, global float4 *out) {
        out[INDEX] = read_imagef(image, POSITION.xy + (int2)(0, fault));
    }
    kernel void store(write_only image2d_t image, int fault, global float4 *out) {
        write_imagef(image, POSITION.xy - (int2)(fault, 0), 1);
    }
    kernel void race(write_only image2d_t image, int fault, global float4 *out) {
        write_imagef(image, POSITION.xy >> (int2)(0, fault), (float)INDEX);
    }
    kernel void unwritten(read_only image2d_t image, int fault, global float4 *out) {
        const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
        out[INDEX] = read_imagef(image, linear, convert_float2(POSITION.xy) + 0.5f + 0.25f * fault);
    }
    kernel void border(read_only image2d_t image, int fault, global float4 *out) {
        const sampler_t clamp = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        out[INDEX] = read_imagef(image, clamp, POSITION.xy - 3);
    }""")
    image, fault = gpu.create_image(KIND.IMAGE2D, (32, 8)), np.int32(sys.argv[2])
    gpu.launch("store", (32, 4), image, fault)
    gpu.launch("unwritten", (16, 4), image, fault)
    cl.enqueue_fill_image(gpu.queue, image, np.ones(4, "f4"), (0, 0), (32, 8))
    for name in "load", "race", "border":
        gpu.launch(name, (32, 8), image, fault)
    extensions = gpu.queue.device.extensions
    assert "mipmap" not in extensions and "yuv" not in extensions and "depth" in extensions


def level_zero():
    from ctypes import c_uint64

    import ze

    source = """
    kernel void blend(read_only image3d_t in, sampler_t sampler, write_only image3d_t out) {
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
        float4 position = convert_float4(at) + (float4)(1, 0.5f, 0.5f, 0);
        write_imagef(out, at, read_imagef(in, sampler, position));
    }"""
    texels = random.integers(0, 99, (3, 6, 16, 4)).astype("f4")
    # Writable 3D images of four floats, and a linear sampler that clamps to the edge.
    fields = 1, 4, 8, 4, 0, 1, 2, 3, c_uint64(16), 6, 3, 0, 0
    create = ze.context, ze.device
    images = [ze.create("ImageCreate", *create, ze.description(0x13, *fields)) for _ in range(2)]
    sampler = ze.create("SamplerCreate", *create, ze.description(0x1F, 2, 1, 0))
    kernel, compute = ze.kernel("blend", ze.module(source)), ze.List()
    expected = (texels + texels[:, :, [*range(1, 16), 15]]) / 2
    for commands in compute, ze.List(engine=ze.COPY):
        actual = np.zeros_like(texels)
        commands.append("ImageCopyFromMemory", images[0], ze.address(texels), None)
        commands.finish()
        compute.launch(kernel, (1, 6, 3), (16, 1, 1), images[0], sampler, images[1])
        compute.finish()
        commands.append("ImageCopyToMemory", ze.address(actual), images[1], None)
        commands.finish()
        assert np.array_equal(actual, expected)
        texels, expected = -texels, -expected


if __name__ == "__main__":
    for scenario in sys.argv[1].split(","):
        globals()[scenario]()
