//go:build unix && !cuda

// Package docs has no code but this test, which runs what the manual shows: each "sh" block that calls
// train, with its runs cut short, and each "go" block that is a whole program, as a module of its own.
package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shortened stands in for the program, and gives every run 30 steps in place of its own length.
const shortened = `
train() {
    case ${1:-} in
    resume | eval | predict | export | parity | devices | completion) "$PROGRAM" "$@"; return ;;
    esac
    local kept=()
    while [ $# -gt 0 ]; do
        if [ "$1" = --epochs ]; then shift; else kept+=("$1"); fi
        shift
    done
    "$PROGRAM" "${kept[@]}" --steps 30 --eval-every 0
}
`

var (
	codeBlock = regexp.MustCompile("(?ms)^```(sh|go)\n(.*?)^```$")
	callsUs   = regexp.MustCompile(`(?m)^train( |$)`)
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("*.md")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md", "../bench/README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

func run(t *testing.T, dir string, env []string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command[len(command)-1], out)
}

func TestTheManualsCommandsAndProgramsRun(t *testing.T) {
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "train")
	run(t, root, nil, "go", "build", "-ldflags=-s -w", "-o", program, "./cmd/train")

	commands, programs := 0, 0
	for path, text := range pages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir := t.TempDir()
			writeSamples(t, dir)
			for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
				language, code := block[1], block[2]
				if language == "sh" && callsUs.MatchString(code) {
					commands++
					run(t, dir, []string{"PROGRAM=" + program}, "bash", "-euo", "pipefail", "-c", shortened+code)
				} else if strings.HasPrefix(code, "package main") {
					programs++
					write(t, dir, "main.go", code)
					write(t, dir, "go.mod", "module example\n\ngo 1.26.0\n")
					write(t, dir, "go.work", fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", root))
					run(t, dir, []string{"GOWORK="}, "go", "run", ".")
				}
			}
		})
	}
	assert.Greater(t, commands, 10)
	assert.Greater(t, programs, 2)
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			require.NoError(t, err, path)
			if match[2] != "" {
				contents, err := os.ReadFile(target)
				require.NoError(t, err)
				heading := `(?im)^#+ ` + strings.ReplaceAll(regexp.QuoteMeta(match[2]), "-", `\W+`) + `$`
				assert.True(t, regexp.MustCompile(heading).Match(contents), "%s links to %s", path, match[0])
			}
		}
	}
}
