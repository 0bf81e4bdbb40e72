#include "os/fixed_rate.hpp"

#include <bpf/libbpf.h>

#include <memory>

asm(".pushsection .rodata\n"
    ".balign 8\n"
    "fixed_rate_start: .incbin \"" FIXED_RATE_OBJECT
    "\"\n"
    "fixed_rate_end:\n"
    ".popsection");
extern "C" const char fixed_rate_start[], fixed_rate_end[];

namespace shortpipe::os {

std::string_view fixed_rate_name() { return FIXED_RATE_NAME; }

bool is_a_fixed_rate_name(std::string_view name) { return name.starts_with("shortpipe_"); }

void register_fixed_rate() {
  libbpf_set_print(nullptr);
  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(
      bpf_object__open_mem(fixed_rate_start, fixed_rate_end - fixed_rate_start, nullptr), bpf_object__close);
  if (!object || bpf_object__load(object.get()) != 0) return;
  if (bpf_link* link =
          bpf_map__attach_struct_ops(bpf_object__find_map_by_name(object.get(), "shortpipe_fixed"))) {
    bpf_link__disconnect(link);
    bpf_link__destroy(link);
  }
}

}  // namespace shortpipe::os
