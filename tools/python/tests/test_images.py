import numpy as np
import pytest
import xesim

SOURCE = """
kernel void blend(read_only image2d_array_t in, sampler_t sampler, write_only image3d_t out) {
  const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
  int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
  float4 position = convert_float4(at) + (float4)(1, 0.5f, 0, 0);
  float4 scale = (float4)(get_image_width(in), get_image_height(in), 1, 1);
  float4 color = read_imagef(in, sampler, position / scale) + read_imagef(in, border, position);
  write_imagef(out, at, color + get_image_array_size(in));
}
"""


@pytest.mark.parametrize("arch", ["bmg", "ptl"])
def test_arrays_are_images(arch):
    kernel = xesim.compile(source=SOURCE, arch=arch, options="-cl-std=CL3.0")["blend"]
    texels = np.random.default_rng(0).integers(0, 256, (3, 2, 16, 2), np.uint8)
    output = np.zeros(texels.shape, np.float32)
    sampler = xesim.Sampler(normalized=True, addressing="repeat", filter="linear")
    arguments = xesim.Image(texels, normalized=True), sampler
    kernel.launch(*arguments, xesim.Image(output), global_size=(16, 2, 3), check="all")
    values = texels / 255
    following = np.roll(values, -1, 2) * np.where(np.arange(16) < 15, 1, 0.5)[:, None]
    np.testing.assert_allclose(output, values + following + 3, atol=1e-5)
    with pytest.raises(xesim.FindingsError, match=r"store at texel \(0, 0, 2\) .* 16x2x2 texels"):
        kernel.launch(*arguments, xesim.Image(output[:2]), global_size=(16, 2, 3))
