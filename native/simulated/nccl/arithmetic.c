/* Reductions, for each of NCCL's types. */
#include <math.h>

#include "stand_in.h"

typedef void (*Reduction)(void *parts, int ranks, size_t count, ncclRedOp_t);

/* A 16-bit float is a sign bit, an exponent and a fraction. The two kinds differ in how many bits the fraction has. */
enum { SIGN_BIT = 0x8000, FLOAT16_FRACTION_BITS = 10, BFLOAT16_FRACTION_BITS = 7 };

static int infinity_bits(int fraction_bits) { return (SIGN_BIT - 1) >> fraction_bits << fraction_bits; }

static int exponent_bias(int fraction_bits) { return (SIGN_BIT - 1) >> (fraction_bits + 1); }

static double widened(uint16_t bits, int fraction_bits) {
    int magnitude = bits & ~SIGN_BIT;
    int exponent = magnitude >> fraction_bits;
    if (exponent == 0) exponent = 1; /* the subnormal numbers have the steps of the smallest normal ones */
    int steps = magnitude - ((exponent - 1) << fraction_bits);
    double value = ldexp(steps, exponent - exponent_bias(fraction_bits) - fraction_bits);
    if (magnitude == infinity_bits(fraction_bits)) value = INFINITY;
    if (magnitude > infinity_bits(fraction_bits)) value = NAN;
    return bits & SIGN_BIT ? -value : value;
}

/* Rounds to the nearest, and a tie to the even one. */
static uint16_t narrowed(double value, int fraction_bits) {
    if (isnan(value)) return SIGN_BIT - 1;
    int sign = signbit(value) ? SIGN_BIT : 0;
    if (isinf(value)) return (uint16_t)(sign | infinity_bits(fraction_bits));
    int exponent = value == 0 ? 1 : ilogb(value) + exponent_bias(fraction_bits);
    if (exponent < 1) exponent = 1;
    int steps = (int)rint(ldexp(fabs(value), fraction_bits + exponent_bias(fraction_bits) - exponent));
    int magnitude = ((exponent - 1) << fraction_bits) + steps;
    return (uint16_t)(sign | (magnitude < infinity_bits(fraction_bits) ? magnitude : infinity_bits(fraction_bits)));
}

#define AS_IT_IS(value) (value)
#define FROM_FLOAT16(bits) widened(bits, FLOAT16_FRACTION_BITS)
#define TO_FLOAT16(value) narrowed(value, FLOAT16_FRACTION_BITS)
#define FROM_BFLOAT16(bits) widened(bits, BFLOAT16_FRACTION_BITS)
#define TO_BFLOAT16(value) narrowed(value, BFLOAT16_FRACTION_BITS)

/* Sums and products are made in `Wrapping`, so that those of integers wrap around. */
#define REDUCTION(name, Stored, Number, Wrapping, load, store)                              \
    static void name(void *bytes, int ranks, size_t count, ncclRedOp_t operation) {         \
        Stored *parts = bytes;                                                              \
        for (size_t n = 0; n < count; n++) {                                                \
            Number total = load(parts[n]);                                                  \
            for (int rank = 1; rank < ranks; rank++) {                                      \
                Number next = load(parts[(size_t)rank * count + n]);                        \
                if (operation == ncclMax) total = next > total ? next : total;              \
                else if (operation == ncclMin) total = next < total ? next : total;         \
                else if (operation == ncclProd) total = (Number)((Wrapping)total * next);   \
                else total = (Number)((Wrapping)total + next);                              \
            }                                                                               \
            parts[n] = (Stored)store(operation == ncclAvg ? total / (Number)ranks : total); \
        }                                                                                   \
    }
/* clang-format off */
REDUCTION(reduce_int8, int8_t, int8_t, uint8_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_uint8, uint8_t, uint8_t, uint8_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_int32, int32_t, int32_t, uint32_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_uint32, uint32_t, uint32_t, uint32_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_int64, int64_t, int64_t, uint64_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_uint64, uint64_t, uint64_t, uint64_t, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_float32, float, float, float, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_float64, double, double, double, AS_IT_IS, AS_IT_IS)
REDUCTION(reduce_float16, uint16_t, double, double, FROM_FLOAT16, TO_FLOAT16)
REDUCTION(reduce_bfloat16, uint16_t, double, double, FROM_BFLOAT16, TO_BFLOAT16)
/* clang-format on */

static const struct {
    size_t size;
    Reduction reduction;
} types[] = {
    [ncclInt8] = {1, reduce_int8},       [ncclUint8] = {1, reduce_uint8},       [ncclInt32] = {4, reduce_int32},
    [ncclUint32] = {4, reduce_uint32},   [ncclInt64] = {8, reduce_int64},       [ncclUint64] = {8, reduce_uint64},
    [ncclFloat16] = {2, reduce_float16}, [ncclFloat32] = {4, reduce_float32},   [ncclFloat64] = {8, reduce_float64},
    [ncclFloat8e4m3] = {1, NULL},        [ncclBfloat16] = {2, reduce_bfloat16}, [ncclFloat8e5m2] = {1, NULL},
};

size_t size_of(ncclDataType_t type) { return (size_t)type < COUNT(types) ? types[type].size : 0; }

ncclResult_t check_reduction(ncclDataType_t type, ncclRedOp_t operation) {
    REQUIRE(size_of(type) && (unsigned)operation <= ncclAvg, ncclInvalidArgument);
    REQUIRE(types[type].reduction, unsupported("an NCCL reduction of 8-bit floats"));
    return ncclSuccess;
}

void reduce(void *parts, int ranks, size_t count, ncclDataType_t type, ncclRedOp_t operation) {
    types[type].reduction(parts, ranks, count, operation);
}
