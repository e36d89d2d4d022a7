// Preloaded into a process, hides AVX-512, VNNI and AMX from it. ONNX Runtime has no setting for that, so all engines
// are held this one way: Linux makes CPUID fault, and the handler answers with those bits cleared.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace {

template <int... Places>
constexpr unsigned all_bits_but = ~((1U << Places) | ...);

long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

void answer_cpuid(int number, siginfo_t* /*information*/, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is the address of the instruction that faulted
  if (std::memcmp(reinterpret_cast<const void*>(registers[REG_RIP]), "\x0F\xA2", 2) != 0) {
    signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) {
    b &= all_bits_but<16, 17, 21, 26, 27, 28, 30, 31>;
    c &= all_bits_but<1, 6, 11, 12, 14>;
    d &= all_bits_but<2, 3, 8, 22, 23, 24, 25>;
  } else if (leaf == 7 && subleaf == 1) {
    a = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) void start() {
  struct sigaction action{};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) != 0 || allow_cpuid(0) != 0) {
    perror("this system cannot make CPUID fault");
    _exit(1);
  }
}

}  // namespace
