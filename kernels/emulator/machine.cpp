#include "machine.h"

#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>

#include "fiber.h"
#include "guarded.h"
#include "settings.h"

namespace emulator {

__thread Index thread_index, block_index;
__thread float* block_memory;

namespace {

constexpr unsigned kWarpSize = 32;
constexpr size_t kStackBytes = 32 * 1024 + 192;  // the odd end spreads the stacks over the cache

enum class State { kReady, kAtExchange, kAtBlockBarrier, kAtPartBarrier, kAtTeamBarrier, kDone };

struct Copy {
  float* to;
  const float* from;  // null for zeros
  int floats, group;
};

struct Thread {
  void* fiber;
  State state;
  Site site;  // where it waits
  uint64_t given, taken;
  int mask;
  unsigned part;                  // the number of threads at a barrier for part of the block
  uint64_t arrivals, departures;  // at the team's barrier
  std::vector<Copy> copies;
  int groups;
};

struct Block {
  unsigned index;
  Thread* threads;
  unsigned running;
  std::unique_ptr<Guarded> memory;
};

// Machine runs the blocks of a launch a team at a time: a block, a cluster, or a whole cooperative grid.
class Machine {
 public:
  Fault run(const Launch& launch);

  [[noreturn]] void fail(Fault fault, const char* what) {
    report(fault, what);
    for (;;) wait(State::kDone, {});
  }

  void wait(State state, Site site) {
    thread->state = state, thread->site = site;
    switch_fiber(&thread->fiber, scheduler_);
  }

  bool skips(Site site) const {
    if (site.line != skipped_line_) return false;
    const std::string file = site.file;
    return file.substr(file.rfind('/') + 1) == skipped_file_;
  }

  void arrive() {
    if (thread->arrivals++ > thread->departures) fail(Fault::kBarrier, "arrived twice at a barrier without waiting");
    arrivals_++;
  }

  void await(Site site) {
    if (thread->departures++ == thread->arrivals) fail(Fault::kBarrier, "waited at a barrier without arriving");
    if (!skips(site)) wait(State::kAtTeamBarrier, site);
  }

  const Launch* launch;
  std::vector<Block> team;
  Thread* thread;

 private:
  static void start_thread();
  void run_team(unsigned first_block);
  bool run_block(Block& block);
  bool run_warp(Block& block, unsigned first);
  bool all_at(State state, const Thread* threads, unsigned count);

  void report(Fault fault, const char* what) {
    fault_ = fault;
    std::fprintf(stderr, "stand-in driver: %s, block %u, thread %u: %s\n", launch->kernel->name, block_index.x,
                 thread_index.x, what);
  }

  unsigned in_order(unsigned i, unsigned count) const { return reverse_ ? count - 1 - i : i; }

  std::vector<Thread> threads_;
  std::unique_ptr<char[]> stacks_;
  void* scheduler_;
  uint64_t arrivals_;
  Fault fault_;
  bool reverse_;
  std::string skipped_file_;
  int skipped_line_;
};

__thread Machine* machine;

void Machine::start_thread() {
  machine->launch->kernel->body(machine->launch->args.data());
  if (!machine->thread->copies.empty()) machine->fail(Fault::kBarrier, "ended with a copy in flight");
  machine->wait(State::kDone, {});
}

// Whether all the threads are in a state. They must then have reached it by the same line.
bool Machine::all_at(State state, const Thread* threads, unsigned count) {
  if (!std::all_of(threads, threads + count, [&](const Thread& t) { return t.state == state; })) return false;
  if (std::all_of(threads, threads + count, [&](const Thread& t) { return t.site.line == threads->site.line; }))
    return true;
  report(Fault::kBarrier, "threads met at different barriers or shuffles");
  return false;
}

// Each of these two runs as far as it can, and says whether it moved at all.
bool Machine::run_warp(Block& block, unsigned first) {
  Thread* lanes = block.threads + first;
  const unsigned count = std::min(kWarpSize, launch->threads - first);
  for (bool moved = false;;) {
    for (unsigned i = 0; i < count && fault_ == Fault::kNone; i++) {
      thread = lanes + in_order(i, count);
      const bool released =
          thread->state == State::kAtTeamBarrier && arrivals_ >= thread->departures * team.size() * launch->threads;
      if (thread->state != State::kReady && !released) continue;
      thread_index.x = thread - block.threads;
      switch_fiber(&scheduler_, thread->fiber);
      block.running -= thread->state == State::kDone;
      moved = true;
    }
    if (count < kWarpSize || !all_at(State::kAtExchange, lanes, count)) return moved;
    for (unsigned i = 0; i < count; i++) {
      lanes[i].taken = lanes[(i ^ lanes[i].mask) % kWarpSize].given;
      lanes[i].state = State::kReady;
    }
  }
}

bool Machine::run_block(Block& block) {
  block_index.x = block.index;
  block_memory = reinterpret_cast<float*>(block.memory->data());
  const unsigned warps = (launch->threads + kWarpSize - 1) / kWarpSize;
  for (bool moved = false;;) {
    for (unsigned i = 0; i < warps; i++) moved |= run_warp(block, kWarpSize * in_order(i, warps));
    const Thread& first = block.threads[0];
    const bool part = first.state == State::kAtPartBarrier;
    const unsigned count = part ? first.part : launch->threads;
    if (!all_at(part ? State::kAtPartBarrier : State::kAtBlockBarrier, block.threads, count)) return moved;
    for (unsigned i = 0; i < count; i++) block.threads[i].state = State::kReady;
  }
}

void Machine::run_team(unsigned first_block) {
  arrivals_ = 0;
  for (size_t i = 0; i < team.size() * launch->threads; i++) {
    Thread& t = threads_[i];
    t.fiber = make_fiber(&stacks_[0] + (i + 1) * kStackBytes, start_thread);
    t.state = State::kReady;
    t.arrivals = t.departures = t.groups = 0;
    t.copies.clear();
  }
  for (unsigned i = 0; i < team.size(); i++) {
    team[i].index = first_block + i, team[i].running = launch->threads;
    team[i].memory->poison();
  }
  while (fault_ == Fault::kNone && std::any_of(team.begin(), team.end(), [](Block& b) { return b.running > 0; })) {
    bool moved = false;
    for (unsigned i = 0; i < team.size(); i++) moved |= run_block(team[in_order(i, team.size())]);
    if (!moved && fault_ == Fault::kNone) report(Fault::kBarrier, "a barrier or shuffle that not every thread reaches");
  }
}

Fault Machine::run(const Launch& next) {
  launch = &next;
  fault_ = Fault::kNone;
  reverse_ = setting("ORDER") == std::vector<std::string>{"reverse"};
  const auto skipped = setting("SKIP_BARRIER");
  skipped_line_ = skipped.size() == 2 ? std::atoi(skipped[1].c_str()) : 0;
  if (skipped_line_) skipped_file_ = skipped[0];

  team.resize(launch->cooperative ? launch->blocks : std::max(launch->kernel->cluster, 1u));
  if (threads_.size() < team.size() * launch->threads) {
    threads_.resize(team.size() * launch->threads);
    stacks_.reset(new char[threads_.size() * kStackBytes]);
  }
  for (unsigned i = 0; i < team.size(); i++) {
    team[i].threads = &threads_[i * launch->threads];
    if (!team[i].memory || team[i].memory->size() != launch->shared_bytes) {
      team[i].memory = std::make_unique<Guarded>(launch->shared_bytes);
    }
  }

  const unsigned teams = launch->blocks / team.size();
  for (unsigned i = 0; i < teams && fault_ == Fault::kNone; i++) run_team(in_order(i, teams) * team.size());
  for (Block& block : team) {
    if (block.memory->margins_intact()) continue;
    report(Fault::kAddress, "wrote outside shared memory");
    block.memory.reset();
  }
  return fault_;
}

struct sigaction earlier_handler;

// A kernel that touches a guard page resumes in fail. Any other fault is the program's, so Go's handler gets it.
void on_segmentation_fault(int number, siginfo_t* info, void* context) {
  if (!machine) {
    if (earlier_handler.sa_flags & SA_SIGINFO) return earlier_handler.sa_sigaction(number, info, context);
    sigaction(SIGSEGV, &earlier_handler, nullptr);
    return;
  }
  constexpr greg_t kRedZone = 128;
  void (*const landing)() = [] { fail(Fault::kAddress, "illegal address"); };
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_RSP] = ((registers[REG_RSP] - kRedZone) & ~15) - 8;
  registers[REG_RIP] = reinterpret_cast<greg_t>(landing);
}

std::map<std::string, const Kernel*>& kernels() {
  static std::map<std::string, const Kernel*> all;
  return all;
}

}  // namespace

Kernel::Kernel(const char* name, void (*body)(const void*), size_t args_size, unsigned max_threads, unsigned cluster)
    : name(name), body(body), args_size(args_size), max_threads(max_threads), cluster(cluster) {
  kernels()[name] = this;
}

const Kernel* Kernel::find(const std::string& name) { return kernels().count(name) ? kernels().at(name) : nullptr; }

Fault run(const Launch& launch) {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action = {};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigfillset(&action.sa_mask);
    sigaction(SIGSEGV, &action, &earlier_handler);
  });

  // Machines are kept, since their stacks are slow to map afresh.
  static std::mutex mutex;
  static std::vector<Machine*> idle;
  std::unique_lock lock(mutex);
  if (idle.empty()) idle.push_back(new Machine);
  machine = idle.back();
  idle.pop_back();
  lock.unlock();

  const Fault fault = machine->run(launch);
  lock.lock();
  idle.push_back(machine);
  machine = nullptr;
  return fault;
}

void fail(Fault fault, const char* what) { machine->fail(fault, what); }

void sync_block(Site site) {
  if (!machine->skips(site)) machine->wait(State::kAtBlockBarrier, site);
}

void sync_first(unsigned threads, Site site) {
  if (threads % kWarpSize != 0 || threads > machine->launch->threads || thread_index.x >= threads) {
    fail(Fault::kBarrier, "a barrier for part of a block takes its first whole warps");
  }
  machine->thread->part = threads;
  if (!machine->skips(site)) machine->wait(State::kAtPartBarrier, site);
}

void sync_grid(Site site) {
  if (!machine->launch->cooperative) fail(Fault::kBarrier, "a grid barrier outside a cooperative launch");
  if (machine->skips(site)) return;
  machine->arrive();
  machine->await(site);
}

void arrive_cluster() {
  if (!machine->launch->kernel->cluster) fail(Fault::kBarrier, "a cluster barrier outside a cluster");
  machine->arrive();
}

void await_cluster(Site site) { machine->await(site); }

uint64_t exchange(uint64_t bits, int mask, Site site) {
  Thread& thread = *machine->thread;
  thread.given = bits, thread.mask = mask;
  machine->wait(State::kAtExchange, site);
  return thread.taken;
}

// Only a barrier tells a block that the others have started.
const float* remote_memory(unsigned rank) {
  if (rank >= machine->launch->kernel->cluster) fail(Fault::kAddress, "the memory of a block outside the cluster");
  const Block& block = machine->team[rank];
  if (machine->thread->departures == 0 || block.running == 0)
    fail(Fault::kAddress, "the memory of a block that is not running");
  return reinterpret_cast<const float*>(block.memory->data());
}

static void land(const Copy& copy) {
  for (int i = 0; i < copy.floats; i++) copy.to[i] = copy.from ? copy.from[i] : 0.0f;
}

// A copy may land at any time until it is awaited, so meanwhile its target is poison.
void start_copy(float* to, const float* from, int floats, bool wanted) {
  const Copy copy = {to, wanted ? from : nullptr, floats, machine->thread->groups};
  if (!machine->launch->copies_wait) return land(copy);
  std::memset(to, kPoison, floats * sizeof(float));
  machine->thread->copies.push_back(copy);
}

void commit_copies() { machine->thread->groups++; }

void await_copies(int pending) {
  if (pending < 0 || pending > 2) fail(Fault::kBarrier, "await_copies takes 0, 1 or 2");
  std::vector<Copy>& copies = machine->thread->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group < machine->thread->groups - pending; ++copy) land(*copy);
  copies.erase(copies.begin(), copy);
}

}  // namespace emulator
