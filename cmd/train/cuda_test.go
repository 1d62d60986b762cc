//go:build cuda

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const small = "--data t.csv --steps 20 --optimizer sgd --lr 0.1 --eval-every 0 "

func (s shell) with(env ...string) shell {
	s.env = env
	return s
}

func tableShell(t *testing.T) shell {
	t.Helper()
	s := newShell(t)
	s.write("t.csv", flowers(90))
	return s
}

func TestTrainingOnACard(t *testing.T) {
	s := tableShell(t)
	onCPU := s.last(small + "--device cpu")
	for _, flags := range []string{"--device cuda --fallback=false", "--device cuda:0 --fuse=false", ""} {
		done := s.last(small + flags)
		assert.Regexp(t, `^cuda:\d+$`, done["device"])
		assert.InDelta(t, onCPU["validation_loss"], done["validation_loss"], 1e-5)
	}
	assert.Equal(t, s.read("runs/softmax-2/model.safetensors"), s.read("runs/softmax-4/model.safetensors"), "two runs, the same bits")
	assert.Regexp(t, `cuda:0 +ready`, s.ok("devices").stdout)
	assert.Contains(t, s.ok("parity --device cuda --only bias-add").stdout, "cases match the reference")
	assert.Equal(t, s.last("predict runs/softmax-1 t.csv")["label"], s.last("predict runs/softmax-1 t.csv --device cuda")["label"])
	assert.Contains(t, s.ok("--version").stdout, "CUDA")
}

func TestStandInWithNoCardFallsBack(t *testing.T) {
	s := tableShell(t)
	absent := []string{"KILN_EMULATOR_CARDS="}
	if _, err := os.Stat("/dev/nvidiactl"); err != nil {
		absent = append(absent, "LD_LIBRARY_PATH=") // and so no driver at all
	}
	for _, env := range absent {
		o := s.with(env).ok(small + "--device cuda --json")
		assert.Equal(t, 1, strings.Count(o.stderr, "using the CPU"), env)
		assert.Contains(t, o.stdout, `"event":"done","device":"cpu"`)
		s.with(env).fails(small+"--device cuda --fallback=false", 1, "driver|GPU")
	}
}

func TestStandInThatCannotBeUsedFailsUnlessAuto(t *testing.T) {
	s := tableShell(t)
	for env, pattern := range map[string]string{
		"KILN_EMULATOR_CARDS=sm_70":   "7.0",
		"KILN_EMULATOR_VERSION=11080": "driver",
		"KILN_EMULATOR_MEMORY=40":     `MB.*MB`,
	} {
		s.with(env).fails("--steps 1 --device cuda", 1, pattern)
		o := s.with(env).ok("--steps 1 --json")
		assert.Regexp(t, "using the CPU: .*"+pattern, o.stderr)
		assert.Contains(t, o.stdout, `"event":"done","device":"cpu"`)
	}
	s.fails(small+"--device cuda:5", 1, "5")
	s.fails(small+"--device cuda:first", 2, "there is no device")
}

func TestStandInFailingCallsGiveOneLine(t *testing.T) {
	s := tableShell(t)
	for failure, pattern := range map[string]string{
		"cuMemAlloc:2:3":             "memory",
		"cuModuleLoadData:200":       "cuModuleLoadData",
		"cuStreamSynchronize:700:12": "700|illegal",
		"cuGraphLaunch:719":          "cuGraphLaunch",
	} {
		s.with("KILN_EMULATOR_FAIL="+failure).fails(small+"--device cuda --layers dense:8,relu", 1, pattern)
	}
	assert.Empty(t, s.list("runs"))
}
