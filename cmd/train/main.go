// Command train trains small classifiers on an NVIDIA GPU or the CPU, and evaluates, runs and exports them.
//
// Run "train --help" for its use. All that it does can be done from Go, through package train.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/read"
)

// version is set by the Makefile. Under "go install" the module's version stands in.
var version string

func main() {
	// The heap is a few large arrays without pointers: collecting it costs little, and doubling it a lot.
	debug.SetGCPercent(20)
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out a command line and returns its exit status.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := newConsole(stdout, stderr)
	ctx, stop := c.catchSignals(context.Background())
	defer stop()

	root := trainCommand(c)
	root.AddCommand(resumeCommand(c), evalCommand(c), predictCommand(c), exportCommand(c),
		sweepCommand(c), parityCommand(c), devicesCommand(c))
	root.PersistentFlags().BoolVar(&c.json, "json", false, "write JSON Lines to standard output, in place of text")
	root.Version, root.SilenceErrors, root.SilenceUsage = describeVersion(), true, true
	root.SuggestionsMinimumDistance = 2
	root.SetUsageTemplate(usageTemplate)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.NewReplacer("_", "-", "center", "centre").Replace(name))
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	understood := false // cobra has accepted the flags and arguments
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = c.flush()
	}
	if err == nil {
		return 0
	}
	_ = c.flush() // the first error is the one to report
	status := exitStatus(err)
	if !understood {
		status, err = 2, fmt.Errorf("%w (see '%s --help')", err, command.CommandPath())
	}
	c.note("train: " + strings.TrimSpace(err.Error()))
	return status
}

// usageError is a wrong or incomplete command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func exitStatus(err error) int {
	if signal, ok := errors.AsType[interruption](err); ok {
		return signal.status()
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(train.SettingError)) || errors.As(err, new(*read.UsageError)) {
		return 2
	}
	return 1
}

func describeVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return version
	}
	text, backEnds := version, "CPU only"
	if text == "" {
		text = info.Main.Version
	}
	for _, s := range info.Settings {
		if s.Key == "-tags" && strings.Contains(s.Value, "cuda") {
			backEnds = "CUDA and CPU"
		}
	}
	return fmt.Sprintf("%s (%s, %s)", text, backEnds, info.GoVersion)
}

// forgotten annotates a command with the flag whose value a stray argument most likely is.
const forgotten = "forgotten"

// arguments demands the arguments that a command's Use line names; a last one may end in "...".
func arguments(command *cobra.Command, args []string) error {
	names := strings.Fields(command.Use)[1:]
	switch {
	case len(args) < len(names):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) == len(names) || strings.HasSuffix(command.Use, "..."):
		return nil
	case args[len(names)] == "true" || args[len(names)] == "false":
		return fmt.Errorf("unexpected argument %q: a switch takes its value after an equals sign, as in --shuffle=false", args[len(names)])
	case command.Annotations[forgotten] != "":
		return fmt.Errorf("unexpected argument %q: write --%s %[1]q", args[len(names)], command.Annotations[forgotten])
	case command.HasParent():
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	if like := command.SuggestionsFor(args[0]); len(like) > 0 {
		return fmt.Errorf("there is no command %q: did you mean %q?", args[0], like[0])
	}
	return fmt.Errorf("there is no command %q; to train on a file, write --data %[1]q", args[0])
}

const usageTemplate = `Usage:
  {{.UseLine}}{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}

Flags:
{{.Flags.FlagUsagesWrapped 110}}`
