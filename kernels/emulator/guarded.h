// Memory that shows up a stray access.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace emulator {

// As a float this is a NaN, and as an index it is far out of range.
constexpr unsigned char kPoison = 0xff;

// Guarded is poisoned memory that ends within 16 bytes of pages that cannot be touched, and starts within a page of
// more. What is left of those margins holds a canary.
class Guarded {
 public:
  explicit Guarded(size_t size) : size_(size), pages_((size + kPage - 1) / kPage * kPage) {
    void* mapping = mmap(nullptr, pages_ + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    first_page_ = static_cast<unsigned char*>(mapping) + kGuard;
    mprotect(first_page_, pages_, PROT_READ | PROT_WRITE);
    poison();
    each_margin_byte([](unsigned char& byte, unsigned char canary) { byte = canary; });
  }

  Guarded(const Guarded&) = delete;
  ~Guarded() { munmap(first_page_ - kGuard, pages_ + 2 * kGuard); }

  unsigned char* data() const { return first_page_ + pages_ - (size_ + 15) / 16 * 16; }
  size_t size() const { return size_; }
  void poison() const { std::memset(data(), kPoison, size_); }

  bool margins_intact() const {
    bool intact = true;
    each_margin_byte([&](unsigned char byte, unsigned char canary) { intact &= byte == canary; });
    return intact;
  }

 private:
  static constexpr size_t kPage = 4096, kGuard = 1 << 20;

  // The canary is a signalling NaN that differs from page to page. So it changes even if what overwrites it was copied
  // or computed from another margin.
  template <class Visit>
  void each_margin_byte(Visit visit) const {
    const uint32_t canary = 0xff800001 | (reinterpret_cast<uintptr_t>(first_page_) / kPage % (1 << 20) * 2);
    const auto between = [&](size_t from, size_t to) {
      for (size_t i = from; i < to; i++) visit(first_page_[i], canary >> i % 4 * 8);
    };
    between(0, data() - first_page_);
    between(data() - first_page_ + size_, pages_);
  }

  size_t size_, pages_;
  unsigned char* first_page_;
};

}  // namespace emulator
