// Memory that shows up a stray access.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace emulator {

// As a float this is a NaN, and as an index it is far out of range.
constexpr unsigned char kPoison = 0xff;

// Guarded is poisoned memory that ends within 16 bytes of pages that cannot be touched, and starts within a page of
// more. What is left of those margins is poison too, and must stay so.
class Guarded {
 public:
  explicit Guarded(size_t size) : size_(size), pages_((size + kPage - 1) / kPage * kPage) {
    void* mapping = mmap(nullptr, pages_ + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    first_page_ = static_cast<unsigned char*>(mapping) + kGuard;
    mprotect(first_page_, pages_, PROT_READ | PROT_WRITE);
    std::memset(first_page_, kPoison, pages_);
  }

  Guarded(const Guarded&) = delete;
  ~Guarded() { munmap(first_page_ - kGuard, pages_ + 2 * kGuard); }

  unsigned char* data() const { return first_page_ + pages_ - (size_ + 15) / 16 * 16; }
  size_t size() const { return size_; }
  void poison() const { std::memset(data(), kPoison, size_); }

  bool margins_intact() const {
    const auto poisoned = [](unsigned char byte) { return byte == kPoison; };
    return std::all_of(first_page_, data(), poisoned) && std::all_of(data() + size_, first_page_ + pages_, poisoned);
  }

 private:
  static constexpr size_t kPage = 4096, kGuard = 1 << 20;

  size_t size_, pages_;
  unsigned char* first_page_;
};

}  // namespace emulator
