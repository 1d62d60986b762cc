package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kiln/kiln/train/model"
)

const (
	metricsName = "metrics.jsonl"
	reportName  = "report.html"
	lockName    = ".kiln-lock" // stays until the run has finished
)

var runFiles = []string{model.FileName, model.CheckpointName, reportName, metricsName}

// partFile is the name under which a file is written before it takes its place.
var partFile = regexp.MustCompile(`^\.(\D+)\d{6,}$`)

// folder is a run's folder, locked for as long as the run uses it.
type folder struct {
	path    string
	made    bool
	lock    *flock.Flock
	metrics *os.File
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) has(name string) bool {
	_, err := os.Lstat(f.file(name))
	return err == nil
}

// nextFolder creates the first free runs/NAME-N.
func nextFolder(name string) (*folder, error) {
	for n := 1; ; n++ {
		f := &folder{path: filepath.Join("runs", fmt.Sprintf("%s-%d", name, n))}
		if err := f.create(); err != nil {
			return nil, err
		} else if f.made {
			return f, f.claim()
		}
	}
}

// newFolder takes the folder at path, which may exist but must hold no run.
func newFolder(path string) (*folder, error) {
	f := &folder{path: filepath.Clean(path)}
	if err := f.create(); err != nil {
		return nil, err
	}
	if err := f.refuseRun(f.has(lockName)); err != nil {
		return nil, err
	}
	if err := f.claim(); err != nil {
		return nil, err
	}
	if err := f.refuseRun(true); err != nil { // one that finished just now
		f.release()
		return nil, err
	}
	return f, nil
}

// refuseRun returns an error if the folder has a run's files. The metrics of one of ours that was killed
// before its first checkpoint are of no use to anyone.
func (f *folder) refuseRun(ours bool) error {
	for _, name := range runFiles {
		if !f.has(name) || ours && name == metricsName {
			continue
		}
		advice := "choose another --out"
		if name == model.CheckpointName {
			advice += ", or go on with 'train resume " + quoted(f.path) + "'"
		}
		return fmt.Errorf("%s already holds a run (%s): %s", f.path, name, advice)
	}
	return nil
}

func (f *folder) create() error {
	err := os.MkdirAll(filepath.Dir(f.path), 0o777)
	if err == nil {
		err = os.Mkdir(f.path, 0o777)
	}
	f.made = err == nil
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot create the run's folder: %w", err)
	}
	return nil
}

// claim locks the folder and makes sure that it can be written.
func (f *folder) claim() error {
	f.lock = flock.New(f.file(lockName))
	if locked, err := f.lock.TryLock(); err != nil {
		return fmt.Errorf("cannot write to the run's folder: %w", err)
	} else if !locked {
		return fmt.Errorf("%s is in use by another run", f.path)
	}
	metrics, err := os.OpenFile(f.file(metricsName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		f.lock.Close()
		return fmt.Errorf("cannot write to the run's folder: %w", err)
	}
	f.metrics = metrics
	// A run that was killed while saving leaves a part of the file behind.
	entries, _ := os.ReadDir(f.path)
	for _, entry := range entries {
		if match := partFile.FindStringSubmatch(entry.Name()); match != nil && slices.Contains(runFiles, match[1]) {
			os.Remove(f.file(entry.Name()))
		}
	}
	return nil
}

func (f *folder) inUse() bool {
	if !f.has(lockName) {
		return false
	}
	lock := flock.New(f.file(lockName))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

// release unlocks the folder. A run that leaves neither a model nor a checkpoint leaves nothing.
func (f *folder) release() {
	f.metrics.Close()
	f.lock.Close()
	if f.has(model.CheckpointName) {
		return
	}
	os.Remove(f.file(lockName))
	if !f.has(model.FileName) {
		os.Remove(f.file(metricsName))
		if f.made {
			os.Remove(f.path)
		}
	}
}

// quoted makes a path safe to paste into a shell.
func quoted(path string) string {
	if !strings.ContainsAny(path, " \t\n\"'$`&;|<>()*?[]{}!#~") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
