// The built-in functions that the products' kernels call, for clang's nvptx target, which has no library of them.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define BUILT_IN __attribute__((overloadable, always_inline))

BUILT_IN size_t get_local_id(uint axis) { return (uint)__nvvm_read_ptx_sreg_tid_x(); }
BUILT_IN size_t get_num_groups(uint axis) { return (uint)__nvvm_read_ptx_sreg_nctaid_x(); }
BUILT_IN size_t get_group_id(uint axis) {
  return (uint)(axis ? __nvvm_read_ptx_sreg_ctaid_y() : __nvvm_read_ptx_sreg_ctaid_x());
}
BUILT_IN void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
BUILT_IN int atomic_cmpxchg(volatile global int* at, int old, int next) {
  return __sync_val_compare_and_swap(at, old, next);
}

BUILT_IN int min(int a, int b) { return a < b ? a : b; }
BUILT_IN int4 min(int4 a, int4 b) { return a < b ? a : b; }
BUILT_IN int max(int a, int b) { return a < b ? b : a; }
BUILT_IN uint mul_hi(uint a, uint b) { return __nvvm_mulhi_ui(a, b); }
BUILT_IN int any(int4 a) { return (a.x | a.y | a.z | a.w) < 0; }
BUILT_IN float4 fabs(float4 a) { return __builtin_elementwise_abs(a); }
BUILT_IN float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
BUILT_IN float4 vload_half4(size_t at, const private half* from) {
  return __builtin_convertvector(((const half4*)from)[at], float4);
}
BUILT_IN void vstore_half4_rte(float4 a, size_t at, private half* to) {
  ((half4*)to)[at] = __builtin_convertvector(a, half4);
}
