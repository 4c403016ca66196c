// Shows whether a work-group really gets WORDS words of local memory: it writes them all, and other work-items
// read them back. `errors` counts those that changed.

kernel void probe_local_memory(global uint* errors) {
    local uint words[WORDS];
    for (uint i = get_local_id(0); i < WORDS; i += get_local_size(0))
        words[i] = i * 2654435761u;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < WORDS; i += get_local_size(0))
        if (words[WORDS - 1 - i] != (WORDS - 1 - i) * 2654435761u)
            atomic_inc(errors);
}
