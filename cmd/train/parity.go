package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/cases"
)

func parityCommand(c *console) *cobra.Command {
	var on deviceFlags
	var quick bool
	var only string
	command := &cobra.Command{
		Use:   "parity",
		Short: "Check a device against the reference on the same batches",
		Long: `Check a device against the reference: every operation on awkward shapes, every preset a step at a time,
both fused and not, and a whole run on MNIST. The error is a share of each result's norm, and may be 1e-5.`,
		Example: "  train parity --device cuda\n  train parity --quick --only conv",
		Args:    arguments,
		RunE: func(*cobra.Command, []string) error {
			dev, err := on.open(c)
			if err != nil {
				return err
			}
			defer dev.Close()
			groups, err := parityGroups(quick, only)
			if err != nil {
				return err
			}
			c.note(fmt.Sprintf("checking %s, %s, against the reference", dev.Info().ID, dev.Info().Name))
			c.printf("%-20s %6s %10s\n", "check", "cases", "error")
			checked, failures := 0, 0
			for _, group := range groups {
				checked, failures = checked+len(group), failures+c.checkGroup(dev, group, on.fuse)
				if err := c.flush(); err != nil {
					return err
				}
			}
			c.emit(event{"event", "done", "device", dev.Info().ID, "cases", checked, "failures", failures, "ok", failures == 0})
			if failures > 0 {
				return fmt.Errorf("%d of %d cases do not match the reference", failures, checked)
			}
			c.printf("All %d cases match the reference.\n", checked)
			return nil
		},
	}
	on.register(command, "auto")
	command.Flags().BoolVar(&quick, "quick", false, "leave out the large cases, for a slow device or a sanitizer")
	command.Flags().StringVar(&only, "only", "", "run only the checks whose names contain `TEXT`")
	return command
}

func parityGroups(quick bool, only string) (groups [][]parity.Case, err error) {
	digits, err := mnist.Load()
	if err != nil {
		return nil, err
	}
	steps := 1000
	if quick {
		steps = 10
	}
	run, err := cases.Run(digits, train.Recipe{Preset: "softmax", Steps: steps})
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Concat(parity.Cases(), cases.All(), []parity.Case{run}) {
		if quick && c.Heavy || !strings.Contains(c.Group, only) {
			continue
		}
		i := slices.IndexFunc(groups, func(g []parity.Case) bool { return g[0].Group == c.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	if groups == nil {
		return nil, usageErrorf("no check has %q in its name", only)
	}
	return groups, nil
}

// checkGroup prints one row, and returns how many of its cases failed.
func (c *console) checkGroup(dev device.Device, group []parity.Case, fuse bool) (failures int) {
	worst, kernels := 0.0, []string(nil)
	for _, one := range group {
		c.showStatus(one.String())
		var fused parity.Result
		plain, err := parity.Check(dev, one, false)
		if err == nil && fuse && len(plain.Kernels) > 1 {
			if fused, err = parity.Check(dev, one, true); err != nil {
				err = fmt.Errorf("fused %w", err)
			}
		}
		worst, kernels = max(worst, plain.Error, fused.Error), slices.Concat(kernels, plain.Kernels, fused.Kernels)
		if err != nil {
			c.note(err.Error())
			failures++
		}
	}
	verdict := "ok"
	if failures > 0 {
		verdict = fmt.Sprint(failures, " FAILED")
	}
	c.printf("%-20s %6d %10.1e  %s\n", group[0].Group, len(group), worst, verdict)
	slices.Sort(kernels)
	c.emit(event{"event", "check", "check", group[0].Group, "cases", len(group), "error", worst, "kernels", slices.Compact(kernels), "ok", failures == 0})
	return failures
}
