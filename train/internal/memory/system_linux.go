package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

// Available is the number of bytes that the process can still take: the least that the machine,
// its control groups and its resource limits allow.
func Available() int64 { return available(os.DirFS("/")) }

// unlimited is less than what version 1 of control groups gives for no limit, and more than any machine has.
const unlimited = 1 << 62

func available(root fs.FS) int64 {
	// number finds the number after key in a file.
	number := func(file, key string) (int64, bool) {
		text, _ := fs.ReadFile(root, file)
		_, rest, found := strings.Cut("\n"+string(text), "\n"+key)
		word, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
		word, _, _ = strings.Cut(word, " ")
		n, err := strconv.ParseInt(word, 10, 64)
		return n, found && err == nil
	}

	least := int64(math.MaxInt64)
	if kB, ok := number("proc/meminfo", "MemAvailable:"); ok {
		least = kB << 10
	}
	for name, use := range map[string]string{"Max address space": "VmSize:", "Max data size": "VmData:"} {
		if limit, ok := number("proc/self/limits", name); ok {
			kB, _ := number("proc/self/status", use)
			least = min(least, limit-kB<<10)
		}
	}

	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		mount, limitFile, usedFile, prefix := "sys/fs/cgroup", "memory.max", "memory.current", ""
		group, ok := strings.CutPrefix(line, "0::")
		if !ok {
			mount, limitFile, usedFile, prefix = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
			if _, group, ok = strings.Cut(line, ":memory:"); !ok {
				continue
			}
		}
		for dir := path.Join(mount, strings.TrimSpace(group)); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit, ok := number(path.Join(dir, limitFile), ""); ok && limit < unlimited {
				// Cached files count as used, but give way.
				used, _ := number(path.Join(dir, usedFile), "")
				active, _ := number(path.Join(dir, "memory.stat"), prefix+"active_file ")
				inactive, _ := number(path.Join(dir, "memory.stat"), prefix+"inactive_file ")
				least = min(least, limit-max(used-active-inactive, 0))
			}
		}
	}
	return max(least, 0)
}
