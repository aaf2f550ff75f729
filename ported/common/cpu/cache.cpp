#include "common/cpu/cache.h"

#include <fstream>

namespace atenport::cpu {

bool outgrows_cache(int64_t bytes) {
  // sysconf would give the whole socket's, of which a core may reach an eighth.
  static const int64_t cache_bytes = [] {
    int64_t kibibytes = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kibibytes;
    return kibibytes > 0 ? kibibytes << 10 : int64_t{32} << 20;
  }();
  return bytes >= cache_bytes / 2;
}

void RowWriter::copy(char* to, const char* from, int64_t bytes) const {
  int64_t done = past_cache ? bytes_before_line(to, bytes) : bytes;
  std::memcpy(to, from, done);
  for (; done + kLine <= bytes; done += kLine) {
    __builtin_prefetch(from + done + ahead);
    store_past_cache<kLine>(to + done, from + done);
  }
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

void RowWriter::fill(char* to, const Line& line, int64_t bytes) const {
  const Line held = line;  // A copy stays in registers.
  int64_t done = past_cache ? bytes_before_line(to, bytes) : 0;
  std::memcpy(to, &held, done);
  for (; done + kLine <= bytes; done += kLine) {
    past_cache ? store_past_cache<kLine>(to + done, &held)
               : void(std::memcpy(to + done, &held, kLine));
  }
  std::memcpy(to + done, &held, bytes - done);
}

}  // namespace atenport::cpu
