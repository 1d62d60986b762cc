package kernels_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine is a folder that stands for a user's whole PATH and cache.
type machine struct {
	t   *testing.T
	dir string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	m := machine{t, t.TempDir()}
	for _, tool := range []string{"basename", "cp", "dirname", "head", "readlink", "rm", "sed", "sort", "uname"} {
		path, err := exec.LookPath(tool)
		require.NoError(t, err)
		m.script("bin/"+tool, fmt.Sprintf(`exec %s "$@"`, path))
	}
	m.script("bin/g++", "")
	return m
}

func (m machine) script(name, text string) {
	path := filepath.Join(m.dir, name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(m.t, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
}

func (m machine) driver(version string) {
	m.script("bin/nvidia-smi", "echo '| Driver Version: 1.2   CUDA Version: "+version+"  |'")
}

func (m machine) toolkit(name, version string) string {
	m.script(name+"/bin/nvcc", "echo 'Cuda compilation tools, release "+version+", V"+version+".1'")
	m.script(name+"/conda-meta/history", "")
	return filepath.Join(m.dir, name)
}

// find runs the script, with the folders that it looks in by itself moved to where there is nothing.
func (m machine) find(env ...string) (root, said string, status int) {
	source, err := os.ReadFile("toolkit.sh")
	require.NoError(m.t, err)
	moved := strings.NewReplacer(" /usr/local/", " /none/", " /opt/", " /none/", " /proc/", " /none/").Replace(string(source))
	var stderr strings.Builder
	command := exec.Command("/bin/sh", "-c", moved)
	command.Env = append([]string{"PATH=" + m.dir + "/bin", "HOME=" + m.dir}, env...)
	command.Stderr = &stderr
	out, _ := command.Output()
	return strings.TrimSpace(string(out)), stderr.String(), command.ProcessState.ExitCode()
}

func TestToolkitSuitsTheDriver(t *testing.T) {
	m := newMachine(t)
	newer, older := m.toolkit("newer", "13.0"), m.toolkit("older", "12.4")
	path := "PATH=" + m.dir + "/bin:" + older + "/bin"

	root, _, _ := m.find("CUDA_HOME="+newer, path)
	assert.Equal(t, newer, root)
	root, _, _ = m.find("CUDA_HOME="+newer, path, "CUDA_VERSION=12.9")
	assert.Equal(t, older, root)

	m.driver("12.2")
	root, said, _ := m.find("CUDA_HOME="+newer, path)
	assert.Equal(t, older, root)
	assert.Contains(t, said, "passing over "+newer)
}

func TestToolkitIsInstalledOnceAndNoNewerThanTheDriver(t *testing.T) {
	m := newMachine(t)
	m.driver("12.4")
	m.script(".cache/kiln/other", "")
	m.script("bin/conda", fmt.Sprintf(`echo "$@"; cp -r '%s' "$5"`, m.toolkit("package", "12.4")))

	root, said, _ := m.find()
	assert.Equal(t, m.dir+"/.cache/kiln/cuda-12.4", root)
	assert.Contains(t, said, "cuda-version>=12,<=12.4")
	again, said, _ := m.find()
	assert.Equal(t, root, again)
	assert.Empty(t, said)
}

func TestNoToolkitIsAnErrorOnlyWhereOneIsWanted(t *testing.T) {
	m := newMachine(t)
	_, said, status := m.find()
	assert.Equal(t, 3, status)
	assert.Contains(t, said, "building without CUDA")

	m.script("bin/micromamba", "exit 1")
	_, said, status = m.find()
	assert.Equal(t, 3, status)
	assert.Contains(t, said, "micromamba could not install")
	_, _, status = m.find("CUDA_VERSION=12.9")
	assert.Equal(t, 1, status)

	for version, advice := range map[string]string{"12.4": "toolkit from 12.0 to 12.4", "11.8": "driver 525 or later"} {
		m.driver(version)
		_, said, status = m.find()
		assert.Equal(t, 1, status)
		assert.Contains(t, said, advice)
	}
}
