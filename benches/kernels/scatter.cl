// chips: pvc bmg

kernel void scatter(global const int *indices, global const float *values, global float *out)
{
    out[indices[get_global_id(0)]] = values[get_global_id(0)];
}
