//go:build !cuda && unix

package main

import (
	"bufio"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const longRun = "--data t.csv --layers dense:64,relu,dropout:0.2 --steps 20000 --batch 32 --eval-every 500 --device cpu --json"

// start returns once a run has printed its first evaluation.
func (s shell) start(line string) (*exec.Cmd, *strings.Builder) {
	cmd, stderr := s.command(line), new(strings.Builder)
	stdout, err := cmd.StdoutPipe()
	require.NoError(s, err)
	cmd.Stderr = stderr
	require.NoError(s, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(s, err)
	return cmd, stderr
}

// evaluations is a run's metrics without the last line, which has its time.
func (s shell) evaluations(run string) string {
	before, _, _ := strings.Cut(s.read(run+"/metrics.jsonl"), `{"event":"done"`)
	return before
}

func TestAnInterruptedRunResumesToTheSameModel(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", flowers(200))
	s.ok(longRun + " --out whole")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		run := strings.Fields(signal.String())[0]
		cmd, stderr := s.start(longRun + " --out " + run)
		require.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
		s.fails(longRun+" --out "+run, 1, "in use by another run")
		require.NoError(t, cmd.Process.Signal(signal))
		require.NoError(t, cmd.Process.Signal(syscall.SIGCONT))
		require.Error(t, cmd.Wait())
		assert.Equal(t, 128+int(signal), cmd.ProcessState.ExitCode())
		assert.Contains(t, stderr.String(), "train resume "+run)
		s.fails(longRun+" --out "+run, 1, "train resume "+run)

		s.write("t.csv", flowers(201))
		s.fails("resume "+run, 1, "the data has changed")
		s.write("t.csv", flowers(200))
		elsewhere := newShell(t)
		assert.Equal(t, 20000.0, elsewhere.last("resume " + filepath.Join(s.dir, run))["steps"])
		assert.Equal(t, s.read("whole/model.safetensors"), s.read(run+"/model.safetensors"))
		assert.Equal(t, s.evaluations("whole"), s.evaluations(run))
		assert.Equal(t, s.list("whole"), s.list(run))
		assert.Equal(t, "done", s.last("resume " + run)["event"], "a finished run stays finished")
	}
}

func TestARunResumesAfterItsDataHasMoved(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", flowers(200))
	s.write("held.csv", flowers(30))
	cmd, _ := s.start(longRun + " --test held.csv --out run")
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	require.Error(t, cmd.Wait())
	for _, name := range []string{"t.csv", "held.csv"} {
		require.NoError(t, os.Rename(filepath.Join(s.dir, name), filepath.Join(s.dir, "moved-"+name)))
	}
	s.fails("resume run", 1, "csv")
	assert.Equal(t, 30.0, s.last("resume run --data moved-t.csv --test moved-held.csv")["test_rows"])
}

func TestARunKilledAtAnyMomentResumesOrSaysItCannot(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", flowers(200))
	began := time.Now()
	s.ok(longRun + " --checkpoint-every 1ms --out whole")
	r, length, resumed := rand.New(rand.NewPCG(1, 2)), time.Since(began), 0
	for range 8 {
		cmd, _ := s.start(longRun + " --checkpoint-every 1ms --out run")
		time.Sleep(time.Duration(r.Int64N(int64(length))))
		_ = cmd.Process.Kill() // it may have finished
		_ = cmd.Wait()
		if o := s.run("resume run"); o.status != 0 {
			assert.Contains(t, o.stderr, "no checkpoint yet")
		} else {
			assert.Equal(t, s.read("whole/model.safetensors"), s.read("run/model.safetensors"))
			assert.Equal(t, s.evaluations("whole"), s.evaluations("run"))
			resumed++
		}
		require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "run")))
	}
	assert.Positive(t, resumed)
}
