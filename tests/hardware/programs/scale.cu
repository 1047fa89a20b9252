// Kernels behind C functions that have no device guard, as in a careless extension.
struct Vector {
    int length;
    float *values;
};

__global__ void triple(float *values) { values[threadIdx.x] *= 3; }

__global__ void triple_vector(Vector vector) {
    if (threadIdx.x < vector.length) vector.values[threadIdx.x] *= 3;
}

extern "C" void by_pointer(float *values, int length, cudaStream_t stream) { triple<<<1, length, 0, stream>>>(values); }

extern "C" void by_structure(float *values, int length, cudaStream_t stream) {
    triple_vector<<<1, length, 0, stream>>>(Vector{length, values});
}
