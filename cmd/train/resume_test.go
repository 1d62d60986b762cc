//go:build !cuda && unix

package main

import (
	"bufio"
	"io"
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

// longRun prints more than a pipe holds, so it cannot finish until its output is read.
const longRun = "--data t.csv --layers dense:64,relu,dropout:0.2 --steps 20000 --batch 32 --eval-every 10 --device cpu --json"

// running is a program that has printed its first line.
type running struct {
	*exec.Cmd
	stdout io.Reader
	stderr *strings.Builder
}

func (s shell) start(line string) running {
	cmd, stderr := s.command(line), new(strings.Builder)
	stdout, err := cmd.StdoutPipe()
	require.NoError(s, err)
	cmd.Stderr = stderr
	require.NoError(s, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(s, err)
	return running{cmd, stdout, stderr}
}

// end lets the program go on to its end, and returns its status.
func (r running) end() int {
	_, _ = io.Copy(io.Discard, r.stdout)
	_ = r.Wait()
	return r.ProcessState.ExitCode()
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
		cmd := s.start(longRun + " --out " + run)
		s.fails("resume "+run, 1, "in use by another run")
		require.NoError(t, cmd.Process.Signal(signal))
		assert.Equal(t, 128+int(signal), cmd.end())
		assert.Contains(t, cmd.stderr.String(), "train resume "+run)
		s.fails(longRun+" --out "+run, 1, "train resume "+run)

		s.write("t.csv", flowers(201))
		s.fails("resume "+run, 1, "the data has changed since the run began, so it cannot be resumed; a new run can start")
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
	cmd := s.start(longRun + " --test held.csv --out run")
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	require.Equal(t, 130, cmd.end())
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
		cmd := s.start(longRun + " --checkpoint-every 1ms --out run")
		killer := time.AfterFunc(time.Duration(r.Int64N(int64(length))), func() { _ = cmd.Process.Kill() })
		cmd.end()
		killer.Stop()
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
