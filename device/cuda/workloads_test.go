//go:build cuda

package cuda_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/device/reference"
	"github.com/kiln/kiln/train/cases"
	"github.com/kiln/kiln/train/graph"
)

var digit = []int{28, 28, 1}

// workloads are the nets of the benchmarks, with the most launches that a step of each may take on an H100.
var workloads = []struct {
	name     string
	launches int
	net      net
}{
	{"softmax", 1, net{input: digit, outputs: 10, batch: 100}},
	{"sweep", 1, net{input: digit, outputs: 10, batch: 100, models: 64}},
	{"probe", 4, net{input: []int{1024}, floats: true, outputs: 1000, batch: 1024}},
	{"mlp", 3, net{input: digit, hidden: []layer{dense(256), relu, dense(128), relu}, outputs: 10, batch: 100, rule: device.Adam}},
	{"cnn", 13, net{input: digit, outputs: 10, batch: 50, rule: device.Adam, hidden: []layer{
		conv(32, 5, 5, graph.Same), relu, pool(2), conv(64, 5, 5, graph.Same), relu, pool(2), dense(1024), relu, dropout,
	}}},
	{"to99", 9, net{input: digit, outputs: 10, batch: 128, rule: device.Adam, hidden: []layer{
		conv(16, 5, 5, graph.Valid), pool(2), relu, conv(32, 5, 5, graph.Valid), pool(2), relu, dense(256), relu,
	}}},
}

// With -v, as under "make kernel-report", this lists each workload's launches.
func TestStandInWorkloadsTakeFewLaunches(t *testing.T) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "card\tworkload\tkernel\tblocks\tthreads\tshared bytes")
	for _, card := range []string{h100, t4} {
		dev := unchecked{Device: open(t, card)}
		for _, w := range workloads {
			program, err := w.net.compile(&dev, 1)
			require.NoError(t, err)
			program.Close()
			for _, l := range dev.launches {
				fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\n", card, w.name, l.Name, *l.Blocks, *l.Threads, *l.Shared)
			}
			if card == h100 {
				assert.LessOrEqual(t, len(dev.launches), w.launches, w.name)
			}
		}
	}
	if testing.Verbose() {
		require.NoError(t, table.Flush())
	}
}

// The sanitizers of "make gpu-check" run the quick cases and the large nets.
func TestStandInSanitizedCasesLaunchEveryKernelOnAnH100(t *testing.T) {
	dev, launched := unchecked{Device: open(t, h100)}, map[string]bool{}
	anywhere, err := dev.Alloc(16 << 20) // nothing runs, so one buffer does for all
	require.NoError(t, err)
	for _, c := range slices.Concat(parity.Cases(), cases.All()) {
		if c.Heavy && c.Group != "large net" {
			continue
		}
		plan, err := c.Build(reference.New(), 1)
		require.NoError(t, err, c)
		for i, v := range plan.Values {
			if v.Buffer != nil {
				plan.Values[i].Buffer = anywhere
			}
		}
		for _, plan.Fuse = range []bool{false, true} {
			program, err := dev.Load(plan)
			require.NoError(t, err, c)
			for _, name := range program.Kernels() {
				launched[name] = true
			}
			program.Close()
		}
	}
	for _, k := range cuda.Declared() {
		assert.True(t, launched[k.Name], "no case launches %s", k.Name)
	}
}

// unchecked is a card that skips the self-check, and lets a test see or spoil a step's launches.
type unchecked struct {
	device.Device
	launches []cuda.Launch
	spoil    func(launches []cuda.Launch)
}

func (u *unchecked) Load(plan *device.Plan) (program device.Program, err error) {
	if program, u.launches, err = cuda.LoadUnchecked(u.Device, plan); err == nil && u.spoil != nil {
		u.spoil(u.launches)
	}
	return program, err
}
