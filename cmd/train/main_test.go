package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asProgram, when set in its environment, makes the test binary the program itself.
const asProgram = "KILN_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// shell runs the program as a process of its own, in a scratch folder.
type shell struct {
	*testing.T
	dir   string
	env   []string
	stdin string
}

func newShell(t *testing.T) shell {
	t.Helper()
	return shell{T: t, dir: t.TempDir()}
}

func (s shell) command(line string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(s, err)
	cmd := exec.CommandContext(s.Context(), self, strings.Fields(line)...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append(append(os.Environ(), asProgram+"=1"), s.env...), strings.NewReader(s.stdin)
	return cmd
}

type outcome struct {
	status         int
	stdout, stderr string
}

func (s shell) run(line string) outcome {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.ErrorAs(s, err, new(*exec.ExitError))
	}
	require.NotContains(s, stderr.String(), "goroutine ", "a panic")
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (s shell) ok(line string) outcome {
	s.Helper()
	o := s.run(line)
	require.Zero(s, o.status, "train %s\n%s", line, o.stderr)
	return o
}

// fails demands a status, and a last line that is the only error and matches a pattern.
func (s shell) fails(line string, status int, pattern string) {
	s.Helper()
	o := s.run(line)
	assert.Equal(s, status, o.status, "train %s\n%s", line, o.stderr)
	assert.Regexp(s, `(^|\n)train: [^\n]*(`+pattern+`)[^\n]*\n$`, o.stderr, line)
}

// events runs a command with --json and returns its lines.
func (s shell) events(line string) (events []map[string]any) {
	s.Helper()
	for text := range strings.Lines(s.ok(line + " --json").stdout) {
		var e map[string]any
		require.NoError(s, json.Unmarshal([]byte(text), &e), text)
		events = append(events, e)
	}
	return events
}

func (s shell) last(line string) map[string]any {
	s.Helper()
	events := s.events(line)
	return events[len(events)-1]
}

func (s shell) write(name, contents string) {
	s.Helper()
	require.NoError(s, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o777))
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(contents), 0o666))
}

func (s shell) read(name string) string {
	s.Helper()
	contents, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s, err)
	return string(contents)
}

func (s shell) list(folder string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, folder))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// flowers is a table of three classes that size and colour tell apart.
func flowers(rows int) string {
	var table strings.Builder
	table.WriteString("id,size,colour,label\n")
	for i := range rows {
		class := i * 7 % 3
		fmt.Fprintf(&table, "f%d,%.2f,%s,%s\n", i, float64(class/2*4)+float64(i*i%11)/10,
			[]string{"red", "blue", "blue"}[class], []string{"-1", "=rose()", "<b>iris</b>"}[class])
	}
	return table.String()
}
