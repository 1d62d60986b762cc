package memory

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAvailableTakesTheTightestLimit(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		1024000: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		7000: {
			"proc/self/cgroup":                 "0::/pod/job\n",
			"sys/fs/cgroup/pod/job/memory.max": "max\n",
			"sys/fs/cgroup/pod/memory.max":     "9000\n",
			"sys/fs/cgroup/pod/memory.current": "5000\n",
			"sys/fs/cgroup/pod/memory.stat":    "anon 2000\ninactive_file 1000\nactive_file 2000\n",
		},
		4000: {
			"proc/self/cgroup":                           "5:cpu:/\n4:memory:/outside\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		},
		2048: {
			"proc/self/limits": "Max data size   unlimited   unlimited   bytes\nMax address space   4096   unlimited   bytes\n",
			"proc/self/status": "Name:\ttrain\nVmSize:\t  2 kB\n",
		},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 9000 kB\nMemAvailable:   1000 kB\n")}}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, want, available(root))
	}
}

func TestCheckGivesBothSizes(t *testing.T) {
	require.NoError(t, Check("a row", 1000))
	assert.Regexp(t, `^the model needs 2\.5 PB of memory, but [\d.]+ .B is available$`, Check("the model", 25e14).Error())
}
