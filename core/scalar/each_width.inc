// Included once for 32-bit floats and once for 64-bit ones. R(name) is the real function, C(name) the complex one.

#include "core/scalar/real.inc"
// The complex functions build on the real ones.
#include "core/scalar/complex.inc"

#undef REAL
#undef BITS
#undef COMPLEX
#undef R
#undef C
#undef LIBM
#undef BY_WIDTH
