// CuPy compiles with -ftz=true, which reads float32 subnormals as zero. The CPU does not, so the few
// float32 operations are spelled in PTX, which the flag leaves alone.

__device__ inline float add(float a, float b) {
  asm("add.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline float larger(float a, float b) {
  asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline float half_to_float(unsigned short bits) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}
__device__ inline double float_to_double(float x) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
}
__device__ inline float double_to_float(double x) {
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(x));
  return narrow;
}

extern __shared__ __align__(16) unsigned char dynamic_shared[];
