// Adds one row of sums to another. Range: at least `size`.
kernel void add_row(global float* sums, global const float* terms, uint size) {
    if (get_global_id(0) < size)
        sums[get_global_id(0)] += terms[get_global_id(0)];
}
